"""Searches the engines that suit a query, and has search-aggregator merge their replies."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from datetime import timedelta

import grpc
import httpx

from engines import Engine
from search_aggregator.v1 import search_aggregator_pb2 as pb
from search_aggregator.v1.search_aggregator_pb2_grpc import SearchAggregatorServiceStub

# Each limit outlasts the one inside it (fetch, wait, deadline), so a timeout is reported as the engine's.
MARGIN_SECONDS = 2
# A message over 4 MiB would fail the whole call, and lose the other engines' results with it.
MAX_REPLY_BYTES = 4_000_000


class SearchClient:
    """Make one and share it. The caller owns `channel` and `http`."""

    def __init__(
        self,
        channel: grpc.aio.Channel,
        http: httpx.AsyncClient,
        engines: Mapping[str, Engine],
        *,
        token: str | None = None,
        fetch_seconds: float = 10,
    ) -> None:
        # The service takes an empty `available_engines` to mean all of them.
        if not engines:
            raise ValueError("no engine has a key")
        self._stub = SearchAggregatorServiceStub(channel)
        self._http = http
        self._engines = engines
        self._auth = {"authorization": f"Bearer {token}"} if token else {}
        self._fetch_seconds = fetch_seconds

    async def search(self, query: str, trace: Mapping[str, str] | None = None) -> pb.AggregateResponse:
        """`trace` holds W3C `traceparent` and `tracestate`. Cancelling stops the fetches and the stream."""
        metadata = tuple({**self._auth, **(trace or {})}.items())
        wait = self._fetch_seconds + MARGIN_SECONDS
        deadline = wait + MARGIN_SECONDS
        detect = pb.DetectModeRequest(query=query, available_engines=self._engines)
        plan = await self._stub.DetectMode(detect, metadata=metadata, timeout=deadline)

        # Naming every engine, fetched or not, is what merges the cached ones in.
        start = pb.Start(query=query, engines=plan.engines)
        start.wait.FromTimedelta(timedelta(seconds=wait))
        fetches = [asyncio.create_task(self._fetch(engine, query)) for engine in plan.engines_to_fetch]

        async def requests() -> AsyncIterator[pb.AggregateRequest]:
            yield pb.AggregateRequest(start=start)
            for fetch in asyncio.as_completed(fetches):
                yield pb.AggregateRequest(batch=await fetch)

        try:
            return await self._stub.Aggregate(requests(), metadata=metadata, timeout=deadline)
        finally:
            for fetch in fetches:
                fetch.cancel()
            await asyncio.gather(*fetches, return_exceptions=True)

    async def _fetch(self, engine: str, query: str) -> pb.Batch:
        """A failure is an `error`, never an empty list, which would be cached as a real answer."""
        try:
            # httpx's own timeouts are for each read, so a reply that trickles would never trip them.
            async with asyncio.timeout(self._fetch_seconds):
                reply = await self._http.send(self._engines[engine](query))
        except TimeoutError:
            return pb.Batch(engine=engine, error=f"timed out after {self._fetch_seconds:g} s")
        except Exception as error:
            # The message is left out because it can quote a header, and so the key.
            return pb.Batch(engine=engine, error=f"request failed: {type(error).__name__}")
        if not reply.is_success:
            return pb.Batch(engine=engine, error=f"HTTP {reply.status_code}: {reply.text[:200]}")
        if len(reply.text.encode()) > MAX_REPLY_BYTES:
            return pb.Batch(engine=engine, error="the reply is too large")
        return pb.Batch(engine=engine, raw=reply.text)
