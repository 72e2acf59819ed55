//! Splits a document into what a person sees and what only a model would read.

mod budget;
mod colour;
mod css;
mod docx;
mod format;
mod html;
mod known;
mod mail;
mod markdown;
mod pdf;
mod unicode;
mod writer;
mod xml;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use budget::Budget;
pub use format::{Format, Kind};
pub use unicode::reveal_text;

/// The largest document that is read.
pub const MOST_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revealed {
    pub visible: String,
    pub hidden: Vec<Hidden>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hidden {
    pub text: String,
    /// Always in our own words: no part of it comes from the document.
    pub how: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is larger than {} MiB; split it", MOST_BYTES >> 20)]
    TooLarge,
    #[error("{0}, which is past the limit; treat the document as hostile, or split it")]
    Limit(&'static str),
    #[error("it is not text, HTML, Markdown, mail, PDF or DOCX; convert it to one of those")]
    Unsupported,
    #[error("it cannot be read as {0}; check that the file is whole and its type is right")]
    Damaged(&'static str),
    #[error("it is locked with a password; save a copy that has none")]
    Locked,
}

/// The parsers are other people's and the input is hostile, so call this in a process whose memory
/// and time are limited, as `esclusa reveal` does.
pub fn reveal(bytes: &[u8], format: Format) -> Result<Revealed, Error> {
    if bytes.len() > MOST_BYTES {
        return Err(Error::TooLarge);
    }
    let parsed = read(bytes, format, &Budget::for_bytes(bytes.len()))?;
    let mut revealed = reveal_text(&parsed.visible);
    let mut hidden = Vec::new();
    for Hidden { text, how } in parsed.hidden {
        let inner = reveal_text(&text);
        if inner.visible.chars().any(char::is_alphanumeric) {
            hidden.push(Hidden { text: inner.visible.trim().to_owned(), how });
        }
        hidden.extend(inner.hidden);
    }
    hidden.append(&mut revealed.hidden);
    let mut seen = HashSet::new();
    revealed.hidden = hidden.iter().filter(|&found| seen.insert(found)).cloned().collect();
    Ok(revealed)
}

fn read(bytes: &[u8], format: Format, budget: &Budget) -> Result<Revealed, Error> {
    let format = format.checked_against(bytes);
    match format.kind {
        Kind::Text => Ok(Revealed { visible: format.decode(bytes).into(), hidden: Vec::new() }),
        Kind::Html => html::read(&format.decode(bytes), html::Shown::AsPage, budget),
        Kind::Markdown => markdown::read(&format.decode(bytes), budget),
        Kind::Mail => mail::read(bytes, budget),
        Kind::Pdf => pdf::read(bytes, budget),
        Kind::Docx => docx::read(bytes, budget),
        Kind::Unknown => Err(Error::Unsupported),
    }
}
