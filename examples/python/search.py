"""Has a server that was started with --fetch search for a query: python search.py QUERY."""

import sys

from search_aggregator_client import Client

with Client() as client:
    print(client.search(" ".join(sys.argv[1:]), options={"max_tokens": 1000}).text)
