"""Turns what a fetcher returned, or raised, into its engine's batch."""

import json
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from email.utils import parsedate_to_datetime
from typing import Any, Protocol, TypeGuard

from . import messages_pb2 as messages
from ._errors import EngineError
from ._fields import build

# A message over 4 MiB would fail the whole call, and lose the other engines' results with it.
MAX_REPLY_BYTES = 4_000_000
MAX_ERROR_CHARS = 1000
MAX_REST_SECONDS = 3600

log = logging.getLogger("search_aggregator_client")


class HttpResponse(Protocol):
    """A response of httpx or requests."""

    @property
    def status_code(self) -> int: ...
    @property
    def text(self) -> str: ...
    @property
    def headers(self) -> Any: ...


Reply = HttpResponse | str | bytes | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Sequence[messages.SearchResult]
Fetcher = Callable[[str], Reply]
"""Asks one engine for a query. It returns the HTTP response, its body, its parsed JSON, or a list of results."""
AsyncFetcher = Callable[[str], Awaitable[Reply]]
"""A Fetcher for AsyncClient."""


def batch_of_reply(engine: str, reply: Reply) -> messages.Batch:
    if _is_response(reply):
        if not 200 <= reply.status_code < 300:
            return _http_failure(engine, reply)
        batch = messages.Batch(engine=engine, raw=reply.text)
    elif isinstance(reply, str):
        batch = messages.Batch(engine=engine, raw=reply)
    elif isinstance(reply, bytes):
        batch = messages.Batch(engine=engine, raw=reply.decode(errors="replace"))
    elif _is_results(reply):
        batch = messages.Batch(engine=engine, results=reply)
    elif isinstance(reply, Mapping | Sequence):
        batch = messages.Batch(engine=engine, raw=json.dumps(reply, ensure_ascii=False, default=str))
    else:
        return failure(engine, f"its fetcher returned {type(reply).__name__}, which is not a reply")
    return batch if batch.ByteSize() <= MAX_REPLY_BYTES else failure(engine, "the reply is too large")


def batch_of_error(engine: str, error: BaseException) -> messages.Batch:
    """A failure is an `error`, never an empty list, which would be cached as a real answer."""
    if isinstance(error, EngineError):
        return failure(engine, str(error), error.retry_after)
    log.debug("the fetcher of %s failed", engine, exc_info=error)
    response = getattr(error, "response", None)
    if _is_response(response):
        return _http_failure(engine, response)
    # The message is left out because it can quote a URL or a header, and so the key.
    return failure(engine, f"request failed: {type(error).__name__}")


def failure(engine: str, cause: str, retry_after: float | None = None) -> messages.Batch:
    rest = min(retry_after, MAX_REST_SECONDS) if retry_after and retry_after > 0 else None
    return build(messages.Batch, {}, engine=engine, error=cause[:MAX_ERROR_CHARS] or "failed", retry_after=rest)


def _is_response(value: object) -> TypeGuard[HttpResponse]:
    return isinstance(getattr(value, "status_code", None), int) and hasattr(value, "headers")


def _is_results(value: object) -> TypeGuard[Sequence[messages.SearchResult]]:
    return isinstance(value, Sequence) and all(isinstance(item, messages.SearchResult) for item in value)


def _http_failure(engine: str, response: HttpResponse) -> messages.Batch:
    return failure(engine, f"HTTP {response.status_code}", _seconds_until(response.headers.get("Retry-After", "")))


def _seconds_until(retry_after: str) -> float | None:
    """The header holds either seconds or a date."""
    try:
        return float(retry_after)
    except ValueError:
        pass
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return None
