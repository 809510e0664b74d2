// Cancels a search at a line of input and lives on, so that its exit is not what closes the sockets.

import { once } from "node:events";
import { createRequire } from "node:module";

import { SearchClient } from "../../examples/typescript/dist/client.js";
import { enginesFromEnv } from "../../examples/typescript/dist/engines.js";
import { SearchAggregatorServiceClient } from "../../examples/typescript/dist/gen/search_aggregator/v1/search_aggregator.js";

const grpc = createRequire(new URL("../../examples/typescript/", import.meta.url))("@grpc/grpc-js");
const env = process.env;
const stub = new SearchAggregatorServiceClient(env.SEARCH_AGGREGATOR_TARGET, grpc.credentials.createInsecure());
const client = new SearchClient(stub, enginesFromEnv(), {
  token: env.SEARCH_AGGREGATOR_TOKEN,
  fetchSeconds: Number(env.FETCH_TIMEOUT_SECONDS),
});

const cancel = new AbortController();
const inputEnded = once(process.stdin, "end");
process.stdin.on("data", () => cancel.abort());
const search = client.search(process.argv[2], { signal: cancel.signal });
console.log(await search.then(() => "OK", (error) => grpc.status[error.code]));
await inputEnded;
stub.close();
