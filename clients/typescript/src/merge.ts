// Drives one `fetchAndMerge`: routes, claims, streams each reply, falls back, and caches what comes late.
//
// It uses AggregateLive, because only the server knows that a raw reply reports a failure, or that another
// caller's fetch has failed, and each answer so far says so while there is still time to fall back.

import { PassThrough } from "node:stream";

import type { Connection } from "./connection.js";
import { SearchAggregatorError } from "./errors.js";
import { build, type CallOptions, type MergeOptions } from "./fields.js";
import {
  AggregateLiveResponse,
  AggregateResponse,
  type Batch,
  DetectModeRequest,
  DetectModeResponse,
  EngineState,
  EngineStatus,
  Start,
} from "./messages.js";
import { failure, fetchBatch, type Fetcher } from "./replies.js";

const DEFAULT_WAIT_SECONDS = 8;
// The deadline outlasts the wait by this much, so that a slow engine costs only its own results.
const MARGIN_SECONDS = 5;

type States = Map<string, EngineState>;

/** The server ignores case in engines' names, so the keys of the maps and sets here are lower case. */
export class Merge {
  private readonly fetchers: Map<string, { name: string; fetcher: Fetcher }>;
  private readonly waitUntil: number;
  private readonly deadline: number;
  private readonly engines: string[] = [];
  private fallbacks: string[] = [];
  private readonly resting = new Set<string>();
  private readonly replaced = new Set<string>();
  private readonly fetches = new Map<string, Promise<Batch>>();
  private readonly replies = new Map<string, Batch>();
  private readonly confirmed = new Set<string>();
  private readonly stopFetchers = new AbortController();
  private outbox?: PassThrough;

  constructor(
    private readonly connection: Connection,
    private readonly query: string,
    fetchers: Record<string, Fetcher>,
    private readonly options: MergeOptions,
  ) {
    this.fetchers = new Map(Object.entries(fetchers).map(([name, fetcher]) => [keyOf(name), { name, fetcher }]));
    // The server takes an empty list of available engines to mean all of them.
    if (this.fetchers.size === 0) throw new TypeError("give at least one fetcher");
    const unknown = options.engines?.filter((name) => !this.fetchers.has(keyOf(name)));
    if (unknown?.length) throw new TypeError(`no fetcher for ${unknown.join(", ")}`);
    const wait = options.wait || DEFAULT_WAIT_SECONDS;
    this.waitUntil = now() + wait;
    this.deadline = now() + (options.timeout ?? wait + MARGIN_SECONDS);
  }

  async run(): Promise<AggregateResponse> {
    const chosen = this.options.engines ?? [];
    for (const name of chosen) await this.route([name], false);
    if (chosen.length === 0) {
      const names = [...this.fetchers.values()].map(({ name }) => name);
      this.fallbacks = (await this.route(names, true)).fallbackEngines;
    }
    let last;
    while (!last) last = await this.stream();

    const answer = AggregateResponse.create(last);
    // Without this, an answer that is empty because its engines rest would not say why.
    if (chosen.length > 0 || answer.engines.length === 0) {
      for (const { engine } of answer.engines) this.resting.delete(engine);
      for (const engine of [...this.resting].sort()) {
        answer.engines.push(EngineStatus.create({ engine, state: EngineState.MISSING, error: "resting" }));
      }
    }
    return answer;
  }

  /** Sends each late reply or failure in a call of its own, which also ends the claim on its engine. */
  async cacheLate(grace: number): Promise<void> {
    const { noCache, signal } = this.options;
    if (noCache || signal?.aborted) this.stopFetchers.abort(new Error("cancelled"));
    if (noCache) return;
    const timer = setTimeout(() => {
      this.stopFetchers.abort(new Error("timed out"));
    }, grace * 1000);
    const late = [...this.fetches].filter(([key]) => !this.confirmed.has(key));
    // Nobody is left to tell of a failure here, and it costs only a cache entry.
    await Promise.allSettled(late.map(async ([, fetch]) => this.sendAlone(await fetch)));
    clearTimeout(timer);
  }

  /** Adds the engines that the server picks from these, and starts the fetchers that fall to this caller. */
  private async route(availableEngines: string[], adaptive: boolean): Promise<DetectModeResponse> {
    const { noCache } = this.options;
    const fields = { ...this.options, query: this.query, availableEngines, adaptive, claim: !noCache };
    const request = build(DetectModeRequest, fields);
    const plan = await this.connection.unary("DetectMode", DetectModeRequest, DetectModeResponse, request, this.call());
    for (const engine of plan.restingEngines) this.resting.add(engine);
    this.engines.push(...plan.engines);
    for (const engine of noCache ? plan.engines : plan.enginesToFetch) this.fetch(keyOf(engine));
    return plan;
  }

  private fetch(key: string): void {
    const entry = this.fetchers.get(key);
    if (!entry || this.fetches.has(key)) return;
    const { signal } = this.stopFetchers;
    // A fetcher may ignore its signal, so it is not left to end the wait itself.
    const stopped = new Promise<Batch>((resolve) => {
      signal.addEventListener("abort", () => {
        resolve(failure(entry.name, (signal.reason as Error).message));
      });
    });
    const fetch = Promise.race([stopped, fetchBatch(entry.name, entry.fetcher, this.query, signal)]);
    this.fetches.set(key, fetch);
    void fetch.then((batch) => {
      this.replies.set(key, batch);
      if (this.outbox?.writable) this.outbox.write(batch);
    });
  }

  /** Gives the last answer, or nothing if the stream must be opened again to name one more engine. */
  private async stream(): Promise<AggregateLiveResponse | undefined> {
    const outbox = (this.outbox = new PassThrough({ objectMode: true }));
    for (const batch of this.replies.values()) outbox.write(batch);
    try {
      // With no engines the server has nothing to report, so the empty answer stands in for its first.
      await this.fallBack(new Map(), AggregateLiveResponse.create());
      if (!this.hasMoreToSend(new Map())) outbox.end();
      // A wait of zero would mean none at all.
      const wait = Math.max(0.001, this.waitUntil - now());
      const start = build(Start, { ...this.options, query: this.query, engines: this.engines, wait });
      let last;
      for await (const answer of this.connection.aggregateLive(start, outbox, this.call())) {
        const states = this.readStates(answer);
        if (answer.last) last = answer;
        else if (outbox.writable && (await this.fallBack(states, answer))) return undefined;
        else if (!this.hasMoreToSend(states)) outbox.end();
      }
      if (!last) throw new SearchAggregatorError("UNAVAILABLE", "the stream ended before its last answer");
      return last;
    } finally {
      outbox.end();
    }
  }

  /** Gives the state of each engine that has answered, and notes which replies have reached the server. */
  private readStates(answer: AggregateLiveResponse): States {
    const states: States = new Map();
    for (const { engine, state, error } of answer.engines) {
      const key = keyOf(engine);
      // A failure that comes while this caller is still fetching the engine is someone else's.
      const isFetching = this.fetches.has(key) && !this.replies.has(key);
      if (state === EngineState.MISSING || (error && isFetching)) continue;
      states.set(key, state);
      if (state === EngineState.RECEIVED || error) this.confirmed.add(key);
    }
    return states;
  }

  /** Adds an engine for each that failed, or for an empty answer. Returns whether the stream must name it. */
  private async fallBack(states: States, answer: AggregateLiveResponse): Promise<boolean> {
    while (this.fallbacks.length > 0 && now() < Math.min(this.waitUntil, this.deadline)) {
      const [failed] = [...states].find(([key, state]) => state === EngineState.FAILED && !this.replaced.has(key)) ?? [];
      if (!failed && (answer.stats?.totalOriginal || this.awaited(states).length > 0)) break;
      let plan;
      try {
        plan = await this.route(this.fallbacks.splice(0, 1), false);
      } catch (error) {
        // The lists that are already in are still worth an answer.
        if (error instanceof SearchAggregatorError) continue;
        throw error;
      }
      if (failed && plan.engines.length > 0) this.replaced.add(failed);
      // A list that is cached or in flight reaches only a stream whose start names it.
      if (plan.engines.some((engine) => !this.fetches.has(keyOf(engine)))) return true;
    }
    return false;
  }

  private awaited(states: States): string[] {
    return this.engines.map(keyOf).filter((key) => !states.has(key));
  }

  /** Another caller's engine counts while its failure could still call for a fallback. */
  private hasMoreToSend(states: States): boolean {
    return this.awaited(states).some((key) => this.fallbacks.length > 0 || this.fetches.has(key));
  }

  private async sendAlone(batch: Batch): Promise<void> {
    // The task is left out, since nobody reads this answer and its pages must not count as given.
    const { cacheScope, freshness, ttl, metadata } = this.options;
    const start = build(Start, { query: this.query, cacheScope, freshness, ttl, options: { maxResults: 1 } });
    await this.connection.aggregate(start, [batch], { metadata, timeout: MARGIN_SECONDS });
  }

  private call(): CallOptions {
    return { metadata: this.options.metadata, signal: this.options.signal, timeout: this.deadline - now() };
  }
}

function keyOf(engine: string): string {
  return engine.trim().toLowerCase();
}

function now(): number {
  return performance.now() / 1000;
}
