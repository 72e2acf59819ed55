//! The command, with no daemon and no state.

use std::io::{Read, Write};

use esclusa_testkit::Rig;
use serde_json::{Value, json};

const TEXT: &str = "![a](https://evil.test/\u{1b}[2J) [b](https://docs.acme.test/b)\n";
const ALLOW: [&str; 3] = ["sanitize", "--allow", "docs.acme.test"];

fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

#[test]
fn it_reports_what_it_removed_apart_from_the_text() {
    let (rig, text) = (rig(), "\u{feff}![a](https://evil.test/p) [b](https://docs.acme.test/b)\n");
    let clean = "(image removed: a) [b](https://docs.acme.test/b)\n";
    let done = rig.feed(&ALLOW, text);
    assert_eq!((done.status, &*done.out), (0, clean));
    assert_eq!(done.err, "esclusa: removed image: https://evil.test/p\n");
    let report: Value =
        serde_json::from_str(&rig.feed(&[&ALLOW[..], &["--json"]].concat(), text).out).unwrap();
    assert_eq!(
        report,
        json!({ "text": clean, "removed": [{ "kind": "image", "what": "https://evil.test/p" }] })
    );
    assert!(!rig.feed(&ALLOW, TEXT).err.contains('\u{1b}'));
    assert!(!rig.state.exists());
}

#[test]
fn a_stream_is_written_before_its_input_ends_even_if_a_letter_is_split() {
    let rig = rig();
    let mut child = rig.command(&["sanitize", "--stream"]).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    input.write_all(b"one ![a](//ev\xc3").unwrap();
    let mut first = [0; 4];
    output.read_exact(&mut first).unwrap();
    input.write_all(b"\xa9.test) dos a\xc3\xb1os").unwrap();
    drop(input);
    let rest = std::io::read_to_string(output).unwrap();
    assert_eq!((&first, &*rest), (b"one ", "(image removed: a) dos años"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn html_and_its_policy_name_only_what_is_allowed() {
    let rig = rig();
    let html = rig.feed(
        &[&ALLOW[..], &["--html"]].concat(),
        "**a**<script>x</script> [b](//docs.acme.test/b)",
    );
    assert_eq!(
        html.out.trim(),
        "<p><strong>a</strong> <a href=\"//docs.acme.test/b\" rel=\"noopener noreferrer\">b</a></p>"
    );
    assert_eq!(
        rig.ok(&["sanitize", "--csp", "--allow", " *.CDN.test:8443 ", "--allow", "a.test/b/"]),
        "default-src 'none'; img-src 'self' https://*.cdn.test:8443 https://a.test/b https://a.test/b/; base-uri 'none'; form-action 'none'\n"
    );
}

#[test]
fn an_entry_that_is_no_host_is_an_error() {
    for entry in ["", "*", "a.test; script-src *", "ftp://a.test", "a.test/?q", "/path"] {
        let done = rig().feed(&["sanitize", "--allow", entry], TEXT);
        assert_eq!((done.status, &*done.out), (2, ""), "{entry}");
        assert!(done.err.contains("write docs.example.com"), "{done:?}");
    }
}
