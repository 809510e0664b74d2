"""SearXNG's clients, pointed at this server."""

import pytest
import requests
from langchain_community.utilities import SearxSearchWrapper

FIRST = "https://tokio.example/tutorial"


@pytest.mark.parametrize("path", ["", "/search"])
def test_langchains_wrapper_works_unchanged(server, path):
    wrapper = SearxSearchWrapper(searx_host=server + path, engines=["brave", "serper", "duckduckgo"])
    assert wrapper.run("tokio").startswith("Tokio is a runtime for Rust. It has timers and sockets.")
    first, _ = wrapper.results("tokio", num_results=2, categories=["it"], time_range="year")
    assert (first["link"], first["title"], first["category"]) == (FIRST, "Tokio tutorial", "it")
    assert first["engines"] == ["brave", "serper"]


@pytest.mark.anyio
async def test_langchains_async_wrapper_sends_a_token_in_the_url(start):
    host = start("--fetch", token="secret").replace("://", "://anyone:secret@")
    [first] = await SearxSearchWrapper(searx_host=host).aresults("tokio", num_results=1, engines=["brave"])
    assert first["link"] == FIRST


@pytest.mark.parametrize(("query", "language"), [("tokio", "en"), ("异步运行时", "zh-hans")])
def test_open_webuis_request_is_answered(start, engines, query, language):
    url = start("--fetch", token="secret").replace("://", "://anyone:secret@")
    # Open WebUI sends all of these with every search, and asks for HTML although it reads JSON.
    fixed = "format=json&pageno=1&safesearch=1&language=en-US&time_range=&categories=&theme=simple&image_proxy=0"
    response = requests.get(f"{url}/search?{fixed}", params={"q": query}, headers={"Accept": "text/html"})
    response.raise_for_status()

    results = response.json()["results"]
    assert len(results) == 3
    assert all(page["url"] and page["title"] and page["content"] for page in results)
    # It sorts by score, which must keep our order.
    assert results == sorted(results, key=lambda page: -page["score"])
    [asked] = engines.asked
    assert (asked["q"], asked["search_lang"], asked["safesearch"]) == (query, language, "moderate")
