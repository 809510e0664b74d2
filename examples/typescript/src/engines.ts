// The HTTP request of each search engine.

/** Makes the request for a query. */
export type Engine = (query: string) => Request;

type Fields = Record<string, string>;

const RESULTS = 10;

function get(url: string, headers: Fields, params: Fields): Request {
  return new Request(`${url}?${new URLSearchParams(params).toString()}`, { headers });
}

function post(url: string, headers: Fields, body: object): Request {
  return new Request(url, {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}

export function exa(base: string, key: string): Engine {
  const headers = { "x-api-key": key };
  // Without `contents`, Exa's results have no text.
  return (query) => post(`${base}/search`, headers, { query, numResults: RESULTS, contents: { highlights: true } });
}

export function brave(base: string, key: string): Engine {
  const headers = { "X-Subscription-Token": key, Accept: "application/json" };
  return (q) => get(`${base}/res/v1/web/search`, headers, { q, count: String(RESULTS) });
}

export function bocha(base: string, key: string): Engine {
  const headers = { Authorization: `Bearer ${key}` };
  return (query) => post(`${base}/v1/web-search`, headers, { query, count: RESULTS, summary: true });
}

export function metaso(base: string, key: string): Engine {
  const headers = { Authorization: `Bearer ${key}`, Accept: "application/json" };
  return (q) => post(`${base}/api/v1/search`, headers, { q, scope: "webpage", size: RESULTS, includeSummary: true });
}

export function github(base: string, key: string): Engine {
  const headers = {
    Authorization: `Bearer ${key}`,
    Accept: "application/vnd.github+json",
    "X-GitHub-Api-Version": "2022-11-28",
    "User-Agent": "search-aggregator-example",
  };
  return (q) => get(`${base}/search/repositories`, headers, { q, per_page: String(RESULTS) });
}

const VENDORS = [
  ["Exa", exa, "https://api.exa.ai"],
  ["Brave", brave, "https://api.search.brave.com"],
  ["Bocha", bocha, "https://api.bochaai.com"],
  ["Metaso", metaso, "https://metaso.cn"],
  ["GitHub", github, "https://api.github.com"],
] as const;

/** The engines that have a NAME_API_KEY, each at NAME_BASE_URL if that is set. */
export function enginesFromEnv(): Map<string, Engine> {
  const engines = new Map<string, Engine>();
  for (const [name, make, defaultBase] of VENDORS) {
    const key = process.env[`${name.toUpperCase()}_API_KEY`];
    const base = process.env[`${name.toUpperCase()}_BASE_URL`] || defaultBase;
    if (key) engines.set(name, make(base.replace(/\/+$/, ""), key));
  }
  return engines;
}
