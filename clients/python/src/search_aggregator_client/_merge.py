"""Drives one `fetch_and_merge`: routes, claims, streams each reply, falls back, and caches what comes late.

It uses AggregateLive, because only the server knows that a raw reply reports a failure, or that another
caller's fetch has failed, and each answer so far says so while there is still time to fall back.
"""

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any

import grpc

from . import messages_pb2 as messages
from ._connection import Connection, Part, server_errors
from ._errors import SearchAggregatorError
from ._fields import CallFields, MergeFields, build
from ._replies import batch_of_error, failure, log

DEFAULT_WAIT_SECONDS = 8
# The deadline outlasts the wait by this much, so that a slow engine costs only its own results.
MARGIN_SECONDS = 5

Outbox = SimpleQueue[messages.Batch | None]


class Merge:
    """`launch` starts the fetcher of one of `names`. The server ignores case in names, so keys here are lower case."""

    def __init__(
        self,
        connection: Connection,
        query: str,
        names: Iterable[str],
        launch: Callable[[str], Future[messages.Batch]],
        fields: MergeFields,
        grace: float,
    ) -> None:
        self._connection, self._launch, self._fields, self._grace = connection, launch, fields, grace
        self._names = {_key(name): name for name in names}
        # The server takes an empty list of available engines to mean all of them.
        if not self._names:
            raise ValueError("give at least one fetcher")
        self._start = build(messages.Start, fields, query=query, mode=None)
        self._chosen = list(self._start.engines)
        if unknown := [name for name in self._chosen if _key(name) not in self._names]:
            raise ValueError(f"no fetcher for {', '.join(unknown)}")
        del self._start.engines[:]

        now, wait, timeout = time.monotonic(), fields.get("wait") or DEFAULT_WAIT_SECONDS, fields.get("timeout")
        self._wait_until = now + wait
        self._deadline = now + (wait + MARGIN_SECONDS if timeout is None else timeout)
        self._fallbacks: list[str] = []
        self._resting: set[str] = set()
        self._replaced: set[str] = set()
        self._confirmed: set[str] = set()

        # The lock guards what fetchers and `cancel` touch from other threads.
        self._lock = threading.RLock()
        self._fetches: dict[str, Future[messages.Batch]] = {}
        self._replies: dict[str, messages.Batch] = {}
        self._outbox: Outbox = SimpleQueue()
        self._call: Any = None
        self._is_cancelled = False

    def run(self) -> messages.AggregateResponse:
        try:
            for name in self._chosen:
                self._route([name], adaptive=False)
            if not self._chosen:
                self._fallbacks = list(self._route(list(self._names.values()), adaptive=True).fallback_engines)
            answer = None
            while answer is None:
                answer = self._stream()
            return self._final(answer)
        finally:
            self._leave()

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            for work in [self._call, *self._fetches.values()]:
                if work is not None:
                    work.cancel()

    def _route(self, available: list[str], *, adaptive: bool) -> messages.DetectModeResponse:
        """Adds the engines that the server picks from these, and starts the fetchers that fall to this caller."""
        shared = {name: self._fields.get(name) for name in ("cache_scope", "mode", "freshness", "max_age")}
        request = build(messages.DetectModeRequest, shared, query=self._start.query, available_engines=available)
        request.adaptive, request.claim = adaptive, not self._start.no_cache
        call = self._connection.unary("DetectMode", request, messages.DetectModeResponse, self._call_fields())
        self._watch(call)
        plan = call.result()
        self._resting.update(plan.resting_engines)
        self._start.engines.extend(plan.engines)
        for engine in plan.engines if self._start.no_cache else plan.engines_to_fetch:
            self._fetch(_key(engine))
        return plan

    def _fetch(self, key: str) -> None:
        with self._lock:
            if key not in self._fetches:
                fetch = self._fetches[key] = self._launch(self._names[key])
                fetch.add_done_callback(functools.partial(self._take_reply, key))
                if self._is_cancelled:
                    fetch.cancel()

    def _take_reply(self, key: str, fetch: Future[messages.Batch]) -> None:
        if fetch.cancelled():
            batch = failure(self._names[key], "cancelled")
        elif (error := fetch.exception()) is not None:
            batch = batch_of_error(self._names[key], error)
        else:
            batch = fetch.result()
        with self._lock:
            self._replies[key] = batch
            self._outbox.put(batch)

    def _stream(self) -> messages.AggregateLiveResponse | None:
        """Gives the last answer, or None if the stream must be opened again to name one more engine."""
        outbox = self._new_outbox(skip=set())
        start = messages.Start()
        start.CopyFrom(self._start)
        # A wait of zero would mean none at all.
        start.wait.FromMilliseconds(max(1, int((self._wait_until - time.monotonic()) * 1000)))
        parts: Iterable[Part] = itertools.chain([start], iter(outbox.get, None))
        call = self._connection.aggregate_live(parts, self._call_fields())
        self._watch(call)
        try:
            with server_errors():
                is_open = True
                # The empty answer comes first because with no engines the server has nothing to report.
                for answer in itertools.chain([messages.AggregateLiveResponse()], call):
                    states = self._read_states(answer)
                    if answer.last:
                        # Reading to the end lets the server record the call as OK.
                        next(call, None)
                        return answer
                    if is_open and self._fall_back(states, answer):
                        return None
                    if is_open and not self._has_more_to_send(states):
                        is_open = False
                        outbox.put(None)
        finally:
            call.cancel()
        raise SearchAggregatorError(grpc.StatusCode.UNAVAILABLE, "the stream ended before its last answer")

    def _read_states(self, answer: messages.AggregateLiveResponse) -> dict[str, int]:
        """Gives the state of each engine that has answered, and notes which replies have reached the server."""
        states: dict[str, int] = {}
        for status in answer.engines:
            key = _key(status.engine)
            # A failure that comes while this caller is still fetching the engine is someone else's.
            is_fetching = key in self._fetches and key not in self._replies
            if status.state == messages.ENGINE_STATE_MISSING or (status.error and is_fetching):
                continue
            states[key] = status.state
            if status.state == messages.ENGINE_STATE_RECEIVED or status.error:
                self._confirmed.add(key)
        return states

    def _fall_back(self, states: dict[str, int], answer: messages.AggregateLiveResponse) -> bool:
        """Adds an engine for each that failed, or for an empty answer. Returns whether the stream must name it."""
        while self._fallbacks and time.monotonic() < min(self._wait_until, self._deadline):
            failed = {key for key, state in states.items() if state == messages.ENGINE_STATE_FAILED} - self._replaced
            if not failed and (answer.stats.total_original or self._awaited(states)):
                break
            try:
                plan = self._route([self._fallbacks.pop(0)], adaptive=False)
            except SearchAggregatorError as error:
                # The lists that are already in are still worth an answer.
                log.debug("a fallback could not be claimed: %s", error)
                continue
            if plan.engines and failed:
                self._replaced.add(min(failed))
            # A list that is cached or in flight reaches only a stream whose start names it.
            if any(_key(engine) not in self._fetches for engine in plan.engines):
                return True
        return False

    def _awaited(self, states: dict[str, int]) -> set[str]:
        return {_key(engine) for engine in self._start.engines} - states.keys()

    def _has_more_to_send(self, states: dict[str, int]) -> bool:
        """Another caller's engine counts while its failure could still call for a fallback."""
        return any(self._fallbacks or key in self._fetches for key in self._awaited(states))

    def _final(self, last: messages.AggregateLiveResponse) -> messages.AggregateResponse:
        fields = {field.name: value for field, value in last.ListFields() if field.name != "last"}
        answer = messages.AggregateResponse(**fields)
        # Without this, an answer that is empty because its engines rest would not say why.
        if self._chosen or not answer.engines:
            for engine in sorted(self._resting - {status.engine for status in answer.engines}):
                answer.engines.add(engine=engine, state=messages.ENGINE_STATE_MISSING, error="resting")
        return answer

    def _leave(self) -> None:
        outbox = self._new_outbox(skip=self._confirmed)
        if self._start.no_cache:
            self.cancel()
        elif late := self._fetches.keys() - self._confirmed:
            self._connection.finish_before_closing(lambda: self._cache_late(late, outbox))

    def _cache_late(self, late: set[str], outbox: Outbox) -> None:
        """Sends each late reply or failure in a call of its own, which also ends the claim on its engine."""
        give_up_at = time.monotonic() + self._grace
        with contextlib.suppress(Empty):
            while late and (batch := outbox.get(timeout=max(0, give_up_at - time.monotonic()))):
                late.discard(_key(batch.engine))
                self._send_alone(batch)
        for key in late:
            self._fetches[key].cancel()
            self._send_alone(failure(self._names[key], "timed out"))

    def _send_alone(self, batch: messages.Batch) -> None:
        # The task is left out, since nobody reads this answer and its pages must not count as given.
        shared = {name: self._fields.get(name) for name in ("cache_scope", "freshness", "ttl")}
        start = build(messages.Start, shared, query=self._start.query, options={"max_results": 1})
        try:
            self._connection.aggregate([start, batch], self._call_fields(MARGIN_SECONDS)).result()
        except SearchAggregatorError as error:
            log.warning("the late reply of %s was not cached: %s", batch.engine, error)

    def _new_outbox(self, skip: set[str]) -> Outbox:
        """Ends the old queue, and gives one that has the replies so far and gets those to come."""
        with self._lock:
            self._outbox.put(None)
            self._outbox = SimpleQueue()
            for key, batch in self._replies.items():
                if key not in skip:
                    self._outbox.put(batch)
            return self._outbox

    def _watch(self, call: Any) -> None:
        with self._lock:
            self._call = call
            if self._is_cancelled:
                call.cancel()

    def _call_fields(self, timeout: float | None = None) -> CallFields:
        return {"timeout": timeout or self._deadline - time.monotonic(), "metadata": self._fields.get("metadata", {})}


def _key(engine: str) -> str:
    return engine.strip().lower()
