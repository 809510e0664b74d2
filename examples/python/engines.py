"""The HTTP request of each search engine."""

import os
from collections.abc import Callable

import httpx

Engine = Callable[[str], httpx.Request]
"""Makes the request for a query."""

RESULTS = 10


def exa(base: str, key: str) -> Engine:
    return lambda query: httpx.Request(
        "POST",
        f"{base}/search",
        headers={"x-api-key": key},
        # Without `contents`, Exa's results have no text.
        json={"query": query, "numResults": RESULTS, "contents": {"highlights": True}},
    )


def brave(base: str, key: str) -> Engine:
    return lambda query: httpx.Request(
        "GET",
        f"{base}/res/v1/web/search",
        headers={"X-Subscription-Token": key, "Accept": "application/json"},
        params={"q": query, "count": RESULTS},
    )


def bocha(base: str, key: str) -> Engine:
    return lambda query: httpx.Request(
        "POST",
        f"{base}/v1/web-search",
        headers={"Authorization": f"Bearer {key}"},
        json={"query": query, "count": RESULTS, "summary": True},
    )


def metaso(base: str, key: str) -> Engine:
    return lambda query: httpx.Request(
        "POST",
        f"{base}/api/v1/search",
        headers={"Authorization": f"Bearer {key}", "Accept": "application/json"},
        json={"q": query, "scope": "webpage", "size": RESULTS, "includeSummary": True},
    )


def github(base: str, key: str) -> Engine:
    return lambda query: httpx.Request(
        "GET",
        f"{base}/search/repositories",
        headers={
            "Authorization": f"Bearer {key}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            # GitHub refuses a request that has none.
            "User-Agent": "search-aggregator-example",
        },
        params={"q": query, "per_page": RESULTS},
    )


VENDORS = {
    "Exa": (exa, "https://api.exa.ai"),
    "Brave": (brave, "https://api.search.brave.com"),
    "Bocha": (bocha, "https://api.bochaai.com"),
    "Metaso": (metaso, "https://metaso.cn"),
    "GitHub": (github, "https://api.github.com"),
}


def engines_from_env() -> dict[str, Engine]:
    """The engines that have a NAME_API_KEY, each at NAME_BASE_URL if that is set."""
    engines = {}
    for name, (make, default_base) in VENDORS.items():
        if key := os.environ.get(f"{name.upper()}_API_KEY"):
            base = os.environ.get(f"{name.upper()}_BASE_URL") or default_base
            engines[name] = make(base.rstrip("/"), key)
    return engines
