"""A research loop that ends with its numbered sources: python research.py QUERY QUERY...

The server must have been started with --fetch. In an agent, a model would read each answer and choose the next query.
"""

import sys
import uuid

from search_aggregator_client import Client

# Queries that share a task share one numbering of pages, and no sentence is given twice.
task = str(uuid.uuid4())

with Client() as client:
    for query in sys.argv[1:]:
        print(f"## {query}\n\n{client.search(query, task=task).text}\n")

    print("## Sources\n")
    page_token = ""
    while True:
        sources = client.task_info(task, page_token=page_token)
        for page in sources.pages:
            print(f"[{page.citation}] {page.title} {page.url}")
        if not (page_token := sources.next_page_token):
            break
