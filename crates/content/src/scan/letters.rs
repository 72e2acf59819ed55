//! Every character folds to one byte: a letter without its case, accents or disguise, or else what
//! it means between words.

use super::model::{LETTERS_AT, Model};

/// Flags, which add up over the gap between two words.
pub const QUOTE: u8 = 1;
pub const LINE: u8 = 2;
pub const SPACE: u8 = 4;
pub const STOP: u8 = 8;
pub const PAUSE: u8 = 16;
pub const BREAK: u8 = 32;

/// Draws nothing, so it does not end a word.
pub const INVISIBLE: u8 = 0x40;
/// Of a script that puts no spaces between words, or joins them to their particles.
pub const GLYPH: u8 = 0x41;
pub const CURRENCY: u8 = 0x42;
/// ASCII whose meaning depends on what follows.
pub const SPECIAL: u8 = 0x43;
/// This and all above it are letters.
pub const LETTER: u8 = b'a';

pub const LETTERS: usize = 0x3a00;

/// Where the model's table holds a character. The rest of Unicode folds by whole ranges.
pub fn letter_index(letter: char) -> Option<usize> {
    match letter as usize {
        code @ ..0x3100 => Some(code),
        code @ 0xfb00..0xfc00 => Some(code - 0xfb00 + 0x3100),
        code @ 0xfe00..0x10000 => Some(code - 0xfe00 + 0x3200),
        code @ 0x1d400..0x1d800 => Some(code - 0x1d400 + 0x3400),
        code @ 0x1f100..0x1f200 => Some(code - 0x1f100 + 0x3800),
        code @ 0xa700..0xa800 => Some(code - 0xa700 + 0x3900),
        _ => None,
    }
}

impl Model {
    #[inline]
    pub fn fold_ascii(self, byte: u8) -> u8 {
        if byte.is_ascii() { self.0[LETTERS_AT + usize::from(byte)] } else { SPECIAL }
    }

    #[inline]
    pub fn fold(self, letter: char) -> u8 {
        match (letter_index(letter), letter as u32) {
            (Some(index), _) => self.0[LETTERS_AT + index],
            (None, 0x3400..0xa000 | 0xac00..0xd7b0) => GLYPH,
            (None, 0xe0000..0xe1000 | 0x3164) => INVISIBLE,
            _ => SPACE,
        }
    }
}
