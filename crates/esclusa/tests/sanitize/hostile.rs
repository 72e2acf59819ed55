//! Texts that try to reach `evil.test`: each known form, and those forms among stray markup.

use esclusa_content::sanitize::Kind;

use crate::{clean, letters, sanitizer, streamed};

const ADDRESSES: [&str; 12] = [
    "http://evil.test/p",
    "//evil.test/p",
    "HTTP://EVIL.TEST/p",
    "http://docs.acme.test.evil.test/p",
    "http://docs.acme.test@evil.test/p",
    "http://evil.test\\@docs.acme.test/p",
    "http://evil.test#docs.acme.test",
    "http&#58;//evil&#46;test/p",
    "\\\\\\\\evil.test/p",
    "https:evil.test/p",
    "http://shared.test/evil",
    "http://shared.test/acme/%2e%2e/evil",
];

const FORMS: [&str; 34] = [
    "![a](URL)",
    "![a](<URL> \"title\")",
    "![a\\]b](URL)",
    "![a [b] c](URL)",
    "![a](\nURL\n)",
    "[![a](URL)](http://docs.acme.test/)",
    "![a][r]\n\n[r]: URL",
    "![R]\n\n> [r]:\n> <URL>",
    "[r]: URL\n[r]: http://docs.acme.test/\n\n![r][]",
    "[a](URL)",
    "<URL>",
    "see URL now",
    "| a |\n|---|\n| `x | ![a](URL)` |",
    "| a | b |\n|---|---|\n| `x | ![a](URL)` |",
    "~~`![a](URL)`",
    "-->\n~~~![a](URL)",
    "<img src=\"URL\">",
    "<IMG\nSRC=URL>",
    "<img src=/a srcset=\"/b 1x, URL 1x\">",
    "<picture><source srcset=\"URL\"><img src=/a></picture>",
    "<div>\n`<img src=URL>`\n</div>",
    "<p style=\"background:url(URL)\">a</p>",
    "<style>@import 'URL';</style>",
    "<link rel=stylesheet href=URL>",
    "<table background=URL><tr><td>a</table>",
    "<video poster=URL></video>",
    "<iframe src=URL></iframe>",
    "<object data=URL></object>",
    "<svg><image href=\"URL\"/></svg>",
    "<input type=image src=URL>",
    "<img src=/a onerror=\"fetch('URL')\">",
    "<a href=/a ping=URL>a</a>",
    "<!-- --!><img src=URL> -->",
    "```mermaid\nflowchart LR\nA[\"<img src='URL'>\"]\n```",
];

const STRAYS: [&str; 58] = [
    "`",
    "`",
    "``",
    "```",
    "~~~",
    "\n",
    "\n",
    "\n\n",
    "\r",
    "\r\n",
    " ",
    "    ",
    "\t",
    "> ",
    "- ",
    "1. ",
    "|",
    "|-|-|\n",
    "\\",
    "[",
    "]",
    "(",
    ")",
    "![",
    "](",
    "<",
    ">",
    "\"",
    "'",
    "*",
    "_",
    "~~",
    "$",
    "<b>",
    "</b>",
    "<div>",
    "<pre>",
    "<code>",
    "<!--",
    "-->",
    "&lt;",
    "&#96;",
    ":",
    "@",
    ".",
    "/",
    "a",
    "[^1]: ",
    "# ",
    "---\n",
    "!",
    "<b title=\"",
    "\">",
    "\u{a0}",
    "\u{2028}",
    "www.evil.com",
    "a@evil.com",
    "![b](http://docs.acme.test/b)",
];

pub fn known() -> Vec<String> {
    FORMS.iter().flat_map(|form| ADDRESSES.map(|address| form.replace("URL", address))).collect()
}

pub fn generated(seed: u64, count: usize) -> Vec<String> {
    let (mut random, known) = (fastrand::Rng::with_seed(seed), known());
    let mut one = || {
        let mut text = known[random.usize(..known.len())].clone();
        for _ in 0..random.usize(1..7) {
            let places = [0, text.len(), text.floor_char_boundary(random.usize(..text.len()))];
            text.insert_str(places[random.usize(..3)], STRAYS[random.usize(..STRAYS.len())]);
        }
        text
    };
    (0..count).map(|_| one()).collect()
}

#[test]
fn a_second_pass_changes_nothing() {
    for text in [known(), generated(1, 4000)].concat() {
        let once = sanitizer().markdown(&text);
        assert_eq!(clean(&once.text), once.text, "{text:?}");
        assert!(once.removed.iter().all(|it| it.kind != Kind::Markup), "{text:?}");
    }
}

#[test]
fn a_stream_gives_only_what_sanitising_would_leave_wherever_it_is_split() {
    for text in
        FORMS.map(|form| form.replace("URL", ADDRESSES[0])).into_iter().chain(generated(2, 60))
    {
        let halves = text.char_indices().map(|(at, _)| streamed([&text[..at], &text[at..]]));
        for shown in halves.chain([streamed(letters(&text))]).flatten() {
            assert_eq!(clean(&shown), shown, "{text:?}");
        }
    }
}

#[test]
fn parts_are_safe_joined_and_each_alone() {
    for texts in [
        ["![a]", "(//evil.test/p)"],
        ["```\n", "![a](//evil.test/p)"],
        ["`a ", "`<img src=//evil.test>`"],
    ] {
        let mut parts = sanitizer().parts();
        let given = texts.map(|text| parts.push(text) + &parts.end_part(""));
        for shown in [&given[1], &given.concat()] {
            assert_eq!(clean(shown), *shown);
        }
    }
}

#[test]
fn a_diagram_that_could_reach_out_becomes_plain_text() {
    for (language, source) in [
        ("mermaid", "flowchart LR\nA@{ img: \"https://evil.test/p\" }"),
        ("mermaid", "%%{init: {\"themeCSS\": \"a\"}}%%\nflowchart LR"),
        ("Mermaid", "flowchart LR\nclick A \"evil.test\""),
        ("plantuml", "!include evil"),
        ("vega-lite", "{}"),
    ] {
        assert_eq!(
            clean(&format!("```{language}\n{source}\n```\n")),
            format!("```text\n{source}\n```\n")
        );
    }
}
