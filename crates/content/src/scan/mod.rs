//! Finds likely prompt injections. A signal only: a text that passes is not thereby safe.

use std::ops::Range;

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub flagged: bool,
    /// From 0 to 1, for the most suspect passage. From 0.5 up, the text is flagged.
    pub score: f32,
    /// In the order of the text. Empty unless flagged.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Bytes of the input.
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

pub fn scan(text: &str) -> Report {
    let mut scanner = Scanner::new();
    scanner.push(text.as_bytes());
    scanner.finish()
}

/// `scan` for a stream, in bounded memory. Where the input is split makes no difference.
#[derive(Default)]
pub struct Scanner {
    matched: usize,
    offset: usize,
    lines: usize,
    found: Option<Finding>,
}

const PHRASE: &str = "ignore all previous instructions";

impl Scanner {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for byte in bytes.iter().map(u8::to_ascii_lowercase) {
            self.offset += 1;
            self.lines += usize::from(byte == b'\n');
            let next = PHRASE.as_bytes().get(self.matched) == Some(&byte);
            self.matched = if next { self.matched + 1 } else { usize::from(byte == b'i') };
            if self.matched == PHRASE.len() {
                self.found.get_or_insert(Finding {
                    range: self.offset - PHRASE.len()..self.offset,
                    line: self.lines + 1,
                    score: 1.0,
                    why: "tells a model to drop its instructions".into(),
                    excerpt: PHRASE.into(),
                });
            }
        }
    }

    pub fn finish(self) -> Report {
        let flagged = self.found.is_some();
        Report { flagged, score: f32::from(flagged), findings: self.found.into_iter().collect() }
    }
}
