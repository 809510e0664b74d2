"""Three stand-in search engines on one loopback port, for broker_comparison.py."""

import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

RESULTS = 10
SHARED_RESULTS = 3
TITLE_WORDS = 7
SNIPPET_WORDS = 40
PROSE = """
    the a of and to in for with on from that is are can when each after before between without river garden bridge
    market winter harbour village museum railway kitchen forest island weather history journey library orchard
    mountain festival painter farmer teacher sailor builder visitor stone copper timber paper cotton barley honey
    grows carries measures repairs follows explains gathers crosses protects changes opens remembers compares quiet
    narrow ancient modern northern coastal common careful useful early slowly often rarely together nearby
"""
WORDS = PROSE.split()


@dataclass(frozen=True)
class Engine:
    """An engine's delay, and the shape of its vendor's requests and replies."""

    name: str
    delay_seconds: float
    method: str
    path: str
    query_field: str
    list_path: tuple[str, ...]
    url_field: str
    snippet_field: str


ENGINES = (
    Engine("Brave", 0.010, "GET", "/res/v1/web/search", "q", ("web", "results"), "url", "description"),
    Engine("Serper", 0.020, "POST", "/search", "q", ("organic",), "link", "snippet"),
    Engine("Tavily", 0.030, "POST", "/search", "query", ("results",), "url", "content"),
)


def made_up_reply(engine: Engine, query: str) -> bytes:
    """The text differs with every query, so that no broker gains by remembering it."""
    results = []
    for place in range(RESULTS):
        site = f"{'shared' if place < SHARED_RESULTS else engine.name.lower()}{place}.example"
        chance = random.Random(site + query)
        title, snippet = (" ".join(chance.choices(WORDS, k=count)) for count in (TITLE_WORDS, SNIPPET_WORDS))
        results.append(
            {
                "title": title.capitalize(),
                engine.url_field: f"https://{site}/{query.replace(' ', '-')}",
                engine.snippet_field: f"{query.capitalize()} {snippet}.",
            }
        )
    random.Random(engine.name + query).shuffle(results)
    reply: object = results
    for field in reversed(engine.list_path):
        reply = {field: reply}
    return json.dumps(reply).encode()


class StandIns(ThreadingHTTPServer):
    """Answers one query at a time: the one that `next_query` last gave."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.queries_made = 0
        self.query = ""
        self.replies: dict[Engine, bytes] = {}
        self.waits: list[tuple[str, float]] = []
        self.stray_requests: list[str] = []

    def base_url(self, engine: Engine) -> str:
        return f"{self.url}/{engine.name}"

    def next_query(self) -> str:
        """A query never given before. Its replies are made now, so that making them is not timed."""
        self.queries_made += 1
        self.query = f"{' '.join(random.Random(self.queries_made).sample(WORDS, 4))} {self.queries_made}"
        self.replies = {engine: made_up_reply(engine, self.query) for engine in ENGINES}
        self.waits = []
        return self.query

    def slowest_seconds(self) -> float:
        """The longest that an engine really waited. A sleep overruns on a busy machine, and that is not the broker."""
        if self.stray_requests:
            raise RuntimeError(f"requests that were not the search: {self.stray_requests}")
        asked = sorted(name for name, _ in self.waits)
        if asked != sorted(engine.name for engine in ENGINES):
            raise RuntimeError(f"each engine should be asked once, but these were asked: {asked}")
        return max(seconds for _, seconds in self.waits)


class Handler(BaseHTTPRequestHandler):
    server: StandIns
    # Real engines keep connections open. Nagle's algorithm would hold each body back by some 40 ms.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # Buffered, so that the head and the body leave in one write.
    wbufsize = 1 << 16

    def answer(self) -> None:
        started = time.perf_counter()
        engine = self.engine_asked()
        if engine is None:
            self.server.stray_requests.append(self.requestline)
            self.send_error(404)
            return
        body = self.server.replies[engine]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        time.sleep(max(0.0, started + engine.delay_seconds - time.perf_counter()))
        self.server.waits.append((engine.name, time.perf_counter() - started))
        self.end_headers()
        self.wfile.write(body)

    # CONNECT is how a request for any other host arrives, since this server is also SearXNG's proxy.
    do_GET = do_POST = do_CONNECT = answer

    def engine_asked(self) -> Engine | None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for engine in ENGINES:
            if (self.command, url.path) == (engine.method, f"/{engine.name}{engine.path}"):
                fields = json.loads(body) if body else {name: values[0] for name, values in parse_qs(url.query).items()}
                return engine if fields.get(engine.query_field) == self.server.query else None
        return None

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each request would bury the figures."""


@contextmanager
def stand_ins() -> Iterator[StandIns]:
    with StandIns() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
