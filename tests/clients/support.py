"""What the tests share."""

import os
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"

# Bounds every wait, so that a broken test fails instead of hanging. No passing test uses it up.
PATIENCE = 30


def bare_env():
    """None of the developer's keys, proxies or server settings reach a child process."""
    return {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
