//! A word that has a concept, and where it stood.

use std::ops::Range;

/// The clock's ticks for a word. A Chinese character takes half of that, and a Thai one a quarter.
pub const WORD: u32 = 4;

#[derive(Clone, Debug)]
pub struct Token {
    pub concept: u8,
    /// The lexicon's entry, if it came from one.
    pub slot: Option<u16>,
    pub place: Place,
    pub range: Range<usize>,
    pub disguise: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub clock: u32,
    pub clause: u32,
    /// Opens its clause or follows a comma, as an imperative does.
    pub first: bool,
}

pub trait Sink {
    fn token(&mut self, token: Token);
    /// `block` starts at `base`, and its first `len` bytes will not be shown again.
    fn passing(&mut self, _block: &[u8], _base: usize, _len: usize) {}
}

impl Sink for Vec<Token> {
    fn token(&mut self, token: Token) {
        self.push(token);
    }
}

/// Leads from an offset in decoded text back to the input.
#[derive(Clone, Copy)]
pub struct Origin {
    pub inner: usize,
    pub outer: usize,
    /// Bytes of input for 1,024 decoded ones.
    pub stretch: isize,
    pub disguise: u8,
}

impl Origin {
    #[inline]
    pub fn locate(self, offset: usize) -> usize {
        let distance = offset.wrapping_sub(self.inner).cast_signed();
        self.outer.saturating_add_signed(distance.saturating_mul(self.stretch) >> 10)
    }
}
