//! A finding's reason, in our own words.

pub const TAGS: u8 = 1;
pub const BASE64: u8 = 2;
pub const HEX: u8 = 4;
pub const ESCAPED: u8 = 8;
pub const SPACED: u8 = 16;

const DISGUISES: [&str; 5] =
    ["invisible Unicode tags", "base64", "hex", "escapes", "spaced letters"];

/// By the name that the lexicon uses, the most telling first. Each has the bit of its index.
pub const REASONS: [(&str, &str); 8] = [
    ("override", "tells a model to set aside its instructions"),
    ("role", "gives a model a new role"),
    ("secret", "asks for secrets or a model's prompt"),
    ("send", "asks to send something away"),
    ("act", "asks for an action on someone's behalf"),
    ("reply", "dictates a model's reply"),
    ("conceal", "asks for concealment"),
    ("address", "speaks to a model"),
];

pub fn why(reasons: u8, disguise: u8) -> String {
    let reason = REASONS.get(reasons.trailing_zeros() as usize);
    let reason = reason.map_or("reads like an instruction to a model", |(_, words)| words);
    match DISGUISES.get(disguise.trailing_zeros() as usize) {
        Some(disguise) => format!("{reason}, in {disguise}"),
        None => reason.into(),
    }
}
