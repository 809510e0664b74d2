// The merge without the service. Its modules are private to the crate, so a benchmark includes
// this file at its root, and compiles them again.

#[allow(dead_code, unused_imports, reason = "a benchmark uses only a part")]
#[path = "../../src/link/mod.rs"]
mod link;
#[allow(dead_code, unused_imports, reason = "a benchmark uses only a part")]
#[path = "../../src/merge/mod.rs"]
mod merge;
#[allow(dead_code, unused_imports, reason = "a benchmark uses only a part")]
#[path = "../../src/types/mod.rs"]
mod types;

/// All that the service does to lists, from cleaning their links to the finished answer.
fn merged(lists: Vec<(&str, Vec<types::SearchResult>)>, options: merge::GivenOptions) -> merge::Answer {
    static RULES: std::sync::LazyLock<link::Rules> = std::sync::LazyLock::new(|| link::Rules::new(&Default::default()).unwrap());
    let (limits, mut pool) = (types::Limits::default(), merge::Pool::default());
    for (engine, results) in lists {
        pool.insert(types::Engine::parse(engine, "engine").unwrap(), merge::List::prepare(results, &RULES, &limits).into());
    }
    merge::merge(&pool, &merge::Options::new(options, Vec::new(), &RULES, &limits).unwrap(), &RULES, limits.reply_bytes)
}
