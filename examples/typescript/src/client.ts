// Searches the engines that suit a query, and has search-aggregator merge their replies.

import { type ClientUnaryCall, Metadata, type ServiceError } from "@grpc/grpc-js";

import type { Engine } from "./engines.js";
import {
  AggregateRequest,
  type AggregateResponse,
  type Batch,
  DetectModeRequest,
  type DetectModeResponse,
  type SearchAggregatorServiceClient,
} from "./gen/search_aggregator/v1/search_aggregator.js";

// Each limit outlasts the one inside it (fetch, wait, deadline), so a timeout is reported as the engine's.
const MARGIN_SECONDS = 2;
// A message over 4 MiB would fail the whole call, and lose the other engines' results with it.
const MAX_REPLY_BYTES = 4_000_000;

export interface ClientOptions {
  token?: string;
  fetchSeconds?: number;
}

export interface SearchOptions {
  /** W3C `traceparent` and `tracestate`. */
  trace?: Record<string, string>;
  /** Stops the fetches and the stream; the search then rejects with the status CANCELLED. */
  signal?: AbortSignal;
}

/** Make one and share it. The caller owns `stub`. */
export class SearchClient {
  private readonly auth: Record<string, string>;
  private readonly fetchSeconds: number;

  constructor(
    private readonly stub: SearchAggregatorServiceClient,
    private readonly engines: ReadonlyMap<string, Engine>,
    { token, fetchSeconds = 10 }: ClientOptions = {},
  ) {
    // The service takes an empty `available_engines` to mean all of them.
    if (engines.size === 0) throw new Error("no engine has a key");
    this.auth = token ? { authorization: `Bearer ${token}` } : {};
    this.fetchSeconds = fetchSeconds;
  }

  async search(query: string, { trace, signal }: SearchOptions = {}): Promise<AggregateResponse> {
    const metadata = new Metadata();
    for (const [name, value] of Object.entries({ ...this.auth, ...trace })) metadata.set(name, value);
    const wait = Math.ceil(this.fetchSeconds) + MARGIN_SECONDS;
    const deadline = () => ({ deadline: Date.now() + (wait + MARGIN_SECONDS) * 1000 });

    const detect = DetectModeRequest.create({ query, availableEngines: [...this.engines.keys()] });
    const plan = await reply<DetectModeResponse>(signal, (done) =>
      this.stub.detectMode(detect, metadata, deadline(), done),
    );

    const over = new AbortController();
    try {
      return await reply<AggregateResponse>(signal, (done) => {
        const stream = this.stub.aggregate(metadata, deadline(), done);
        // Naming every engine, fetched or not, is what merges the cached ones in.
        stream.write(AggregateRequest.create({ start: { query, engines: plan.engines, wait: { seconds: wait } } }));
        const sends = plan.enginesToFetch.map(async (engine) => {
          const outcome = await this.fetch(engine, query, over.signal);
          if (!over.signal.aborted) stream.write(AggregateRequest.create({ batch: { engine, ...outcome } }));
        });
        void Promise.all(sends).then(() => stream.end());
        return stream;
      });
    } finally {
      over.abort();
    }
  }

  /** A failure is an `error`, never an empty list, which would be cached as a real answer. */
  private async fetch(engine: string, query: string, over: AbortSignal): Promise<Pick<Batch, "raw" | "error">> {
    const timeout = AbortSignal.timeout(Math.ceil(this.fetchSeconds * 1000));
    try {
      const request = this.engines.get(engine)?.(query);
      if (!request) return { error: "no such engine here" };
      // Following a redirect would hand the key to another host.
      const response = await fetch(request, { signal: AbortSignal.any([over, timeout]), redirect: "manual" });
      const raw = await response.text();
      if (!response.ok) return { error: `HTTP ${response.status}: ${raw.slice(0, 200)}` };
      return Buffer.byteLength(raw) > MAX_REPLY_BYTES ? { error: "the reply is too large" } : { raw };
    } catch (error) {
      if (timeout.aborted) return { error: `timed out after ${this.fetchSeconds} s` };
      // The message is left out because it can quote a header, and so the key.
      const { name, cause } = error as Error & { cause?: { code?: string } };
      return { error: `request failed: ${cause?.code ?? name}` };
    }
  }
}

/** The one reply of a call, which `signal` cancels. */
function reply<T>(
  signal: AbortSignal | undefined,
  open: (done: (error: ServiceError | null, value: T) => void) => ClientUnaryCall,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = () => {
      call.cancel();
    };
    const call = open((error, value) => {
      signal?.removeEventListener("abort", cancel);
      if (error) reject(error);
      else resolve(value);
    });
    if (signal?.aborted) cancel();
    else signal?.addEventListener("abort", cancel);
  });
}
