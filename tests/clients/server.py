"""A real `search-aggregator serve` on loopback, with its log."""

import json
import subprocess
import threading

from support import PATIENCE, bare_env

TOKEN = "token-for-the-client-tests"


class Server:
    def __init__(self, binary, directory, *arguments, env=None):
        tokens = directory / "tokens"
        tokens.write_text(f"tests {TOKEN}\n")
        addresses = ["--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"]
        logging = ["--log-format", "json", "--log-level", "debug"]
        self._process = subprocess.Popen(
            [binary, "serve", *addresses, *logging, "--token-file", tokens, *arguments],
            env=bare_env() | (env or {}),
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self._log = []
        self._logged = threading.Condition()
        self._reader = threading.Thread(target=self._read_log)
        self._reader.start()

    def _read_log(self):
        for line in self._process.stderr:
            with self._logged:
                self._log.append(json.loads(line) if line.startswith("{") else {"message": line})
                self._logged.notify_all()

    def logged(self, **fields):
        """Waits for a log line that has these fields, and returns the first."""

        def find():
            return next((line for line in self._log if fields.items() <= line.items()), None)

        with self._logged:
            line = self._logged.wait_for(find, PATIENCE)
        assert line, f"no log line has {fields}: {self._log}"
        return line

    def call_ended(self, rpc):
        return self.logged(message="call ended", method=f"search_aggregator.v1.SearchAggregatorService/{rpc}")

    def address(self, protocol):
        return self.logged(message="listening")[protocol]

    def kill(self):
        self._process.kill()
        self._process.wait()
        self._reader.join()
        self._process.stderr.close()
