// Merges the results of your own fetchers, and needs no key.

import { Client, type Fetcher } from "search-aggregator-client";

// A real fetcher would be `(query, signal) => fetch(url, { signal })`, or a call to the engine's SDK.
const fetchers: Record<string, Fetcher> = {
  Wiki: () => [{ url: "https://tokio.rs/?utm_source=wiki", title: "Tokio", snippet: "Tokio is an async runtime." }],
  Notes: () => [
    { url: "https://tokio.rs/", title: "Tokio" },
    { url: "https://docs.rs/smol", title: "smol", snippet: "The smol runtime is small and fast." },
  ],
};

const client = new Client();
try {
  const answer = await client.fetchAndMerge("tokio vs smol", fetchers, { options: { maxTokens: 1000 } });
  console.log(answer.text);
} finally {
  await client.close();
}
