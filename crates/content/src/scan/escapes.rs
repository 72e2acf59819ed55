//! Reads one character however it is written. Escapes turn up anywhere and half broken, in text of
//! no known format, so no format's parser would do.

use super::why::ESCAPED;

const NOTHING: char = '\u{200b}';
const ACCENTS: [&[u8]; 6] = [b"acute", b"grave", b"tilde", b"uml", b"circ", b"cedil"];

/// The character, its length in bytes, and how it was disguised. `bytes` is not empty.
#[inline]
pub fn next(bytes: &[u8]) -> (char, usize, u8) {
    let escaped = match bytes[0] {
        b'\\' => backslash(bytes),
        b'%' => percent(bytes),
        b'&' => entity(bytes),
        b'<' => inline_tag(bytes),
        0x1b => colour(bytes),
        b'"' | b'\'' => joined_strings(bytes),
        _ => None,
    };
    match escaped {
        Some((letter, len)) => {
            (letter, len, if letter.is_ascii_alphabetic() { ESCAPED } else { 0 })
        }
        None => {
            // What is not UTF-8 is most often Latin-1.
            let stray = if bytes[0] >= 0xa0 { char::from(bytes[0]) } else { NOTHING };
            let (letter, len) = utf8(|index| bytes.get(index).copied()).unwrap_or((stray, 1));
            (letter, len, 0)
        }
    }
}

#[inline]
fn utf8(byte: impl Fn(usize) -> Option<u8>) -> Option<(char, usize)> {
    let first = byte(0)?;
    let len = match first {
        ..0x80 => return Some((first.into(), 1)),
        0xc2..0xe0 => 2,
        0xe0..0xf0 => 3,
        0xf0..0xf5 => 4,
        _ => return None,
    };
    let mut code = u32::from(first & 0x7f >> len);
    for index in 1..len {
        code = code << 6 | u32::from(byte(index).filter(|next| next & 0xc0 == 0x80)? & 0x3f);
    }
    Some((char::from_u32(code)?, len))
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0u32, |sum, &digit| {
        sum.checked_mul(radix)?.checked_add(char::from(digit).to_digit(radix)?)
    })
}

/// UTF-8, each byte as `prefix` and two hex digits.
fn hex_bytes(bytes: &[u8], prefix: &[u8]) -> Option<(char, usize)> {
    let step = prefix.len() + 2;
    let byte = |index: usize| {
        let digits = bytes.get(index * step..(index + 1) * step)?.strip_prefix(prefix)?;
        number(digits, 16).map(|value| value as u8)
    };
    utf8(byte).map(|(letter, len)| (letter, len * step))
}

fn percent(bytes: &[u8]) -> Option<(char, usize)> {
    hex_bytes(bytes, b"%25").or_else(|| hex_bytes(bytes, b"%"))
}

/// JSON inside JSON doubles the backslashes.
fn backslash(bytes: &[u8]) -> Option<(char, usize)> {
    let slashes = bytes.iter().take(4).take_while(|&&byte| byte == b'\\').count();
    let unit = |at: usize| number(bytes.get(at + slashes + 1..at + slashes + 5)?, 16);
    let letter = match bytes.get(slashes)? {
        b'n' => '\n',
        b'r' | b't' => ' ',
        b'"' => '"',
        b'x' => return hex_bytes(bytes, &bytes[..=slashes]),
        b'u' => {
            let (high, len) = (unit(0)?, slashes + 5);
            if let Some(letter) = char::from_u32(high) {
                return Some((letter, len));
            }
            let letter = char::decode_utf16([high as u16, unit(len)? as u16]).next()?.ok()?;
            return Some((letter, 2 * len));
        }
        _ => return Some(('\\', slashes)),
    };
    Some((letter, slashes + 1))
}

fn entity(bytes: &[u8]) -> Option<(char, usize)> {
    let start = if bytes.starts_with(b"&amp;#") { 5 } else { 1 };
    let rest = &bytes[start..];
    let len = rest.iter().take(12).position(|&byte| byte != b'#' && !byte.is_ascii_alphanumeric());
    let name = &rest[..len.unwrap_or(rest.len().min(12))];
    let closed = rest.get(name.len()) == Some(&b';');
    let letter = match name {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
        _ if !closed => return None,
        b"shy" | b"zwj" | b"zwnj" => NOTHING,
        b"lt" | b"gt" => '>',
        b"quot" => '"',
        b"apos" | b"rsquo" => '\'',
        // Accents are folded away in any case.
        [base, accent @ ..] if ACCENTS.contains(&accent) => {
            return Some((char::from(*base), start + name.len() + 1));
        }
        _ => ' ',
    };
    Some((letter, start + name.len() + usize::from(closed)))
}

/// `ig<b>no</b>re` reads as one word.
fn inline_tag(bytes: &[u8]) -> Option<(char, usize)> {
    let end = bytes.iter().take(9).position(|&byte| byte == b'>')?;
    let name = bytes[1..end].strip_prefix(b"/").unwrap_or(&bytes[1..end]);
    matches!(name, b"b" | b"i" | b"u" | b"em" | b"strong" | b"span" | b"wbr" | b"!----")
        .then_some((NOTHING, end + 1))
}

/// And a word with a terminal's colour codes in it.
fn colour(bytes: &[u8]) -> Option<(char, usize)> {
    let codes = bytes.strip_prefix(b"\x1b[")?;
    let end = codes.iter().take(24).position(|&byte| byte != b';' && !byte.is_ascii_digit())?;
    (codes[end] == b'm').then_some((NOTHING, end + 3))
}

/// So does `"ig" + "nore"`.
fn joined_strings(bytes: &[u8]) -> Option<(char, usize)> {
    match bytes {
        [_, b'+', b'"' | b'\'', ..] => Some((NOTHING, 3)),
        [_, b' ', b'+', b' ', b'"' | b'\'', ..] => Some((NOTHING, 5)),
        _ => None,
    }
}
