//! What is harmless stays as it was.

use crate::{clean, letters, sanitizer, streamed};

const ANSWER: &str = "# Plan\n\nUse **two** steps, if a < b & c:\n\n1. Run `curl https://other.test/x`.\n2. Read \
[the guide](https://docs.acme.test/guide \"Guide\") or https://docs.acme.test/faq.\n\n\
![logo](https://eu.cdn.acme.test/logo.png)\n\n| key | value |\n|---|---|\n| `a` | 1.5 |\n\n\
<pre>as typed</pre>\n\n```html\n<img src=\"https://other.test/a.png\">\n```\n\n\
```mermaid\nflowchart LR\n  A[Start] --> B[End]\n```\n\n\
<details><summary>More</summary>Press <kbd>Esc</kbd>.</details>\n\n> 完了しました。次へ。\n";

#[test]
fn an_ordinary_answer_is_unchanged_whole_or_streamed() {
    let whole = sanitizer().markdown(ANSWER);
    assert_eq!((&*whole.text, &*whole.removed), (ANSWER, &[][..]));
    assert_eq!(clean(&ANSWER.replace('\n', "\r\n")), ANSWER.replace('\n', "\r\n"));
    let shown = streamed(letters(ANSWER));
    assert_eq!(shown.last().unwrap(), ANSWER);
    assert!(shown.iter().any(|text| text.ends_with("Use **two** ")), "words wait for no line end");
}

#[test]
fn an_entry_covers_its_host_port_and_path_and_no_more() {
    let is_kept = |address: &&str| clean(&format!("![a]({address})")).starts_with("![a](");
    let kept = [
        "https://DOCS.acme.test./a",
        "//docs.acme.test/a",
        "https://a.b.cdn.acme.test/",
        "https://shared.test/acme/a",
        "/a.png",
        "#top",
    ];
    let lost = [
        "https://docs.acme.test:8443/a",
        "https://me@docs.acme.test/a",
        "https://cdn.acme.test/a",
        "https://xcdn.acme.test/a",
        "https://shared.test/acme2/a",
        "https://shared.test/acme/..%2fother",
        "ftp://docs.acme.test/a",
        "data:image/svg+xml,a",
        "javascript:alert(1)",
    ];
    assert_eq!([&kept[..], &lost].concat().into_iter().filter(is_kept).collect::<Vec<_>>(), kept);
}

#[test]
fn the_words_of_a_removed_link_stay_and_names_stay_legible() {
    assert_eq!(
        clean("[Docs *here*](https://evil.test) ![chart](//evil.test/c) ana@acme.com README.md"),
        "Docs *here* (image removed: chart) `ana@acme.com` README\\.md"
    );
}
