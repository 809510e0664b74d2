"""One HTTP server on loopback that plays the engines."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from replies import REPLIES
from support import PATIENCE

ENGINES = list(REPLIES)
BUILT_IN = [*ENGINES, "Tavily", "Serper", "Wikipedia", "StackExchange", "HackerNews"]


class StandIn(ThreadingHTTPServer):
    """`behaviours` maps an engine to a function of its Exchange; an engine with none answers."""

    request_queue_size = 16

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.behaviours = {}
        self.asked = []
        self.release = threading.Event()
        self.hanging = {engine: threading.Event() for engine in ENGINES}
        self.abandoned = {engine: threading.Event() for engine in ENGINES}

    def url(self, engine):
        return f"http://127.0.0.1:{self.server_port}/{engine}"

    def env(self, keyed):
        """Base URLs are set for engines with no key too, so that nothing can aim at a vendor."""
        urls = {f"{engine.upper()}_BASE_URL": self.url(engine) for engine in BUILT_IN}
        return urls | {f"{engine.upper()}_API_KEY": f"key-of-{engine}" for engine in keyed}

    def take_asked(self):
        """The engines asked since the last call, once for each request."""
        asked, self.asked = self.asked, []
        return sorted(asked, key=ENGINES.index)


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        self.engine = self.path.split("/")[1]
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append(self.engine)
        with contextlib.suppress(ConnectionError):
            self.server.behaviours.get(self.engine, Exchange.answer)(self)

    do_POST = do_GET

    def send(self, status, text, headers=None):
        body = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def answer(self):
        self.send(200, json.dumps(REPLIES[self.engine], ensure_ascii=False))

    def fail(self):
        self.send(503, "")

    def hang(self):
        """Says nothing until the client hangs up."""
        self.server.hanging[self.engine].set()
        with contextlib.suppress(ConnectionResetError):
            self.rfile.read()
        self.server.abandoned[self.engine].set()

    def hang_up(self):
        self.close_connection = True

    def log_message(self, *_):
        pass


def once_released(behaviour):
    """A behaviour that holds its reply until the test sets `release`."""

    def held(exchange):
        exchange.server.hanging[exchange.engine].set()
        exchange.server.release.wait(PATIENCE)
        behaviour(exchange)

    return held


def answer_together(count):
    """A behaviour that answers only once `count` requests are open at the same time."""
    barrier = threading.Barrier(count, timeout=PATIENCE)

    def behaviour(exchange):
        barrier.wait()
        exchange.answer()

    return behaviour
