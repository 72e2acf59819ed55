//! The two ways in which a server may read one path.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// Proxies in front of a service may each decode once.
const DECODINGS: usize = 3;

pub type Segments<'a> = Vec<Cow<'a, str>>;

/// As a server that takes the path literally. A final slash makes no difference.
pub fn literal(path: &str) -> Segments<'_> {
    let path = path.strip_prefix('/').unwrap_or(path);
    let path = path.strip_suffix('/').unwrap_or(path);
    if path.is_empty() { Vec::new() } else { path.split('/').map(decode).collect() }
}

/// As the most lenient server: decoded first, then split, with dots resolved and parameters dropped.
pub fn lenient(path: &str) -> Segments<'_> {
    match decode_fully(path) {
        Cow::Borrowed(path) => resolve(path).into_iter().map(Cow::Borrowed).collect(),
        Cow::Owned(path) => {
            resolve(&path).into_iter().map(|segment| segment.to_owned().into()).collect()
        }
    }
}

/// As a lenient server that parts the path before it decodes, so that `%2F` stays in its segment.
pub fn lenient_in_segments(path: &str) -> Segments<'_> {
    let decoded = |segment| match decode_fully(segment) {
        Cow::Borrowed(segment) => Cow::Borrowed(segment),
        Cow::Owned(segment) => resolve(&segment).join("/").into(),
    };
    resolve(path).into_iter().map(decoded).filter(|segment| !segment.is_empty()).collect()
}

/// Whether any reading has a `..` segment.
pub fn climbs(path: &str) -> bool {
    decode_fully(path).split(['/', '\\', ';']).any(|segment| segment.trim() == "..")
}

fn decode_fully(path: &str) -> Cow<'_, str> {
    let mut decoded = Cow::Borrowed(path);
    for _ in 0..DECODINGS {
        if decoded.contains('%') {
            decoded = decode(&decoded).into_owned().into();
        }
    }
    decoded
}

fn resolve(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split(['\0', '?', '#']).next().unwrap_or_default().split(['/', '\\']) {
        match segment.split(';').next().unwrap_or_default().trim() {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments
}

/// Bytes that are not UTF-8 stay encoded, so that two different paths never become one.
fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8().unwrap_or_else(|_| {
        let piece = |piece: &str| match piece.as_bytes() {
            [b'%', b'0'..=b'7', ..] => percent_decode_str(piece).decode_utf8_lossy().into_owned(),
            _ => piece.to_owned(),
        };
        let mut pieces = text.split('%');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |done, next| done + &piece(&format!("%{next}"))).into()
    })
}

/// What lies between these two at the start of `path`, within one segment.
pub fn between<'a>(path: &'a str, before: &str, after: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(before)?;
    let value = rest.split('/').next()?.strip_suffix(after.split('/').next()?)?;
    (!value.is_empty() && rest.get(value.len()..)?.starts_with(after)).then_some(value)
}
