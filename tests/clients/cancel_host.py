"""Cancels a search at a line of input and lives on, so that its exit is not what closes the sockets."""

import asyncio
import os
import sys

import grpc
import httpx

from client import SearchClient
from engines import engines_from_env


async def main():
    env = os.environ
    async with (
        grpc.aio.insecure_channel(env["SEARCH_AGGREGATOR_TARGET"]) as channel,
        httpx.AsyncClient(timeout=None) as http,
    ):
        token, seconds = env["SEARCH_AGGREGATOR_TOKEN"], float(env["FETCH_TIMEOUT_SECONDS"])
        client = SearchClient(channel, http, engines_from_env(), token=token, fetch_seconds=seconds)
        search = asyncio.create_task(client.search(sys.argv[1]))
        await asyncio.to_thread(sys.stdin.readline)
        search.cancel()
        await asyncio.wait([search])
        print("CANCELLED" if search.cancelled() else "OK", flush=True)
        await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
