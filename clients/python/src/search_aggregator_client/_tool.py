"""What the LangChain and LlamaIndex extras share."""

from collections.abc import Mapping
from typing import Any

from . import messages_pb2 as messages
from ._client import Client
from ._errors import EngineError
from ._replies import Fetcher

NAME = "web_search"
DESCRIPTION = "Searches the web. Gives numbered pages, each with its link and the passages that bear on the query."
# These are the server's own defaults for Search, so the extras answer alike with and without fetchers.
DEFAULT_OPTIONS = {"ranking": "learned", "over_cap": "demote", "max_results": 10, "max_tokens": 2000}


def ask(
    client: Client, query: str, fetchers: Mapping[str, Fetcher] | None, fields: Mapping[str, Any]
) -> messages.SearchResponse | messages.AggregateResponse:
    """Raises EngineError if no engine delivered, which must not pass for a search that found nothing."""
    answer: messages.SearchResponse | messages.AggregateResponse
    if fetchers is None:
        answer = client.search(query, **fields)
    else:
        with_defaults: dict[str, Any] = {**fields, "options": {**DEFAULT_OPTIONS, **fields.get("options", {})}}
        answer = client.fetch_and_merge(query, fetchers, **with_defaults)
    if not answer.stats.engine_counts:
        causes = ", ".join(f"{status.engine} ({status.error or 'timed out'})" for status in answer.engines)
        raise EngineError(f"No answer from: {causes}")
    return answer


def check_has_text(fetchers: Mapping[str, Fetcher] | None, fields: Mapping[str, Any]) -> None:
    if fetchers is not None and fields.get("options", {}).get("max_tokens") == 0 and not fields.get("task"):
        raise ValueError("a tool with fetchers needs max_tokens or a task, or its answers have no text")
