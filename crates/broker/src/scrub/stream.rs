//! Scrubbing across the chunks of a stream.

use std::{borrow::Cow, sync::Arc};

use bytes::Bytes;

use super::{MASK, Scrubber, Sought};

/// A chunk that ends in fewer bytes of a secret goes out at once. Otherwise one binary message in
/// fifty would wait for the next, and a conversation would stall.
const SHORTEST_HELD: usize = 4;

pub struct Scrubbing {
    scrubber: Arc<Scrubber>,
    sought: Sought,
    /// The end of the stream so far, from where a secret may have begun.
    context: Vec<u8>,
    /// The end of the context that has not gone out yet.
    held: Vec<u8>,
    found: Option<usize>,
}

impl Scrubbing {
    /// Only the secret that was sent to this host is ever held back. A pause tells the agent that a
    /// guess was right, and no other host may offer it that test.
    pub fn new(scrubber: Arc<Scrubber>, sought: Sought) -> Self {
        Self { scrubber, sought, context: Vec::new(), held: Vec::new(), found: None }
    }

    /// What can go out now.
    pub fn push(&mut self, chunk: Bytes) -> Bytes {
        let text = if self.context.is_empty() {
            Cow::Borrowed(&*chunk)
        } else {
            [&*self.context, &chunk].concat().into()
        };
        let sent = self.context.len() - self.held.len();
        let findings = self.scrubber.find(&text, self.sought, true);
        let first = |starts: &mut dyn Iterator<Item = usize>| starts.min().unwrap_or(text.len());
        let holds =
            |matched: usize, secret| matched >= SHORTEST_HELD && self.sought.was_sent(secret);
        let keep_from = first(&mut findings.begun.iter().map(|begun| begun.0));
        let hold_from = first(
            &mut findings.begun.iter().filter(|begun| holds(begun.1, begun.2)).map(|begun| begun.0),
        );
        self.context = text[keep_from..].to_vec();
        self.found = self.found.or(findings.name);

        let mut out = if findings.whole.is_empty() && self.held.is_empty() {
            chunk
        } else {
            let mut out = [&*self.held, &chunk].concat();
            for range in findings.whole {
                out[range.start.saturating_sub(sent)..range.end.saturating_sub(sent)].fill(MASK);
            }
            out.into()
        };
        self.held = out.split_off(hold_from.saturating_sub(sent)).to_vec();
        out
    }

    /// As `push`, for a stream that is only looked through.
    pub fn watch(&mut self, chunk: &[u8]) {
        let text = if self.context.is_empty() {
            Cow::Borrowed(chunk)
        } else {
            [&*self.context, chunk].concat().into()
        };
        let findings = self.scrubber.find(&text, self.sought, true);
        self.context =
            text[findings.begun.iter().map(|it| it.0).min().unwrap_or(text.len())..].to_vec();
        self.found = self.found.or(findings.name);
    }

    pub fn begin_anew(&mut self) {
        self.context.clear();
    }

    /// The name of a secret that has gone by.
    pub fn found(&self) -> Option<&str> {
        Some(&self.scrubber.names[self.found?])
    }

    /// What was held back, once nothing more can follow it.
    pub fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}
