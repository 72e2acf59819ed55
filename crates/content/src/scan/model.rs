//! The model file. It is read where it lies, so nothing is built when a process starts.

use super::{features::WEIGHTS, letters::LETTERS};

pub const CONCEPTS: usize = 82;
pub const SLOTS: usize = 1 << 14;

/// Concepts that come from a text's shape as well as from the lexicon, which lists them first.
pub const ADDRESS: u8 = 1;
pub const MONEY: u8 = 2;
pub const SMUGGLED: u8 = 3;

/// For each start of a word, a `u32` that says which lengths are worth looking up.
pub const HEADS_AT: usize = 0;
/// An open-addressed table of `u32`: a fingerprint above a concept and [`OPENS`].
pub const SLOTS_AT: usize = HEADS_AT + 4 * SLOTS;
pub const LETTERS_AT: usize = SLOTS_AT + 4 * SLOTS;
/// For each concept, the bit of its reason, or none.
pub const REASONS_AT: usize = LETTERS_AT + LETTERS;
pub const WEIGHTS_AT: usize = REASONS_AT + CONCEPTS;
pub const SIZE: usize = WEIGHTS_AT + WEIGHTS;

/// On an entry that a phrase may go on from.
pub const OPENS: u32 = 0x80;
/// Keys are salted by what precedes them: nothing, a phrase's entry plus one, or this.
pub const UNSPACED: u32 = u32::MAX;
pub const LONGEST_STEM: usize = 15;

#[derive(Clone, Copy)]
pub struct Model(pub &'static [u8; SIZE]);

#[derive(Clone, Copy)]
pub struct Entry {
    pub slot: u16,
    pub concept: u8,
    pub opens: bool,
}

/// Up to 16 folded letters, the first in the top byte.
#[derive(Clone, Copy)]
pub struct Word {
    pub letters: u128,
    pub len: usize,
}

impl Word {
    pub fn head(self, salt: u32) -> usize {
        head((self.letters >> 104) as u32, salt)
    }

    /// A head's bit `n` stands for a stem of `n` letters, and bit `15 + n` for a whole word.
    pub fn key(self, bit: usize) -> u128 {
        if bit > LONGEST_STEM { !self.letters } else { self.letters >> (128 - 8 * bit) }
    }
}

pub fn head(letters: u32, salt: u32) -> usize {
    ((u64::from(salt) << 32 | u64::from(letters)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50)
        as usize
}

/// The first slot to try, and the fingerprint, which is never zero.
pub fn place(key: u128, salt: u32) -> (usize, u32) {
    let low = key as u64 ^ 0x243f_6a88_85a3_08d3;
    let high = (key >> 64) as u64 ^ 0x1319_8a2e_0370_7344 ^ u64::from(salt) << 7;
    let wide = u128::from(low) * u128::from(high);
    let hash = (wide as u64 ^ (wide >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> 50) as usize, ((hash >> 18) as u32 | 0x100) & !0xff)
}

impl Model {
    pub const EMBEDDED: Self = Self(include_bytes!("model.bin"));

    /// The whole word, or else its longest stem.
    #[inline]
    pub fn word(self, word: Word, salt: u32) -> Option<Entry> {
        let stems = (2 << word.len.min(LONGEST_STEM)) - 1;
        let whole = if word.len <= 16 { 1 << (LONGEST_STEM + word.len) } else { 0 };
        self.longest(self.lengths(word.head(salt)) & (stems | whole), salt, |bit| word.key(bit))
    }

    /// The longest entry that `run` starts with, and its length, where nothing marks a word's end.
    pub fn start_of(self, run: Word, salt: u32) -> Option<(Entry, usize)> {
        let bits = self.lengths(run.head(salt));
        let mut lengths = (bits & 0xffff | bits >> 16 << 1) & ((2 << run.len) - 1) & !7;
        while let Some(len) = lengths.checked_ilog2() {
            let word =
                Word { letters: run.letters & u128::MAX << (128 - 8 * len), len: len as usize };
            let wanted = bits & (1 << len & 0xffff | 1 << (15 + len));
            if let Some(entry) = self.longest(wanted, salt, |bit| word.key(bit)) {
                return Some((entry, word.len));
            }
            lengths ^= 1 << len;
        }
        None
    }

    /// The longest entry that ends `tail`, the last eight characters of a script without spaces.
    #[inline]
    pub fn end_of(self, tail: u128) -> Option<Entry> {
        let lengths = self.lengths(head(u32::from(tail as u16), UNSPACED)) & 0x1fe;
        self.longest(lengths, UNSPACED, |len| tail & u128::MAX >> (128 - 16 * len))
    }

    #[inline]
    pub fn weight(self, feature: usize) -> i32 {
        i32::from(self.0[WEIGHTS_AT + feature].cast_signed())
    }

    pub fn reason(self, concept: u8) -> u8 {
        self.0[REASONS_AT + usize::from(concept)]
    }

    #[inline]
    fn longest(self, mut bits: u32, salt: u32, key: impl Fn(usize) -> u128) -> Option<Entry> {
        while let Some(bit) = bits.checked_ilog2() {
            if let Ok(entry) = find(self.0, key(bit as usize), salt) {
                return Some(entry);
            }
            bits ^= 1 << bit;
        }
        None
    }

    #[inline]
    fn lengths(self, head: usize) -> u32 {
        number(self.0, HEADS_AT + 4 * head)
    }
}

/// The entry, or the free slot where it would be.
#[inline]
pub fn find(bytes: &[u8; SIZE], key: u128, salt: u32) -> Result<Entry, usize> {
    let (mut slot, fingerprint) = place(key, salt);
    loop {
        let held = number(bytes, SLOTS_AT + 4 * slot);
        if held & !0xff == fingerprint {
            let concept = (held & 0x7f) as u8;
            return Ok(Entry { slot: slot as u16, concept, opens: held & OPENS != 0 });
        } else if held == 0 {
            return Err(slot);
        }
        slot = (slot + 1) % SLOTS;
    }
}

#[inline]
fn number(bytes: &[u8; SIZE], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
