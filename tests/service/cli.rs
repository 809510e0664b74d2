//! The `aggregate` and `detect` commands, and the configuration file.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::*;

const REQUEST: &str =
    r#"{"query": "茶", "engine_results": {"Exa": [{"url": "a.org", "title": "茶 {["}, {"url": "b.org"}]}}"#;

/// The ways in which people save one text.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let utf16 = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let unindented = text.lines().map(|line| format!("{}\n", line.trim_start())).collect();
    let texts = [
        format!("\u{FEFF}{text}"),
        text.replace('\n', "\r\n"),
        format!("\n\n{}\n \n", text.replace('\n', "\n\n")),
        text.replace("  ", "\t"),
        unindented,
    ];
    texts.map(String::into_bytes).into_iter().chain([utf16]).collect()
}

#[tokio::test]
async fn requests_read_the_same_however_they_are_saved() {
    let lines = format!("{REQUEST}\n{REQUEST}");
    let expected = run(&["aggregate", "--json"], &lines).await;
    assert_eq!((expected.code, expected.json().len()), (0, 2));
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<Value>(REQUEST).unwrap()).unwrap();
    for form in [lines, format!("{pretty}\n{pretty}")].iter().flat_map(|text| saved_forms(text)) {
        assert_eq!(run(&["aggregate", "--json"], &form).await, expected, "{}", String::from_utf8_lossy(&form));
    }
}

#[tokio::test]
async fn a_bad_request_is_reported_with_its_line_and_costs_no_other() {
    let cut_everywhere = (1..REQUEST.len()).map(|end| REQUEST.as_bytes()[..end].to_vec());
    let wrong = ["hello", "[1]", r#"{"query": "q", "max_per_domian": 1}"#, r#"{"query": ""}"#, r#"{"query": "q"}}"#]
        .map(Vec::from);
    let bad: Vec<_> = cut_everywhere.chain(wrong).collect();
    let input: Vec<u8> = bad.iter().flat_map(|line| [line, &b"\n"[..], REQUEST.as_bytes(), b"\n"].concat()).collect();
    let output = run(&["aggregate", "--json"], input).await;
    assert_eq!(
        (output.code, output.json().len(), output.stderr.lines().count()),
        (2, bad.len(), bad.len()),
        "{}",
        output.stderr
    );
    for (complaint, at) in output.stderr.lines().zip(0..) {
        assert!(complaint.starts_with(&format!("error: standard input, line {}: ", 2 * at + 1)), "{complaint}");
    }
    assert!(output.stderr.contains("max_per_domian: no such field"));
}

#[tokio::test]
async fn a_fault_inside_a_document_is_reported_once_at_its_own_line() {
    let output =
        run(&["aggregate"], "{\n  \"query\": \"q\",\n  \"engine_results\": {\"Exa\": []}}}\n  \"explain\": true\n}\n")
            .await;
    assert_eq!(
        (output.code, &*output.stderr),
        (2, "error: standard input, line 3: not valid JSON at column 33: expected value\n")
    );
}

#[tokio::test]
async fn the_table_is_aligned_and_shows_control_characters_as_text() {
    let results = json!([{ "url": "a.org", "title": "异步运行时" }, { "url": "b.org", "title": "a\u{1b}[2J\u{9b}\u{202e}" }, { "url": "c.org", "title": "长".repeat(99) }]);
    let request = json!({ "query": "q\n", "engine_results": { "Exa": results } }).to_string();
    let table = run(&["aggregate"], &request).await.stdout;
    let columns: Vec<_> = table.lines().filter_map(|line| Some(line.split_once("https://")?.0.width())).collect();
    assert_eq!(columns, [columns[0]; 3], "{table}");
    for shown in [table, run(&["aggregate", "--json"], &request).await.stdout] {
        assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && shown.contains("[2J"), "{shown}");
    }
}

#[tokio::test]
async fn saved_replies_are_merged_and_no_delivery_is_exit_1() {
    let folder = tempfile::tempdir().unwrap();
    let good = format!(
        "Tavily={}",
        write_file(&folder, "a", "\u{FEFF}{\"results\": [{\"url\": \"a.org\"}, {\"url\": \"b.org\"}]}")
    );
    let bad = format!("Exa={}", write_file(&folder, "b", "<html><title>502 Bad Gateway</title>"));
    let both =
        run(&["aggregate", "--json", "--query", "q", "--engine", &good, "--engine", &bad, "-o", "max_results=1"], "")
            .await;
    assert_eq!((both.code, &both.json()[0]["stats"]["overBudget"]), (0, &json!(1)));
    let none = run(&["aggregate", "--query", "q", "--engine", &bad], "").await;
    assert!(none.code == 1 && none.stdout.contains("502 Bad Gateway"), "{none:?}");
}

#[tokio::test]
async fn detect_reads_an_argument_or_lines() {
    assert!(run(&["detect", "tea", "vs", "coffee"], "").await.stdout.contains("Mode-T (Comparison)  Exa, GitHub"));
    let replies = run(&["detect", "--json"], "\u{FEFF}茶叶市场\r\n\r\nelection news").await.json();
    assert_eq!(
        replies.iter().map(|reply| format!("{} {}", reply["mode"], reply["ttl"])).collect::<Vec<_>>(),
        ["\"Mode-R\" 600", "\"quick\" 180"]
    );
}

const CONFIG: &str = r#"
[modes.legal]
  engines = ["Westlaw"]
  keywords = ["判例", "case law"]
[modes.quick]
  engines = ["Tavily"]
[freshness.docs]
  ttl_seconds = 90
[links]
  disable = ["click-id"]
[[links.site]]
  name = "wiki"
  hosts = ["wiki.example"]
  path = '^/pages/(?<id>\d+)'
  page = "wiki:{id}"
"#;

#[tokio::test]
async fn the_configuration_adds_modes_and_rules_however_it_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let urls = ["wiki.example/pages/1/a", "wiki.example/pages/1/b", "a.org/?fbclid=1"].map(|url| json!({ "url": url }));
    for form in saved_forms(CONFIG) {
        let config = write_file(&folder, "c.toml", form);
        let modes = run(&["detect", "--json", "--config", &config], "對比判例\ntea").await.json();
        assert_eq!(
            json!([modes[0]["engines"], modes[1]["engines"], modes[1]["ttl"]]),
            json!([["Westlaw"], ["Tavily"], 90])
        );
        let request = json!({ "query": "q", "engine_results": { "Exa": urls } }).to_string();
        let results = &run(&["--config", &config, "aggregate", "--json"], request).await.json()[0]["results"];
        assert_eq!([&results[0]["sources"][1]["rule"], &results[1]["url"]], ["wiki", "https://a.org/?fbclid=1"]);
    }
}

#[tokio::test]
async fn a_bad_setting_stops_start_up_with_its_line_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    for (sound, broken, line, cause) in [
        (r"\d+)", r"\d+", 14, "unclosed group"),
        ("{id}", "{number}", 11, "not a named group"),
        ("wiki.example", "wiki example", 13, "expected a host"),
        ("ttl_seconds = 90", "ttl_seconds = 0", 8, "above 0"),
        ("keywords", "keywrods", 4, "unknown field"),
        ("click-id", "clickid", 10, "no built-in rule"),
    ] {
        let output =
            run(&["detect", "q", "--config", &write_file(&folder, "c.toml", CONFIG.replace(sound, broken))], "").await;
        assert!(
            output.code == 2 && output.stderr.contains(&format!("line {line},")) && output.stderr.contains(cause),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn the_example_configuration_loads() {
    let output = run(
        &["detect", "--json", "判例", "--config", concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/config.example.toml")],
        "",
    )
    .await;
    assert_eq!(output.json()[0]["mode"], "legal");
}
