// Prints the merged answer to a query as JSON: node dist/main.js QUERY

import { credentials } from "@grpc/grpc-js";

import { SearchClient } from "./client.js";
import { enginesFromEnv } from "./engines.js";
import { AggregateResponse, SearchAggregatorServiceClient } from "./gen/search_aggregator/v1/search_aggregator.js";

async function main(query: string, signal: AbortSignal): Promise<void> {
  if (!query) throw new Error("usage: node dist/main.js QUERY");
  const env = process.env;
  const trace: Record<string, string> = {};
  if (env.TRACEPARENT) trace.traceparent = env.TRACEPARENT;
  if (env.TRACESTATE) trace.tracestate = env.TRACESTATE;
  const target = env.SEARCH_AGGREGATOR_TARGET || "127.0.0.1:50051";
  const stub = new SearchAggregatorServiceClient(target, credentials.createInsecure());
  try {
    const client = new SearchClient(stub, enginesFromEnv(), {
      token: env.SEARCH_AGGREGATOR_TOKEN,
      fetchSeconds: Number(env.FETCH_TIMEOUT_SECONDS || 10),
    });
    const answer = await client.search(query, { trace, signal });
    const json = JSON.stringify(AggregateResponse.toJSON(answer), null, 2);
    await new Promise((written) => process.stdout.write(`${json}\n`, written));
    if (Object.keys(answer.stats?.engineCounts ?? {}).length === 0) throw new Error("no engine delivered");
  } finally {
    stub.close();
  }
}

const interrupt = new AbortController();
process.once("SIGINT", () => {
  interrupt.abort();
});
try {
  await main(process.argv.slice(2).join(" "), interrupt.signal);
} catch (error) {
  if (!interrupt.signal.aborted) console.error(error instanceof Error ? error.message : error);
  process.exitCode = interrupt.signal.aborted ? 130 : 1;
}
// An aborted fetch that was still connecting keeps Node alive until its own connect timeout.
process.exit();
