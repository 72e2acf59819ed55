//! A reply in several parts, which one application renders joined and another one by one.

use super::{Removed, Sanitized, Sanitizer, Stream};

pub struct Parts {
    sanitizer: Sanitizer,
    joined: Stream,
    /// The part at hand on its own. The first needs none.
    alone: Option<Stream>,
    removed: Vec<Removed>,
}

impl Parts {
    pub(super) fn new(sanitizer: Sanitizer) -> Self {
        Self { joined: sanitizer.stream(), sanitizer, alone: None, removed: Vec::new() }
    }

    /// As [`Stream::push`].
    pub fn push(&mut self, piece: &str) -> String {
        match &mut self.alone {
            Some(alone) => self.joined.flush(&alone.push(piece)),
            None => self.joined.push(piece),
        }
    }

    /// Takes the last piece of a part, and gives all the rest of it.
    pub fn end_part(&mut self, piece: &str) -> String {
        let Some(mut alone) = self.alone.replace(self.sanitizer.stream()) else {
            return self.joined.flush(piece);
        };
        let rest = alone.flush(piece);
        self.removed.extend(alone.finish().removed);
        self.joined.flush(&rest)
    }

    /// What the ended parts have lost.
    pub fn removed(self) -> Vec<Removed> {
        let Sanitized { removed, .. } = self.joined.finish();
        [removed, self.removed].concat()
    }
}
