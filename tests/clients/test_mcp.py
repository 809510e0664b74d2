"""The official MCP client, over both transports and both ways of opening a connection."""

import contextlib
import json

import httpx2
import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from replies import OWN_URL, REPLIES, urls_of
from server import TOKEN
from support import PATIENCE

pytestmark = pytest.mark.anyio

RESEARCH = "分析 Rust 在 2025 的采用趋势"
QUICK = "Python 怎么打印"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@contextlib.asynccontextmanager
async def over_http(server, headers, **options):
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=PATIENCE, **options) as http,
        streamable_http_client(f"http://{server.address('http')}/mcp", http_client=http) as streams,
    ):
        yield streams


class Tools:
    def __init__(self, client, listed):
        self._client = client
        self.listed = {tool.name: tool for tool in listed}

    async def call(self, name, **arguments):
        """The structured reply, once it has matched its schema and its text twin."""
        result = await self._client.call_tool(name, arguments)
        assert not result.is_error, result.content
        jsonschema.validate(result.structured_content, self.listed[name].output_schema)
        [twin] = result.content
        assert json.loads(twin.text) == result.structured_content
        return result.structured_content

    async def error(self, name, **arguments):
        result = await self._client.call_tool(name, arguments)
        assert result.is_error
        assert result.structured_content is None
        [block] = result.content
        return block.text


# "auto" discovers the newest protocol; "legacy" is the initialize handshake of older hosts.
@pytest.fixture(params=["stdio-auto", "stdio-legacy", "http-auto", "http-legacy"])
async def tools(request, binary):
    kind, mode = request.param.split("-")
    if kind == "stdio":
        transport = StdioServerParameters(command=binary, args=["mcp"])
    else:
        transport = over_http(request.getfixturevalue("server"), {"Authorization": f"Bearer {TOKEN}"})
    async with Client(transport, mode=mode, read_timeout_seconds=PATIENCE) as client:
        yield Tools(client, (await client.list_tools()).tools)


def urls(reply):
    return [result["url"] for result in reply["results"]]


def states(reply):
    return {status["engine"]: status["state"] for status in reply["engines"]}


async def test_the_tools_are_listed_with_schemas_that_bind(tools):
    assert list(tools.listed) == ["hybrid_research", "aggregate_search", "quick_search", "cache_info", "task_info"]
    for tool in tools.listed.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({}, tool.output_schema)
    destructive = [name for name, tool in tools.listed.items() if tool.annotations.destructive_hint]
    assert destructive == ["cache_info", "task_info"]


async def test_the_research_flow_and_then_again_from_the_cache(tools):
    engines = ["Exa", "Brave", "Metaso"]
    plan = await tools.call("hybrid_research", query=RESEARCH)
    assert (plan["mode"], plan["modeDescription"]) == ("Mode-A", "Technical Analysis")
    assert (plan["engines"], plan["enginesToFetch"], plan["cachedEngines"]) == (engines, engines, [])

    # A reply may be an object, its text, or a plain list.
    replies = {
        "Exa": REPLIES["Exa"],
        "Brave": json.dumps(REPLIES["Brave"]),
        "Metaso": [{"url": page["link"], "title": page["title"]} for page in REPLIES["Metaso"]["webpages"]],
    }
    first = await tools.call("aggregate_search", query=RESEARCH, engines=plan["engines"], engine_results=replies)
    assert urls(first) == urls_of(engines)
    assert states(first) == dict.fromkeys(engines, "received")
    stats = first["stats"]
    assert (stats["totalOriginal"], stats["totalAfterDedup"], stats["dedupRate"]) == (6, 4, 33.3)
    assert stats["engineCounts"] == dict.fromkeys(engines, 2)

    plan = await tools.call("hybrid_research", query=RESEARCH)
    assert (plan["enginesToFetch"], plan["cachedEngines"]) == ([], engines)
    again = await tools.call("aggregate_search", query=RESEARCH, engines=plan["engines"])
    assert states(again) == dict.fromkeys(engines, "cached")
    assert (again["results"], again["stats"]) == (first["results"], stats)


async def test_the_quick_flow_and_then_again_from_the_cache(tools):
    plan = await tools.call("hybrid_research", query=QUICK)
    assert (plan["mode"], plan["enginesToFetch"]) == ("quick", ["Exa"])

    given = [f"https://docs.example/print?page={number}" for number in range(7)]
    first = await tools.call("quick_search", query=QUICK, engine="Exa", results=[{"url": url} for url in given])
    assert (urls(first), first["count"], first["state"]) == (given[:5], 5, "received")

    assert (await tools.call("hybrid_research", query=QUICK))["enginesToFetch"] == []
    assert await tools.call("quick_search", query=QUICK, engine="Exa") == first | {"state": "cached"}


async def test_cache_info_reports_and_clears(tools):
    await tools.call("aggregate_search", query="rust", engine_results={e: REPLIES[e] for e in ("Brave", "Exa")})
    for action, expected in [
        ("stats", (1, ["rust::exa,brave"], 0)),
        ("clear_expired", (1, ["rust::exa,brave"], 0)),
        ("clear_all", (0, [], 1)),
    ]:
        info = await tools.call("cache_info", action=action)
        assert (info["size"], info["keys"], info["removed"]) == expected
    assert (await tools.call("hybrid_research", query="rust"))["cachedEngines"] == []


async def test_an_argument_may_come_as_a_json_string(tools):
    replies = {"Exa": REPLIES["Exa"], "Bocha": REPLIES["Bocha"]}
    reply = await tools.call(
        "aggregate_search", query=RESEARCH, engine_results=json.dumps(replies), engines='["Exa", "Brave", "Bocha"]'
    )
    assert urls(reply) == urls_of(replies)
    assert states(reply) == {"Exa": "received", "Brave": "missing", "Bocha": "received"}


@pytest.mark.parametrize(
    ("name", "arguments", "field"),
    [
        ("hybrid_research", {}, "query"),
        ("aggregate_search", {"query": RESEARCH, "similarity_threshold": 2}, "similarity_threshold"),
        ("aggregate_search", {"query": RESEARCH, "max_per_site": 1}, "max_per_site"),
        ("quick_search", {"query": QUICK}, "engine"),
        ("cache_info", {"action": "purge"}, "action"),
    ],
)
async def test_a_bad_argument_is_a_tool_error_that_names_it(tools, name, arguments, field):
    error = await tools.error(name, **arguments)
    assert field in error
    assert "No engine delivered" not in error


async def test_no_engine_delivering_is_a_tool_error_but_one_is_enough(tools):
    failures = {"Exa": {"error": "timeout"}, "Metaso": {"errCode": 3000, "errMsg": "余额不足"}}
    error = await tools.error("aggregate_search", query=RESEARCH, engine_results=failures)
    assert all(words in error for words in ("No engine delivered", "timeout", "余额不足"))
    assert "No engine delivered" in await tools.error("quick_search", query=QUICK, engine="Exa")

    reply = await tools.call("aggregate_search", query=RESEARCH, engine_results=failures | {"Brave": REPLIES["Brave"]})
    assert states(reply) == {"Exa": "failed", "Brave": "received", "Metaso": "failed"}
    assert urls(reply)[0] == OWN_URL["Brave"]


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer not-the-token"}], ids=["absent", "wrong"])
async def test_http_needs_the_token(server, headers):
    statuses = set()

    async def note(response):
        statuses.add(response.status_code)

    with pytest.RaisesGroup(MCPError, flatten_subgroups=True, allow_unwrapped=True):
        async with Client(over_http(server, headers, event_hooks={"response": [note]}), read_timeout_seconds=PATIENCE):
            pass
    assert statuses == {401}
