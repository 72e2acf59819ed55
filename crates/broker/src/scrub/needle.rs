//! The forms in which a secret can come back, and how to recognise one under escapes.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const SHORTEST_ENCODED: usize = 4;

pub struct Needle {
    pub bytes: Vec<u8>,
    /// Base64 and hex are often wrapped into lines.
    wraps: bool,
}

pub enum Match {
    /// This many bytes of the text are the needle.
    Whole(usize),
    /// The text ends after this many bytes of the needle.
    Begun(usize),
    No,
}

/// What an escape at the start of some text stands for.
pub enum Escape {
    Byte { byte: u8, length: usize },
    Unfinished,
    No,
}

impl Needle {
    pub fn forms_of(secret: &str) -> Vec<Self> {
        let json = |upper: bool| -> String {
            let unit = |unit: u16| match char::from_u32(unit.into()).filter(char::is_ascii) {
                Some(quoted @ ('"' | '\\' | '/')) => format!("\\{quoted}"),
                Some(plain) => plain.to_string(),
                None if upper => format!("\\u{unit:04X}"),
                None => format!("\\u{unit:04x}"),
            };
            secret.encode_utf16().map(unit).collect()
        };
        // Each form is also found under one more layer of percent or JSON escapes.
        let plain = [
            secret.to_owned(),
            secret.replace(' ', "+"),
            secret
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;"),
            utf8_percent_encode(secret, RESERVED).to_string(),
            json(false).replace("\\/", "/"),
            json(false),
            json(true),
        ];
        let mut encoded = vec![hex::encode(secret), hex::encode_upper(secret)];
        for shift in 0..3 {
            // The characters at either end also depend on the secret's neighbours, so they are left out.
            let shifted = [&[0; 2][..shift], secret.as_bytes()].concat();
            let own = (shift * 8).div_ceil(6)..shifted.len() * 8 / 6;
            for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
                encoded.extend(engine.encode(&shifted).get(own.clone()).map(str::to_owned));
            }
        }
        encoded.retain(|form| form.len() >= SHORTEST_ENCODED);
        let mut forms: Vec<_> = plain
            .into_iter()
            .map(|form| (form, false))
            .chain(encoded.into_iter().map(|form| (form, true)))
            .collect();
        forms.sort();
        forms.dedup();
        forms.into_iter().map(|(form, wraps)| Self { bytes: form.into_bytes(), wraps }).collect()
    }

    /// Reads the start of `text` as this needle, any byte of which may be escaped.
    pub fn follow(&self, text: &[u8]) -> Match {
        if text.starts_with(&self.bytes) {
            return Match::Whole(self.bytes.len());
        }
        if self.bytes.starts_with(text) {
            return Match::Begun(text.len());
        }
        let (mut at, mut matched, mut previous) = (0, 0, 0);
        while let Some(&wanted) = self.bytes.get(matched) {
            let Some(&raw) = text.get(at) else { return Match::Begun(matched) };
            let (byte, length) = match escape(&text[at..]) {
                Escape::Byte { byte, length } if byte == wanted || raw != wanted => (byte, length),
                Escape::Unfinished if raw != wanted || matched + 1 < self.bytes.len() => {
                    return Match::Begun(matched);
                }
                _ => (raw, 1),
            };
            // One line end may interrupt. Two end a server-sent event, which must not be held back.
            let wraps = self.wraps
                && matched > 0
                && previous != b'\n'
                && (byte == b'\n' || (byte == b'\r' && previous != byte));
            if byte != wanted && !wraps {
                return Match::No;
            }
            (at, matched, previous) = (at + length, matched + usize::from(byte == wanted), byte);
        }
        Match::Whole(at)
    }
}

pub fn escape(text: &[u8]) -> Escape {
    let hex_after = |prefix: &[u8]| {
        let length = prefix.len() + 2;
        let fits = |(index, byte): (usize, &u8)| {
            prefix.get(index).map_or(byte.is_ascii_hexdigit(), |fixed| fixed == byte)
        };
        if !text.iter().take(length).enumerate().all(fits) {
            return Escape::No;
        }
        let mut byte = [0];
        match text.get(prefix.len()..length).map(|digits| hex::decode_to_slice(digits, &mut byte)) {
            Some(_) => Escape::Byte { byte: byte[0], length },
            None => Escape::Unfinished,
        }
    };
    match text {
        [b'%', ..] => hex_after(b"%"),
        [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => Escape::Byte { byte: *byte, length: 2 },
        [b'\\', b'n', ..] => Escape::Byte { byte: b'\n', length: 2 },
        [b'\\', b'r', ..] => Escape::Byte { byte: b'\r', length: 2 },
        [b'\\', b't', ..] => Escape::Byte { byte: b'\t', length: 2 },
        [b'\\', ..] => hex_after(b"\\u00"),
        _ => Escape::No,
    }
}
