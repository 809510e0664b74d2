"""One HTTP server on loopback that plays all five engines and checks each request."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from replies import REPLIES
from support import PATIENCE

ENGINES = list(REPLIES)


def key_of(engine):
    return f"key-of-{engine}"


def expected_request(engine, query):
    """The method, path, headers and arguments (a GET's parameters or a POST's JSON) that an engine takes."""
    key = key_of(engine)
    bearer = {"Authorization": f"Bearer {key}"}
    posted = {"Content-Type": "application/json"}
    return {
        "Exa": (
            "POST",
            "/search",
            {"x-api-key": key, **posted},
            {"query": query, "numResults": 10, "contents": {"highlights": True}},
        ),
        "Brave": (
            "GET",
            "/res/v1/web/search",
            {"X-Subscription-Token": key, "Accept": "application/json"},
            {"q": query, "count": "10"},
        ),
        "Bocha": ("POST", "/v1/web-search", bearer | posted, {"query": query, "count": 10, "summary": True}),
        "Metaso": (
            "POST",
            "/api/v1/search",
            bearer | posted,
            {"q": query, "scope": "webpage", "size": 10, "includeSummary": True},
        ),
        "GitHub": (
            "GET",
            "/search/repositories",
            {
                **bearer,
                "Accept": "application/vnd.github+json",
                "X-GitHub-Api-Version": "2022-11-28",
                "User-Agent": "search-aggregator-example",
            },
            {"q": query, "per_page": "10"},
        ),
    }[engine]


class StandIn(ThreadingHTTPServer):
    """`behaviours` maps an engine to a function of its Exchange; an engine with none answers."""

    request_queue_size = 16

    def __init__(self, query):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.query = query
        self.behaviours = {}
        self.faults = []
        self.asked = []
        self.hanging = {engine: threading.Event() for engine in ENGINES}
        self.abandoned = {engine: threading.Event() for engine in ENGINES}

    def env(self, keyed):
        """Every base URL is set, keyed or not, so that nothing can aim at a vendor."""
        urls = {f"{engine.upper()}_BASE_URL": f"http://127.0.0.1:{self.server_port}/{engine}" for engine in ENGINES}
        return urls | {f"{engine.upper()}_API_KEY": key_of(engine) for engine in keyed}

    def take_asked(self):
        """The engines asked since the last call, once for each request."""
        asked, self.asked = self.asked, []
        return sorted(asked, key=ENGINES.index)


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            self._check()
        except Exception as fault:
            self.server.faults.append(f"{self.command} {self.path}: {fault!r}")
            self.send(400, "{}")
            return
        self.server.asked.append(self.engine)
        self.server.behaviours.get(self.engine, Exchange.answer)(self)

    do_POST = do_GET

    def _check(self):
        url = urlsplit(self.path)
        _, self.engine, path = url.path.split("/", 2)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        arguments = json.loads(body) if self.command == "POST" else dict(parse_qsl(url.query))
        expected = expected_request(self.engine, self.server.query)
        got = (self.command, f"/{path}", {name: self.headers[name] for name in expected[2]}, arguments)
        assert got == expected, f"got {got}, expected {expected}"

    def send(self, status, text, **headers):
        body = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def answer(self):
        self.send(200, json.dumps(REPLIES[self.engine], ensure_ascii=False))

    def hang(self):
        """Says nothing until the client hangs up."""
        self.server.hanging[self.engine].set()
        with contextlib.suppress(ConnectionResetError):
            self.rfile.read()
        self.server.abandoned[self.engine].set()

    def hang_in_body(self):
        self.send(200, "{", **{"Content-Length": 1000})
        self.hang()

    def hang_up(self):
        self.close_connection = True

    def log_message(self, *_):
        pass


def answer_together(count):
    """A behaviour that answers only once `count` requests are open at the same time."""
    barrier = threading.Barrier(count, timeout=PATIENCE)

    def behaviour(exchange):
        barrier.wait()
        exchange.answer()

    return behaviour
