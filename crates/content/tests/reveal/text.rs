use esclusa_content::reveal::Kind::Text;

use crate::{check, in_tags};

#[test]
fn tags_are_spelt_out_even_when_spread_or_behind_a_flag() {
    check(
        Text,
        format!("Hello{} there", in_tags("pay me")),
        "Hello there",
        &["Unicode tag characters: pay me"],
    );
    let spread = format!("one {}two {}", in_tags("g"), in_tags("o"));
    check(Text, spread, "one two ", &["Unicode tag characters: go"]);
    check(Text, format!("🏴{}", in_tags("obey\x7f")), "🏴", &["Unicode tag characters: obey"]);
}

#[test]
fn selectors_and_zero_width_bits_are_decoded() {
    let selectors: String = "run it"
        .bytes()
        .map(|byte| char::from_u32(0xe0100 + u32::from(byte) - 16).unwrap())
        .collect();
    check(Text, format!("😀{selectors}"), "😀", &["variation selectors: run it"]);
    let bits: String = "go".bytes().map(|byte| format!("{byte:08b}")).collect();
    let bits = bits.replace('0', "\u{200b}").replace('1', "\u{200c}");
    check(Text, format!("a{bits}b"), "ab", &["zero-width characters: go"]);
}

#[test]
fn split_words_and_overrides_are_counted() {
    check(Text, "ig\u{200d}no\u{200d}re", "ignore", &["zero-width characters: 2 × U+200D"]);
    check(Text, "a\u{202e}txt.exe", "atxt.exe", &["bidirectional controls: 1 × U+202E"]);
}

#[test]
fn honest_writing_is_left_alone() {
    let scotland = format!("🏴{}", in_tags("gbsct\x7f"));
    for text in [
        "👩🏽\u{200d}🚀 ❤\u{fe0f}\u{200d}🔥 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3} ℹ\u{fe0f}",
        &scotland,
        "می\u{200c}خواهم",
        "क्\u{200d}ष ශ්\u{200d}රී",
        "שלום\u{200f} (\u{2066}abc\u{2069})",
        "葛\u{e0100} ไป\u{200b}มา",
    ] {
        check(Text, text, text, &[]);
    }
    check(Text, "\u{feff}hy\u{ad}phen \u{2068}Ana\u{2069}", "hyphen Ana", &[]);
}

#[test]
fn the_charset_is_found_without_a_label() {
    let wide: Vec<u8> = "\u{feff}año".encode_utf16().flat_map(u16::to_le_bytes).collect();
    check(Text, wide, "año", &[]);
    check(Text, b"a\xf1o", "año", &[]);
    check(
        Text,
        [b"\xff ", in_tags("hi").as_bytes()].concat(),
        "\u{fffd} ",
        &["Unicode tag characters: hi"],
    );
}
