"""Prints the merged answer to a query as JSON: python main.py QUERY."""

import asyncio
import os
import sys

import grpc
import httpx
from google.protobuf.json_format import MessageToJson

from client import SearchClient
from engines import engines_from_env
from search_aggregator.v1 import search_aggregator_pb2 as pb


async def search(query: str) -> pb.AggregateResponse:
    env = os.environ
    trace = {name: value for name in ("traceparent", "tracestate") if (value := env.get(name.upper()))}
    async with (
        grpc.aio.insecure_channel(env.get("SEARCH_AGGREGATOR_TARGET") or "127.0.0.1:50051") as channel,
        httpx.AsyncClient(timeout=None) as http,
    ):
        client = SearchClient(
            channel,
            http,
            engines_from_env(),
            token=env.get("SEARCH_AGGREGATOR_TOKEN"),
            fetch_seconds=float(env.get("FETCH_TIMEOUT_SECONDS") or 10),
        )
        return await client.search(query, trace)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit("usage: python main.py QUERY")
    try:
        answer = asyncio.run(search(" ".join(sys.argv[1:])))
    except grpc.aio.AioRpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
    except ValueError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    print(MessageToJson(answer, ensure_ascii=False))
    if not answer.stats.engine_counts:
        sys.exit("no engine delivered")


if __name__ == "__main__":
    main()
