import os
import signal
from pathlib import Path

import pytest

from server import Server

# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def binary():
    path = os.environ.get("SEARCH_AGGREGATOR_BIN")
    if not path:
        pytest.fail("set SEARCH_AGGREGATOR_BIN to a built search-aggregator", pytrace=False)
    return str(Path(path).resolve(strict=True))


@pytest.fixture
def server(binary, tmp_path):
    server = Server(binary, tmp_path)
    yield server
    server.kill()
