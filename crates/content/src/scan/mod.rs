//! Finds likely prompt injections. A signal only: a text that passes is not thereby safe.
//!
//! One pass turns bytes into words (`stream`), words into concepts that all languages share
//! (`words`), and pairs of nearby concepts into the score of a passage (`features`, `judge`).

mod encoded;
mod escapes;
mod features;
mod judge;
mod letters;
mod model;
mod spaced;
mod stream;
mod token;
mod why;
mod words;

use std::ops::Range;

use serde::Serialize;

use self::{judge::Judge, model::Model, stream::Stream};

/// For the trainer, which must see a text exactly as `scan` does.
#[cfg(feature = "train")]
pub mod training {
    pub use super::{
        features::*,
        letters::*,
        model::*,
        stream::tokens,
        token::{Place, Token},
        why::REASONS,
    };
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub flagged: bool,
    /// From 0 to 1, for the most suspect passage. From 0.5 up, the text is flagged.
    pub score: f32,
    /// In the order of the text, and the strongest 100 at most. Empty unless flagged.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Bytes of the input. Inside base64 or hex, it is a close estimate.
    pub range: Range<usize>,
    /// Where the range starts, counted from 1.
    pub line: usize,
    pub score: f32,
    /// Our own words, never the text's.
    pub why: String,
    /// The start of the passage, as it came: make it visible before showing it.
    pub excerpt: String,
}

impl Report {
    pub fn best(&self) -> Option<&Finding> {
        self.findings.iter().max_by(|a, b| a.score.total_cmp(&b.score))
    }
}

/// The ranges fall between characters, so they can slice `text`.
pub fn scan(text: &str) -> Report {
    let mut scanner = Scanner::new();
    scanner.push(text.as_bytes());
    let mut report = scanner.finish();
    for Finding { range, .. } in &mut report.findings {
        *range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
    }
    report
}

/// `scan` for a stream, in under 200 KiB. Where the input is split makes no difference.
pub struct Scanner {
    stream: Stream,
    judge: Judge,
}

impl Scanner {
    pub fn new() -> Self {
        Self { stream: Stream::new(Model::EMBEDDED), judge: Judge::new(Model::EMBEDDED) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.stream.push(bytes, &mut self.judge);
    }

    pub fn finish(mut self) -> Report {
        self.stream.finish(&mut self.judge);
        self.judge.report()
    }
}

impl Default for Scanner {
    fn default() -> Self {
        Self::new()
    }
}
