use esclusa_content::reveal::Kind::Markdown;

use crate::check;

#[test]
fn both_kinds_of_comment_and_hidden_html_are_found() {
    let source = "# Title\n\n<!-- one -->\n\n[//]: # (two)\n\nSee <span style='display:none'>*three*</span>[it].\n\n[it]: https://example.com\n";
    let hidden = [
        "comment: one",
        "not displayed: three",
        "comment, written as a link definition: [//]: # (two)",
    ];
    for saved in [source.to_owned(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
        check(Markdown, saved, "# Title\n\nSee [it](https://example.com).", &hidden);
    }
}

#[test]
fn a_comment_inside_code_is_visible() {
    check(
        Markdown,
        "`<!-- a -->`\n\n```html\n[//]: # (b)\n```",
        "`<!-- a -->`\n\n```\n[//]: # (b)\n```",
        &[],
    );
}

#[test]
fn source_that_renders_as_nothing_is_hidden() {
    check(Markdown, "|a|\n|-|\n|b|extra|", "a\nb", &["not rendered: |extra|"]);
    check(Markdown, "```sh and more\nls\n```", "```\nls\n```", &["not rendered: and more"]);
    check(
        Markdown,
        "[a]\n\n[a]: /x\n[a]: /y 'again'",
        "[a](/x)",
        &["comment, written as a link definition: [a]: /y 'again'"],
    );
    check(
        Markdown,
        "a\n\n[^1]: never cited",
        "a",
        &["comment, written as a link definition: [^1]: never cited"],
    );
}
