"""A retriever and a tool for LangChain. They need the extra `langchain`.

Without `fetchers` they call `Client.search`, and with them `Client.fetch_and_merge`. Other keywords go to that call.
"""

from collections.abc import Mapping
from datetime import UTC
from typing import Any, Unpack

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from . import _tool
from . import messages_pb2 as messages
from ._client import Client
from ._errors import EngineError
from ._fields import SearchFields
from ._replies import Fetcher

__all__ = ["search_retriever", "search_tool"]


def search_retriever(
    client: Client, fetchers: Mapping[str, Fetcher] | None = None, **fields: Unpack[SearchFields]
) -> BaseRetriever:
    """Gives a document for each page, best first. It raises EngineError if no engine delivered."""
    return SearchAggregatorRetriever(client=client, fetchers=fetchers, arguments=dict(fields))


def search_tool(
    client: Client, fetchers: Mapping[str, Fetcher] | None = None, **fields: Unpack[SearchFields]
) -> BaseTool:
    """Gives the model the answer's text, with the documents as the message's artifact."""
    _tool.check_has_text(fetchers, fields)

    def search(query: str) -> tuple[str, list[Document]]:
        try:
            answer = _tool.ask(client, query, fetchers, fields)
        except EngineError as error:
            raise ToolException(str(error)) from error
        return answer.text, [_document(result) for result in answer.results]

    return StructuredTool.from_function(
        search,
        name=_tool.NAME,
        description=_tool.DESCRIPTION,
        response_format="content_and_artifact",
        handle_tool_error=True,
    )


class SearchAggregatorRetriever(BaseRetriever):
    client: Client
    fetchers: Mapping[str, Any] | None
    arguments: dict[str, Any]

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        return [_document(result) for result in _tool.ask(self.client, query, self.fetchers, self.arguments).results]


def _document(result: messages.MergedResult) -> Document:
    metadata = {
        "source": result.url,
        "title": result.title,
        "score": result.score,
        "citation": result.citation,
        "engines": list(dict.fromkeys(source.engine for source in result.sources)),
    }
    if result.HasField("published_at"):
        metadata["published_at"] = result.published_at.ToDatetime(UTC).isoformat()
    text = " … ".join(result.passages) or result.content or result.snippet or result.title
    return Document(text, id=result.canonical_url, metadata=metadata)
