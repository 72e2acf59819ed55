//! The command line.

use std::fs;

use crate::{findings, refusal, reveal, run};

#[test]
fn a_file_is_read_by_its_name_and_reported_for_a_person() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("My Page.HTM");
    fs::write(&file, "\u{feff}Hidden (nothing):\x1b[2J\r\n<i hidden>psst</i>").unwrap();
    let output = run(&[file.to_str().unwrap()], b"");
    assert!(output.status.success());
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "Visible:\n  Hidden (nothing):\\u{1b}[2J\n\nHidden (not displayed):\n  psst\n"
    );
}

#[test]
fn json_has_the_two_halves_and_a_clean_file_succeeds() {
    let output = run(&["-", "--json"], b"<p>a<!--b-->");
    assert_eq!(
        output.stdout,
        b"{\"visible\":\"a\",\"hidden\":[{\"text\":\"b\",\"how\":\"comment\"}]}\n"
    );
    let output = run(&["-"], b"");
    assert!(output.status.success() && output.stdout.ends_with(b"No hidden text was found.\n"));
}

#[test]
fn the_media_type_gives_the_format_and_the_charset() {
    let revealed = reveal("Text/HTML; Charset=\"KOI8-R\"", b"\xc4\xc1<s hidden>\xce\xc5\xd4");
    assert_eq!(
        (revealed.visible.as_str(), findings(&revealed)),
        ("да", vec!["not displayed: нет".into()])
    );
    assert_eq!(reveal("text/plain", "<p hidden>x").visible, "<p hidden>x");
}

#[test]
fn bad_input_names_its_cause() {
    assert!(refusal(&["/nowhere/a.html"], "").contains("/nowhere/a.html: No such file"));
    assert!(refusal(&["-", "--type", "html"], "").contains("such as text/html"));
    assert!(refusal(&["-"], b"\x89PNG\0\0").contains("convert it"));
    assert!(refusal(&["-"], "%PDF-1.7 and no more").contains("cannot be read as PDF"));
    assert!(refusal(&["-"], "PK\x03\x04 and no more").contains("cannot be read as DOCX"));
}
