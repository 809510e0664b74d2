"""A tool for LlamaIndex. It needs the extra `llama-index`."""

from collections.abc import Mapping
from typing import Unpack

from llama_index.core.tools import FunctionTool

from . import _tool
from ._client import Client
from ._fields import SearchFields
from ._replies import Fetcher

__all__ = ["search_tool"]


def search_tool(
    client: Client, fetchers: Mapping[str, Fetcher] | None = None, **fields: Unpack[SearchFields]
) -> FunctionTool:
    """Gives the model the answer's text. It raises EngineError if no engine delivered.

    Without `fetchers` it calls `Client.search`, and with them `Client.fetch_and_merge`. Other keywords go to that call.
    """
    _tool.check_has_text(fetchers, fields)

    def search(query: str) -> str:
        return _tool.ask(client, query, fetchers, fields).text

    return FunctionTool.from_defaults(search, name=_tool.NAME, description=_tool.DESCRIPTION)
