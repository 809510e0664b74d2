"""The error that a call raises, and the one that a fetcher may raise."""

from collections.abc import Mapping
from typing import cast

import grpc
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]


class SearchAggregatorError(Exception):
    """A call failed. An engine's failure is not one of these: it is a status in the answer."""

    def __init__(
        self,
        code: grpc.StatusCode,
        message: str,
        reason: str | None = None,
        metadata: Mapping[str, str] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.reason = reason
        """The server's reason, such as "INVALID_FIELD". None if the error is the connection's."""
        self.metadata = dict(metadata or {})
        """What goes with the reason, such as "field", or "limit" and "maximum"."""
        self.retry_after = retry_after
        """The seconds until a quota allows the call again."""

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


class EngineError(Exception):
    """Raise this in a fetcher to say why its engine failed, and for how many seconds to rest it."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def from_rpc_error(rpc_error: grpc.RpcError) -> SearchAggregatorError:
    error = SearchAggregatorError(rpc_error.code(), rpc_error.details() or "")
    trailers = dict(cast("tuple[tuple[str, bytes], ...]", rpc_error.trailing_metadata() or ()))
    info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    for detail in status_pb2.Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
        if detail.Unpack(info):
            error.reason, error.metadata = info.reason, dict(info.metadata)
        elif detail.Unpack(retry):
            error.retry_after = retry.retry_delay.ToTimedelta().total_seconds()
    return error
