"""Merges the results of your own fetchers, and needs no key: python own_fetchers.py."""

import asyncio

from search_aggregator_client import AsyncClient


# A real fetcher would return its engine's HTTP response, or whatever the engine's SDK gave.
async def wiki(query: str) -> list[dict[str, str]]:
    return [{"url": "https://tokio.rs/?utm_source=wiki", "title": "Tokio", "snippet": "Tokio is an async runtime."}]


async def notes(query: str) -> list[dict[str, str]]:
    return [
        {"url": "https://tokio.rs/", "title": "Tokio"},
        {"url": "https://docs.rs/smol", "title": "smol", "snippet": "The smol runtime is small and fast."},
    ]


async def main() -> None:
    async with AsyncClient() as client:
        fetchers = {"Wiki": wiki, "Notes": notes}
        answer = await client.fetch_and_merge("tokio vs smol", fetchers, options={"max_tokens": 1000})
        print(answer.text)


asyncio.run(main())
