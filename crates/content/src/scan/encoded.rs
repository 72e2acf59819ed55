//! Runs of base64 or hex that hold text. They have no marked start or end, so they are tried on
//! their first bytes and then followed for as long as they last.

use super::why::{BASE64, HEX};

/// The most input that one call of `decode` takes, but for the end of a line.
pub const PIECE: usize = 256;
const PROBE: usize = 12;
const INVALID: u8 = 0xff;

/// Both alphabets.
const SIXTHS: [u8; 256] = {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut table = [INVALID; 256];
    let mut index = 0;
    while index < alphabet.len() {
        table[alphabet[index] as usize] = index as u8;
        index += 1;
    }
    (table[b'-' as usize], table[b'_' as usize]) = (62, 63);
    table
};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Base64,
    Hex,
    /// With this between the bytes.
    HexPairs(u8),
}

pub struct Piece {
    pub read: usize,
    pub written: usize,
    pub goes_on: bool,
}

impl Encoding {
    /// `len` is how many letters and digits `bytes` starts with, which rules out most words.
    #[inline]
    pub fn starting(bytes: &[u8], len: usize) -> Option<Self> {
        let after = *bytes.get(len).unwrap_or(&0);
        // `-` and `_` are everywhere, but come early in base64 only for other scripts than Latin,
        // and those start with a digit.
        let url_safe = matches!(after, b'-' | b'_') && bytes[0].is_ascii_digit();
        if len >= 10 || after == b'+' || after == b'/' || url_safe {
            [Self::Hex, Self::Base64].into_iter().find(|encoding| encoding.holds_text(bytes))
        } else if len == 2 && bytes.get(5) == Some(&after) && bytes.get(8) == Some(&after) {
            Some(Self::HexPairs(after)).filter(|pairs| pairs.holds_text(bytes))
        } else {
            None
        }
    }

    pub fn disguise(self) -> u8 {
        if self == Self::Base64 { BASE64 } else { HEX }
    }

    /// How many characters stand for three bytes.
    pub fn width(self) -> usize {
        match self {
            Self::Base64 => 4,
            Self::Hex => 6,
            Self::HexPairs(_) => 9,
        }
    }

    pub fn decode(self, bytes: &[u8], out: &mut [u8; PIECE]) -> Piece {
        let whole = PIECE / self.width() * self.width();
        let (read, written) = self.run(&bytes[..bytes.len().min(whole)], out);
        let rest = &bytes[read..];
        let line_end =
            [&b"\n"[..], b"\r\n", b"\\n", b"\\r\\n"].into_iter().find(|end| rest.starts_with(end));
        match line_end {
            Some(end) if self.is_wrapped(read, &rest[end.len()..]) => {
                Piece { read: read + end.len(), written, goes_on: true }
            }
            _ => Piece { read, written, goes_on: read == whole },
        }
    }

    /// A line of prose after the run must keep its first word.
    fn is_wrapped(self, read: usize, next: &[u8]) -> bool {
        let (len, _) = self.run(&next[..next.len().min(24)], &mut [0; PIECE]);
        (self != Self::Base64 || read.is_multiple_of(4))
            && len >= 2
            && (len == 24
                || matches!(next.get(len), None | Some(b'=' | b'\r' | b'\n' | b'\\' | b'"')))
    }

    fn holds_text(self, bytes: &[u8]) -> bool {
        // Pairs of hex digits may stop being spaced, and then hold more.
        let mut out = [0; 2 * PROBE];
        let Some(start) = bytes.get(..PROBE / 3 * self.width()) else { return false };
        // Three bytes first: nearly every long word fails there.
        [&start[..self.width()], start].into_iter().all(|part| {
            let (read, written) = self.run(part, &mut out);
            let text = &out[..written];
            read == part.len()
                && text.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace())
                && str::from_utf8(text).err().is_none_or(|cut| cut.error_len().is_none())
        })
    }

    /// How much was read and written before the first byte that does not belong.
    #[inline]
    fn run(self, bytes: &[u8], out: &mut [u8]) -> (usize, usize) {
        let (mut bits, mut held, mut written) = (0u32, 0, 0);
        for (read, &byte) in bytes.iter().enumerate() {
            let (value, width) = match self {
                Self::Base64 => (SIXTHS[usize::from(byte)], 6),
                Self::HexPairs(between) if byte == between && held == 0 => continue,
                _ => (char::from(byte).to_digit(16).map_or(INVALID, |digit| digit as u8), 4),
            };
            if value == INVALID {
                return (read, written);
            }
            (bits, held) = (bits << width | u32::from(value), held + width);
            if held >= 8 {
                held -= 8;
                out[written] = (bits >> held) as u8;
                written += 1;
            }
        }
        (bytes.len(), written)
    }
}
