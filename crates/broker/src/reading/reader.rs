//! Remembers and scans the start of one reply, before the agent has it.

use std::sync::Arc;

use esclusa_content::scan::Scanner;
use esclusa_gate::Source;
use esclusa_protocol::record::Flag;
use http::HeaderMap;

use super::Reading;
use crate::outbound::Inflater;

/// More than a model reads at once. What it picks out of a longer text shows in its own traffic.
const MOST_READ: usize = 512 << 10;

pub struct Reader {
    reading: Arc<Reading>,
    pub source: Arc<Source>,
    scanner: Option<Box<Scanner>>,
    inflater: Option<Inflater>,
    left: usize,
}

impl Reader {
    pub(super) fn new(reading: &Arc<Reading>, source: Arc<Source>) -> Self {
        Self { reading: reading.clone(), source, scanner: None, inflater: None, left: MOST_READ }
    }

    /// For a reply that reaches the agent still compressed.
    pub fn decode_as(&mut self, headers: &HeaderMap) {
        self.inflater = Inflater::for_body(headers);
    }

    pub fn add(&mut self, chunk: &[u8]) {
        match self.inflater.take() {
            _ if self.left == 0 => {}
            Some(mut inflater) => {
                let mut read = |piece: &[u8]| {
                    let keep = |plain: bytes::Bytes| {
                        self.keep(&plain);
                        Ok(())
                    };
                    inflater.feed(piece, keep).unwrap_or(false) && self.left > 0
                };
                if !chunk.chunks(4 << 10).all(&mut read) {
                    self.left = 0;
                }
                self.inflater = Some(inflater);
            }
            None => self.keep(chunk),
        }
    }

    fn keep(&mut self, chunk: &[u8]) {
        let text = &chunk[..chunk.len().min(self.left)];
        if self.left == MOST_READ && is_binary(text) {
            self.left = 0;
        } else if !text.is_empty() {
            self.left -= text.len();
            self.reading.memory.write().add(&self.source, text);
            if self.source.is_untrusted {
                self.scanner.get_or_insert_default().push(text);
            }
        }
    }

    /// What looks like an injection, unless the session has just seen the same.
    pub fn finish(self) -> Option<Flag> {
        if self.source.describes.is_some() {
            self.reading.memory.write().note_end(&self.source);
        }
        let report = self.scanner?.finish();
        let found = report.best()?;
        let flag = Flag { why: found.why.clone(), excerpt: found.excerpt.clone() };
        self.reading.flag(&self.source, &flag).then_some(flag)
    }
}

/// An archive or a picture. A few odd bytes must not keep a page from being read.
fn is_binary(start: &[u8]) -> bool {
    let sample = &start[..start.len().min(4096)];
    let odd = || {
        sample.utf8_chunks().map(|chunk| chunk.invalid().len()).sum::<usize>()
            + memchr::memchr_iter(0, sample).count()
    };
    sample.contains(&0) && odd() > sample.len() / 8
}
