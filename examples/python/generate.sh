#!/bin/sh
# Writes the typed stubs to search_aggregator/, beside this file. It needs requirements-dev.txt.
set -eu
cd "$(dirname "$0")"
python -m grpc_tools.protoc -I ../../proto \
  --python_out=. --grpc_python_out=. --mypy_out=quiet:. --mypy_grpc_out=quiet:. \
  search_aggregator/v1/search_aggregator.proto
