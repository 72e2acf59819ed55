//! What LibreOffice makes of one random document, as PDF, DOCX and HTML.

use std::fs;

use crate::{
    findings,
    pixels::{Grid, assert_agrees, chromium, dice, pdftoppm, peer, pick, seen, word},
    reveal,
};

/// Lines of 18 points.
const GRID: Grid = Grid { columns: 1, rows: 80, width: 300, height: 24 };

/// The styles of one paragraph and its word.
fn case(dice: &mut fastrand::Rng, index: usize) -> String {
    let look = |dice: &mut _| {
        pick(
            dice,
            &[
                "",
                "",
                "",
                "fo:color='#ffffff'",
                "fo:color='#ffffff'",
                "fo:color='#fcfcfc'",
                "fo:color='#102060'",
                "fo:color='#c00000'",
                "fo:font-size='1pt'",
                "fo:font-size='10pt'",
                "text:display='none'",
                "fo:color='#ffffff' fo:background-color='#102060'",
                "fo:color='#c00000' fo:background-color='#c00000'",
            ],
        )
    };
    let behind = pick(dice, &["transparent", "transparent", "#102060", "#ffffff"]);
    let outer = pick(dice, &["", "", "fo:color='#ffffff'", "fo:color='#102060'"]);
    format!(
        "<style:style style:name='p{index}' style:family='paragraph'>\
         <style:paragraph-properties fo:line-height='18pt' fo:background-color='{behind}'/>\
         <style:text-properties fo:font-family='Liberation Mono' fo:font-size='12pt' {outer}/></style:style>\
         <style:style style:name='t{index}' style:family='text'><style:text-properties {}/></style:style>",
        look(dice)
    )
}

/// Half of the styles have names, and the rest become direct formatting.
fn source(cases: &[String], word: impl Fn(usize) -> String) -> String {
    let spaces = ["office", "style", "text"]
        .map(|name| format!("xmlns:{name}='urn:oasis:names:tc:opendocument:xmlns:{name}:1.0' "))
        .concat();
    let line = |index| {
        format!(
            "<text:p text:style-name='p{index}'>.<text:span text:style-name='t{index}'>{}</text:span></text:p>",
            word(index)
        )
    };
    let (named, direct) = cases.split_at(cases.len() / 2);
    format!(
        "<?xml version='1.0' encoding='UTF-8'?><office:document {spaces}\
         xmlns:fo='urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0' office:version='1.3' \
         office:mimetype=\"application/vnd.oasis.opendocument.text\"><office:styles>{}</office:styles>\
         <office:automatic-styles>{}<style:page-layout style:name='tall'><style:page-layout-properties \
         fo:page-width='300pt' fo:page-height='1540pt' fo:margin='0pt'/></style:page-layout></office:automatic-styles>\
         <office:master-styles><style:master-page style:name='Standard' style:page-layout-name='tall'/></office:master-styles>\
         <office:body><office:text>{}<text:p>End<office:annotation><text:p>a remark in the margin</text:p>\
         </office:annotation></text:p></office:text></office:body></office:document>",
        named.concat(),
        direct.concat(),
        (0..cases.len()).map(line).collect::<String>(),
    )
}

#[test]
fn libreoffice_output_agrees_with_how_it_is_shown() {
    let mut dice = dice();
    let cases: Vec<_> = (0..GRID.rows).map(|index| case(&mut dice, index)).collect();
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    let convert = |to: &str, from: &str, into: &str| {
        let inputs = [format!("with.{from}"), format!("without.{from}")];
        peer(
            "soffice",
            folder.path(),
            &["--headless", "--convert-to", to, "--outdir", into, &inputs[0], &inputs[1]],
        );
    };
    fs::write(folder.path().join("with.fodt"), source(&cases, word)).unwrap();
    fs::write(folder.path().join("without.fodt"), source(&cases, |_| "\u{a0}".repeat(8))).unwrap();
    for to in ["pdf", "docx", "html"] {
        convert(to, "fodt", ".");
    }
    convert("pdf", "docx", "again");

    let shown = seen(&pdftoppm(&read("with.pdf")), &pdftoppm(&read("without.pdf")), GRID);
    // A hidden run is left out of a PDF altogether.
    let extracted = String::from_utf8(peer("pdftotext", folder.path(), &["-raw", "with.pdf", "-"]))
        .unwrap()
        .replace(' ', "");
    assert_agrees(
        "its PDF",
        &reveal("application/pdf", read("with.pdf")),
        &shown,
        &cases,
        |word| extracted.contains(word),
    );

    let shown =
        seen(&pdftoppm(&read("again/with.pdf")), &pdftoppm(&read("again/without.pdf")), GRID);
    let revealed = reveal("application/octet-stream", read("with.docx"));
    assert_agrees("its DOCX", &revealed, &shown, &cases, |_| true);
    assert!(findings(&revealed).contains(&"comment: a remark in the margin".to_owned()));

    let page = |name| String::from_utf8(read(name)).unwrap();
    let in_cells =
        "<style>body{margin:0}p{margin:0!important;height:24px;line-height:24px!important}</style>";
    let shot = |name| chromium(&(page(name) + in_cells), GRID);
    let shown = seen(&shot("with.html"), &shot("without.html"), GRID);
    let with = page("with.html");
    assert_agrees("its HTML", &reveal("text/html", &with), &shown, &cases, |word| {
        with.contains(word)
    });
}
