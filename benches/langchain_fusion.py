"""Times LangChain's fusion beside our merge, on files of requests.

pip install -r benches/requirements.txt && python benches/langchain_fusion.py FILE...
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from langchain_classic.retrievers import EnsembleRetriever
from langchain_core.documents import Document

PASSES = 15
TURNS = 7


def their_micros(path: Path) -> float:
    """The mean for a query in the best pass. Building the documents is not timed."""
    cases = []
    for line in path.read_text(encoding="utf-8").split("\n"):
        if line.strip():
            lists = [
                [Document(result.get("snippet") or "", metadata=result) for result in results]
                for results in json.loads(line)["engine_results"].values()
            ]
            retriever = EnsembleRetriever.model_construct(retrievers=[], weights=[1.0] * len(lists), id_key="url")
            cases.append((retriever, lists))

    def one_pass() -> float:
        started = time.perf_counter()
        for retriever, lists in cases:
            retriever.weighted_reciprocal_rank(lists)
        return (time.perf_counter() - started) / len(cases)

    return min(one_pass() for _ in range(PASSES)) * 1e6


def our_micros(path: Path) -> float:
    command = ["cargo", "bench", "--quiet", "--bench", "merge", "--", str(path.resolve())]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout.split()[0])


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        # The two take turns, so that a busy spell of the machine does not fall on one alone.
        turns = [(our_micros(file), their_micros(file)) for _ in range(TURNS)]
        ours, theirs = map(min, zip(*turns, strict=True))
        print(f"{file.name}: ours {ours:.1f} µs, LangChain {theirs:.1f} µs, ratio {ours / theirs:.2f}")
