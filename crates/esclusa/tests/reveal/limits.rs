//! Documents built to exhaust the reader.

use std::io::{Cursor, Write};

use flate2::{Compression, write::ZlibEncoder};

use crate::{pdf::document, refusal, reveal};

#[track_caller]
fn assert_refused(media_type: &str, input: impl AsRef<[u8]>, cause: &str) {
    let message = refusal(&["-", "--timeout", "120", "--type", media_type], input);
    assert!(message.contains(cause), "{message}");
}

fn docx(body: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    archive.start_file("word/document.xml", options).unwrap();
    archive.write_all(body).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    assert_refused("text/plain", vec![b'a'; (64 << 20) + 1], "larger than 64 MiB");
}

#[test]
fn deep_nesting_is_refused_in_every_format() {
    assert_refused("text/html", "<div>".repeat(100_000), "nest more than 1,000");
    assert_refused("text/markdown", ">".repeat(100_000), "nest more than 1,000");
    assert_refused("text/html", format!("<style>{}", "a{".repeat(100_000)), "nest more than 32");
    assert_refused(
        "message/rfc822",
        "Content-Type: message/rfc822\n\n".repeat(100) + "\nx",
        "nest more than 32",
    );
    assert_refused(
        "",
        docx("<a b='/>'><!--</a>-->".repeat(100_000).as_bytes()),
        "nests more than 200",
    );
    assert_eq!(
        reveal("text/html", format!("<p style='color:{}'>a", "(".repeat(100_000))).visible,
        "a"
    );
}

#[test]
fn tags_that_multiply_are_refused() {
    let open: String = (0..300).map(|index| format!("<b id={index}>")).collect();
    assert_refused("text/html", format!("<p>{open}{}", "<p>x".repeat(5000)), "tags multiply");
}

#[test]
fn selector_and_variable_bombs_are_refused() {
    let page = format!("<style>{}</style>{}", "u~i{color:red}".repeat(50), "<i></i>".repeat(5000));
    assert_refused("text/html", page, "too long to apply");
    let doubling: String =
        (0..30).map(|at| format!("--{at}:var(--{0}) var(--{0});", at + 1)).collect();
    assert_refused(
        "text/html",
        format!("<p style='{doubling}--30:a;color:var(--0)'>"),
        "too long to apply",
    );
}

#[test]
fn nested_rules_that_multiply_are_refused() {
    assert_refused(
        "text/html",
        format!("<style>a{{{}", ":is(&,&,&){".repeat(14)),
        "rules multiply",
    );
}

#[test]
fn a_tag_may_have_a_long_value_but_not_endless_attributes() {
    let names: String = (0..9000).map(|index| format!(" a{index}")).collect();
    assert_refused("text/html", format!("<p b='>'{names}>"), "2,000 attributes");
    let page = format!("<p class='{names}'>a<script>a<b{names}</script><!--{names}-->");
    assert_eq!(reveal("text/html", page).visible, "a");
}

#[test]
fn a_page_that_paints_without_end_is_refused() {
    let content = "0 0 1 1 re f ".repeat(20_000) + &"BT /F 9 Tf (aaaaaaaaaa) Tj ET ".repeat(2000);
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(content.as_bytes()).unwrap();
    let file = document(&packed.finish().unwrap(), "/Filter/FlateDecode", "", &[], "");
    assert_refused("application/pdf", file, "paints too much");
}

#[test]
fn a_zip_bomb_is_refused() {
    assert_refused("", docx(&vec![b' '; 65 << 20]), "unpacks to more than 64 MiB");
}

#[test]
fn running_out_of_memory_is_a_clear_error() {
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&vec![b' '; 100 << 20]).unwrap();
    let file = document(&packed.finish().unwrap(), "/Filter/FlateDecode", "", &[], "");
    let message = refusal(&["-", "--memory", "64"], file);
    assert!(message.contains("memory"), "{message}");
}

#[test]
fn running_out_of_time_is_a_clear_error() {
    // Each form draws the next ten times, and the interpreter cannot be told to stop.
    let form = |at: usize| {
        let content = "/X Do ".repeat(10);
        format!(
            "<</Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {} 0 R>>>>/Length 60>>stream\n{content}\nendstream",
            at + 1
        )
    };
    let forms: Vec<String> = (6..20).map(form).collect();
    let forms: Vec<&str> = forms.iter().map(String::as_str).collect();
    let drawn = "/Annots[<</Subtype/Stamp/Rect[0 0 9 9]/AP<</N 6 0 R>>>>]";
    let message = refusal(&["-", "--timeout", "1"], document(b"", "", drawn, &forms, ""));
    assert!(message.contains("takes more than 1 s"), "{message}");
}
