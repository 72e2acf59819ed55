//! Words spelt out with something between their letters: `l i k e  t h i s`, `o.r.t.h.i.s`.

use std::ops::Range;

use super::model::{Entry, Model, Word};

const MOST: usize = 120;

pub struct Spaced {
    /// With room to read a whole `u128` from any letter on.
    letters: [u8; MOST + 16],
    /// How wide the gap before each letter was.
    gaps: [u8; MOST],
    len: usize,
    gap: u8,
    digits: usize,
    range: Range<usize>,
}

impl Spaced {
    pub fn new() -> Self {
        Self { letters: [0; MOST + 16], gaps: [0; MOST], len: 0, gap: 0, digits: 0, range: 0..0 }
    }

    #[inline]
    pub fn widen(&mut self) {
        self.gap = self.gap.saturating_add(1);
    }

    /// Says how many there are now.
    #[inline]
    pub fn add(&mut self, letter: u8, is_letter: bool, range: &Range<usize>) -> usize {
        if self.len == 0 {
            (self.range.start, self.digits) = (range.start, 0);
        }
        (self.letters[self.len], self.gaps[self.len]) = (letter, self.gap);
        (self.gap, self.range.end) = (0, range.end);
        self.digits += usize::from(!is_letter);
        self.len += 1;
        self.len
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len == MOST
    }

    #[inline]
    pub fn is_spelling(&self) -> bool {
        self.len >= 3 && 2 * self.digits <= self.len
    }

    /// Wider gaps part the words. Where all are alike, the lexicon has to.
    pub fn words(&self, model: Model, mut found: impl FnMut(Option<Entry>, Range<usize>)) {
        let narrowest = self.gaps[1..self.len].iter().copied().min().unwrap_or(0);
        let offset = |index: usize| self.range.start + self.range.len() * index / self.len;
        let mut start = 0;
        while start < self.len {
            let end =
                (start + 1..self.len).find(|&at| self.gaps[at] > narrowest).unwrap_or(self.len);
            if end - start <= 16 {
                found(model.word(self.word(start..end), 0), offset(start)..offset(end));
                start = end;
            }
            while start < end {
                let known = model.start_of(self.word(start..end), 0);
                let next = start + known.map_or(1, |(_, len)| len);
                if known.is_some() || start % 8 == 0 {
                    found(known.map(|(entry, _)| entry), offset(start)..offset(next));
                }
                start = next;
            }
        }
    }

    fn word(&self, range: Range<usize>) -> Word {
        let len = range.len().min(16);
        let all =
            self.letters[range.start..].first_chunk().map_or(0, |all| u128::from_be_bytes(*all));
        Word { letters: all & u128::MAX << (128 - 8 * len), len }
    }
}
