"""Runs an example client as a process, against the server and the stand-in."""

import contextlib
import json
import subprocess
import sys

from server import TOKEN
from stand_in import ENGINES
from support import EXAMPLES, HERE, PATIENCE, bare_env

PROGRAMS = {
    "python": {
        "main": [sys.executable, EXAMPLES / "python/main.py"],
        "cancel_host": [sys.executable, HERE / "cancel_host.py"],
    },
    "typescript": {
        "main": ["node", EXAMPLES / "typescript/dist/main.js"],
        "cancel_host": ["node", HERE / "cancel_host.mjs"],
    },
}


class Example:
    def __init__(self, language, server, stand_in):
        self._programs = PROGRAMS[language]
        self._server = server
        self._stand_in = stand_in

    @contextlib.contextmanager
    def start(self, program="main", keyed=ENGINES, **env):
        defaults = {
            "PYTHONPATH": str(EXAMPLES / "python"),
            "PYTHONUTF8": "1",
            "SEARCH_AGGREGATOR_TARGET": self._server.address("grpc"),
            "SEARCH_AGGREGATOR_TOKEN": TOKEN,
            # Longer than any test waits, so a client that sits out a timeout fails.
            "FETCH_TIMEOUT_SECONDS": str(3 * PATIENCE),
        }
        with subprocess.Popen(
            [*self._programs[program], self._stand_in.query],
            env=bare_env() | defaults | self._stand_in.env(keyed) | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, **settings):
        with self.start(**settings) as process:
            output = process.communicate(timeout=PATIENCE)
            return subprocess.CompletedProcess(process.args, process.returncode, *output)

    def search(self, **settings):
        run = self.run(**settings)
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)
