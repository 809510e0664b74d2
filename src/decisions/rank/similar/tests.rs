use crate::{
    api::{Options, SimilarityMode},
    decisions::tests::*,
    ground::SearchResult,
};

fn are_merged(a: SearchResult, b: SearchResult, similarity_mode: SimilarityMode) -> bool {
    answer(vec![("Exa", vec![a]), ("Brave", vec![b])], Options { similarity_mode, ..Options::default() }).results.len()
        == 1
}

#[test]
fn alike_slugs_merge_unless_something_tells_them_apart() {
    let merges = |a: &str, b: &str, mode| {
        are_merged(result(&format!("a.org{a}"), "", ""), result(&format!("a.org{b}"), "", ""), mode)
    };
    for (a, b) in [("/rust-async-guide", "/rust-async-guides"), ("/rust-async-guide", "/Rust_Async_Guide")] {
        assert!(merges(a, b, SimilarityMode::Guarded) && !merges(a, b, SimilarityMode::Off), "{b}");
    }
    for (a, b) in [
        ("/rust-async-part-1", "/rust-async-part-2"),
        ("/how-to-install-rust", "/how-to-uninstall-rust"),
        ("/v1/rust-async-guide", "/v2/rust-async-guide"),
        ("/rust-async-guide?page=1", "/rust-async-guide?page=2"),
        ("/excel-countif-function", "/excel-countifs-function"),
        ("/cosmo-ink-coupons", "/cosmos-ink-coupons"),
        ("/api/invoice", "/api/invoices"),
        ("/get-user-profile", "/get-user-profiles"),
        ("/一文读懂深度学习上篇", "/一文读懂深度学习下篇"),
    ] {
        assert!(!merges(a, b, SimilarityMode::Guarded) && merges(a, b, SimilarityMode::Slug), "{b}");
    }
    let titled =
        [("a.org/best-hiking-boot", "Boot of the year"), ("a.org/best-hiking-boots", "Shop all walking footwear")];
    let [a, b] = titled.map(|(url, title)| result(url, title, ""));
    assert!(!are_merged(a, b, SimilarityMode::Guarded));
}

#[test]
fn a_repost_needs_both_the_title_and_the_text() {
    let is_repost = |first: (&str, &str), url, title: &str, text: &str| {
        are_merged(result("a.org/tram", first.0, first.1), result(url, title, text), SimilarityMode::Guarded)
    };
    let (english, chinese) = ((HEADLINE, STORY), (CHINESE_HEADLINE, CHINESE_STORY));
    assert!(is_repost(english, "b.org/1", &format!("{HEADLINE} | B News"), &format!("By staff. {STORY}")));
    assert!(is_repost(
        chinese,
        "b.cn/1",
        &format!("{CHINESE_HEADLINE}_某某网"),
        &CHINESE_STORY.replace("港口", "<em>港口</em>")
    ));
    assert!(!is_repost(english, "b.org/1", HEADLINE, OTHER_STORY));
    assert!(!is_repost(english, "b.org/1", HEADLINE, ""));
    assert!(!is_repost(english, "b.org/1", "Ten things that happened in the city this week", STORY));
    assert!(!is_repost(english, "reddit.com/r/city/comments/abc123/tram", HEADLINE, STORY));
    assert!(!is_repost(english, "a.org/archive/other", HEADLINE, STORY));
    assert!(!is_repost(english, "b.org", HEADLINE, STORY));
    assert!(!is_repost(english, "bbs.b.org/1", HEADLINE, STORY));
    let ending = |own| format!("{STORY}. {own}");
    assert!(!is_repost(
        (HEADLINE, &ending("Work begins in May next year")),
        "b.org/1",
        HEADLINE,
        &ending("Here is why I think it is wrong")
    ));
    let on_site = |page| format!("{page} | The Place to Learn All About Trams");
    assert!(!is_repost((&on_site("Plans"), STORY), "b.org/1", &on_site("Our Story"), STORY));
    let priced = |price| format!("Gold closed in London on this day at {price} dollars an ounce. {STORY}");
    assert!(!is_repost((HEADLINE, &priced(2010)), "b.org/1", HEADLINE, &priced(2450)));
}
