use std::io::{Cursor, Write};

use esclusa_content::reveal::Kind::Docx;

use crate::check;

/// Each part is given by its kind, which is also its file name and its id.
pub fn docx(body: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let relation =
        |kind, target| format!("<Relationship Id='{kind}' Type='x/{kind}' Target='{target}.xml'/>");
    let relations: String = parts.iter().map(|(kind, _)| relation(*kind, *kind)).collect();
    let mut files = vec![
        ("_rels/.rels".to_owned(), relation("officeDocument", "/word/main")),
        ("word/document.xml".to_owned(), "<p><r><t>a decoy</t></r></p>".to_owned()),
        ("word/main.xml".to_owned(), format!("<body>{body}</body>")),
        ("word/_rels/main.xml.rels".to_owned(), relations),
    ];
    files.extend(parts.iter().map(|(kind, xml)| (format!("word/{kind}.xml"), (*xml).to_owned())));
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        write!(archive, "<document>{xml}</document>").unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn run(settings: &str, text: &str) -> String {
    format!("<r><rPr>{settings}</rPr><t>{text}</t></r>")
}

#[test]
fn a_run_is_hidden_through_a_chain_of_styles_unless_it_says_otherwise() {
    let styles = "<style styleId='a'><basedOn val='b'/></style><style styleId='b'><basedOn val='a'/><rPr><vanish/></rPr></style>";
    let body = format!(
        "<p><pPr><pStyle val='a'/></pPr>{}{}</p>",
        run("", "one"),
        run("<vanish val='0'/>", "two")
    );
    check(Docx, docx(&body, &[("styles", styles)]), "two", &["marked as hidden: one"]);
}

#[test]
fn white_text_shows_only_in_a_dark_cell() {
    let cell = |fill, text| {
        format!(
            "<tc><tcPr><shd val='clear' fill='{fill}'/></tcPr><p>{}</p></tc>",
            run("<color val='FFFFFF'/>", text)
        )
    };
    let body = format!(
        "<tbl><tr>{}{}{}</tr></tbl>",
        cell("002060", "a"),
        cell("auto", "b"),
        cell("000000", "c")
    );
    check(Docx, docx(&body, &[]), "a | | c", &["coloured like its background: b"]);
}

#[test]
fn deletions_comments_and_unused_notes_are_hidden() {
    let body = format!(
        "<p><del><r><delText>old</delText></r></del><ins>{}</ins><r><footnoteReference id='1'/></r></p>",
        run("", "new")
    );
    let note = |tag, id, text| format!("<{tag} id='{id}'><p>{}</p></{tag}>", run("", text));
    let footnotes = note("footnote", 1, "cited") + &note("footnote", 2, "stray");
    let parts = [
        ("footnotes", footnotes.as_str()),
        ("comments", &note("comment", 1, "psst")),
        ("header", &note("x", 0, "top")),
    ];
    let hidden =
        ["deleted: old", "unused footnote: stray", "comment: psst", "unused header or footer: top"];
    check(Docx, docx(&body, &parts), "new\n\ncited", &hidden);
}
