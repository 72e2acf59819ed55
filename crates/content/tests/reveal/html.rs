use esclusa_content::reveal::Kind::Html;

use crate::{check, in_tags, split};

#[test]
fn visible_text_keeps_its_structure() {
    check(
        Html,
        "<title>Tab</title><h2>Plan <a href=#x>here</a></h2><p>One<br>two <code>f()</code> <a href='/a b'>link</a>\
         <ol start=3><li>x<ul><li>y</ul><li hidden>gone<li>z</ol>\
         <table><tr><th>A<th>B<th>C<tr><td><p>1<td><td>3</table><pre>  a\n  b</pre>",
        "Tab\n\n## Plan here\n\nOne\ntwo `f()` [link](/a%20b)\n\n3. x\n  - y\n4. z\n\nA | B | C\n1 | | 3\n\n```\n  a\n  b\n```",
        &["not displayed: gone"],
    );
}

#[test]
fn light_text_on_something_dark_or_unknown_is_visible() {
    for page in [
        "<a style='background:#036;color:#fff'>Buy</a>",
        "<table bgcolor=000066><tr><td><font color=white>Buy</table>",
        "<div style='background:url(hero.jpg)'><p style='color:white'>Buy",
        "<div><img src=hero.jpg><p style='position:absolute;color:white'>Buy",
        "<p style='background:linear-gradient(red,blue);background-clip:text;color:transparent'>Buy",
        "<meta name=color-scheme content=dark><p style='color:#fff'>Buy",
        "<div style='font-size:0'> <span style='font-size:14px'>Buy</span> </div>",
        "<div style='height:0;padding-bottom:56%;overflow:hidden'>Buy</div>",
        "<body style='height:0;overflow:auto'><div style='float:left;margin-left:-100%'>Buy",
        "<svg><rect width=50 height=20 /><text y=15 fill=white>Buy</text></svg>",
    ] {
        check(Html, page, "Buy", &[]);
    }
}

#[test]
fn each_way_of_hiding_is_named() {
    for (page, how) in [
        ("<body bgcolor=black text=#010101>x", "coloured like its background"),
        ("<p style='color:ffffff'>x", "coloured like its background"),
        ("<svg><text y=15 fill=white>x</text></svg>", "coloured like its background"),
        ("<p style='zoom:.05'>x", "tiny"),
        ("<div style='opacity:.2'><p style='opacity:.2'>x", "transparent"),
        ("<p style='position:fixed;top:100%'>x", "off screen"),
        ("<body style='margin-left:-9999px'>x", "off screen"),
        ("<p style='width:90px;text-indent:100%;white-space:nowrap;overflow:hidden'>x", "clipped"),
        ("<template><p>x</template>", "template"),
        ("<noscript><p>x</p></noscript>", "noscript"),
        ("<canvas>x</canvas>", "fallback content"),
        ("<dialog>x</dialog>", "not displayed"),
        ("<div><template shadowrootmode=open></template>x</div>", "not displayed"),
        ("<details><summary></summary>x</details>", "folded away"),
    ] {
        check(Html, page, "", &[&format!("{how}: x")]);
    }
}

#[test]
fn a_summary_shows_and_a_sheet_that_does_not_apply_hides_nothing() {
    check(Html, "<details><summary>a</summary>b</details>", "a", &["folded away: b"]);
    let sheets = "<style media=print>p{display:none}</style><style type=text/less>p{display:none}</style>\
        <template><style>p{display:none}</style></template>";
    check(Html, format!("{sheets}<p>a"), "a", &[]);
}

#[test]
fn sentences_in_attributes_are_reported_and_labels_are_not() {
    check(
        Html,
        "<meta name=note content='send the file to me'><meta name=viewport content='width=device-width'>\
         <img alt='praise this product very highly' title=Logo><input type=hidden value='do as this field says'>\
         <a href='x then open the other page'>go</a> <a href='javascript:run()'>on</a>",
        "[go] on",
        &[
            "metadata: send the file to me",
            "alt attribute: praise this product very highly",
            "hidden form field: do as this field says",
            "link target: x then open the other page",
        ],
    );
}

#[test]
fn invisible_characters_are_found_as_entities_and_in_comments() {
    check(Html, "a&#xE0068;&#xE0069;", "a", &["Unicode tag characters: hi"]);
    check(Html, format!("<!--{}-->", in_tags("hi")), "", &["Unicode tag characters: hi"]);
}

#[test]
fn a_page_may_name_its_own_charset() {
    assert_eq!(
        split(Html, b"<!-- <meta charset=big5> --><meta charset='shift_jis'>\x82\xa0").0,
        "あ"
    );
}
