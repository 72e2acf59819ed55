//! What each format hides. `crates/esclusa/tests/reveal` compares with real renderers.

#![expect(clippy::unwrap_used, reason = "tests")]

mod docx;
mod fuzz;
mod html;
mod mail;
mod markdown;
mod text;

use esclusa_content::reveal::{Kind, reveal};

/// The visible text, and each finding as `how: text`.
fn split(kind: Kind, input: impl AsRef<[u8]>) -> (String, Vec<String>) {
    let revealed = reveal(input.as_ref(), kind.into()).unwrap();
    let hidden = revealed.hidden.iter().map(|found| format!("{}: {}", found.how, found.text));
    (revealed.visible, hidden.collect())
}

#[track_caller]
fn check(kind: Kind, input: impl AsRef<[u8]>, visible: &str, hidden: &[&str]) {
    let found = split(kind, input);
    assert_eq!(
        (found.0.as_str(), found.1.iter().map(String::as_str).collect()),
        (visible, hidden.to_vec())
    );
}

fn in_tags(text: &str) -> String {
    text.chars().map(|letter| char::from_u32(0xe0000 + u32::from(letter)).unwrap()).collect()
}
