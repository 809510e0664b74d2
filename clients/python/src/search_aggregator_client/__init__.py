"""A client for search-aggregator. `messages` has the service's protobuf types."""

from . import messages_pb2 as messages
from ._async_client import AsyncClient
from ._client import Client
from ._errors import EngineError, SearchAggregatorError
from ._fields import Options
from ._replies import AsyncFetcher, Fetcher

__all__ = [
    "AsyncClient",
    "AsyncFetcher",
    "Client",
    "EngineError",
    "Fetcher",
    "Options",
    "SearchAggregatorError",
    "messages",
]
