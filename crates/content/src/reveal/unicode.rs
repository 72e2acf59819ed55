//! Characters that draw nothing.

use std::{cell::LazyCell, collections::BTreeMap};

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{BidiClass, BinaryProperty, DefaultIgnorableCodePoint, Emoji, Ideographic},
};

use super::{Hidden, Revealed};

const TAGS: u32 = 0xe0000;
/// The only tag sequences that fonts draw. Any other shows as a plain black flag.
const FLAGS: [&str; 3] = ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];

/// Plain text without the characters that hide something. It parses nothing and takes one pass, so
/// it is safe to call anywhere.
pub fn reveal_text(text: &str) -> Revealed {
    let mut visible = String::with_capacity(text.len());
    let mut found = Found::default();
    let right_to_left = LazyCell::new(|| text.chars().any(is_right_to_left));
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    while !rest.is_ascii()
        && let Some(start) = rest.find(is_invisible)
    {
        let (before, from) = rest.split_at(start);
        let (run, after) = from.split_at(from.find(|c| !is_invisible(c)).unwrap_or(from.len()));
        visible.push_str(before);
        let previous = before.chars().next_back().unwrap_or(' ');
        let honest = honest_prefix(previous, run, after.chars().next().unwrap_or(' '));
        visible.push_str(&run[..honest]);
        match &run[honest..] {
            "" | "\u{ad}" => {}
            marks if marks.len() <= 12 && marks.chars().all(is_direction_mark) => {
                if *right_to_left {
                    visible.push_str(marks);
                } else if marks.contains(['\u{202b}', '\u{2067}']) {
                    found.add(marks, before);
                }
            }
            other => found.add(other, before),
        }
        rest = after;
    }
    visible.push_str(rest);
    Revealed { visible, hidden: found.into_hidden() }
}

fn has<P: BinaryProperty>(letter: char) -> bool {
    CodePointSetData::new::<P>().contains(letter)
}

fn is_invisible(letter: char) -> bool {
    letter >= '\u{ad}'
        && (has::<DefaultIgnorableCodePoint>(letter) || matches!(letter, '\u{fff9}'..='\u{fffb}'))
}

fn is_right_to_left(letter: char) -> bool {
    letter >= '\u{590}'
        && !is_invisible(letter)
        && matches!(
            CodePointMapData::<BidiClass>::new().get(letter),
            BidiClass::RightToLeft | BidiClass::ArabicLetter
        )
}

/// Every direction control but the two overrides, which reorder letters.
fn is_direction_mark(letter: char) -> bool {
    matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202c}' | '\u{2066}'..='\u{2069}')
}

/// The scripts whose spelling uses joiners: Arabic to Sinhala, and those of South-East Asia.
fn is_shaped(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{109f}' | '\u{1780}'..='\u{1cff}' | '\u{a800}'..='\u{abff}'
        | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{11000}'..='\u{11fff}')
}

/// The scripts written without spaces, where an invisible one marks the end of a word.
pub(super) fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3000}'..='\u{30ff}')
        || !letter.is_ascii() && has::<Ideographic>(letter)
}

/// How many bytes at the start of a run belong to the writing around it.
fn honest_prefix(previous: char, run: &str, next: char) -> usize {
    let emoji = |letter: char| !letter.is_ascii() && has::<Emoji>(letter);
    if previous == '\u{1f3f4}' {
        let spelt: String = run.chars().take(6).map_while(tag).collect();
        if FLAGS.contains(&spelt.as_str()) {
            return 4 * spelt.len();
        }
    }
    let selector = run.chars().next().filter(|first| match first {
        '\u{fe0e}' | '\u{fe0f}' => {
            next == '\u{20e3}'
                || !previous.is_ascii() && !previous.is_alphabetic()
                || emoji(previous)
        }
        '\u{fe00}'..='\u{fe02}' => previous >= '\u{1000}' && !emoji(previous),
        '\u{e0100}'..='\u{e011f}' => has::<Ideographic>(previous),
        '\u{180b}'..='\u{180f}' => is_shaped(previous),
        _ => false,
    });
    let selector = selector.map_or(0, char::len_utf8);
    let whole = match &run[selector..] {
        "\u{200d}" if emoji(previous) && emoji(next) => true,
        "\u{200c}" | "\u{200d}" | "\u{34f}" | "\u{200d}\u{200c}" | "\u{200c}\u{200d}" => {
            is_shaped(previous) || is_shaped(next)
        }
        "\u{200c}\u{200f}" | "\u{200f}\u{200c}" | "\u{200c}\u{200c}" => is_shaped(previous),
        "\u{200b}" | "\u{2060}" => is_unspaced(previous) || is_unspaced(next),
        _ => false,
    };
    // A selector with more behind it is the first byte of a message.
    let alone = run[selector..].chars().next().and_then(selector_byte).is_none();
    if whole { run.len() } else { selector * usize::from(alone) }
}

fn tag(letter: char) -> Option<char> {
    char::from_u32(u32::from(letter).checked_sub(TAGS)?).filter(char::is_ascii)
}

fn selector_byte(letter: char) -> Option<u8> {
    match u32::from(letter) {
        code @ 0xfe00..=0xfe0f => u8::try_from(code - 0xfe00).ok(),
        code @ 0xe0100..=0xe01ef => u8::try_from(code - 0xe0100 + 16).ok(),
        _ => None,
    }
}

/// Gathered over the whole text, since a message can be spread one character to a word.
#[derive(Default)]
struct Found {
    tags: String,
    selectors: Vec<char>,
    direction: Vec<char>,
    zero_width: Vec<char>,
}

impl Found {
    fn add(&mut self, run: &str, before: &str) {
        if !self.tags.is_empty()
            && (run.len() > 4 && before.len() > 1 || before.contains('\n'))
            && run.starts_with(|letter| tag(letter).is_some())
        {
            self.tags.push('\n');
        }
        for letter in run.chars() {
            if let Some(spelt) = tag(letter) {
                self.tags.push(if spelt.is_control() && spelt != '\n' { ' ' } else { spelt });
            } else if selector_byte(letter).is_some() {
                self.selectors.push(letter);
            } else if is_direction_mark(letter) || matches!(letter, '\u{202d}' | '\u{202e}') {
                self.direction.push(letter);
            } else {
                self.zero_width.push(letter);
            }
        }
    }

    fn into_hidden(self) -> Vec<Hidden> {
        let bytes = self.selectors.iter().copied().filter_map(selector_byte).collect();
        let selectors = readable(bytes).unwrap_or_else(|| counted(&self.selectors));
        let zero_width = as_bits(&self.zero_width).unwrap_or_else(|| counted(&self.zero_width));
        [
            (self.tags.trim().to_owned(), "Unicode tag characters"),
            (selectors, "variation selectors"),
            (zero_width, "zero-width characters"),
            (counted(&self.direction), "bidirectional controls"),
        ]
        .into_iter()
        .filter(|(text, _)| !text.is_empty())
        .map(|(text, how)| Hidden { text, how: how.to_owned() })
        .collect()
    }
}

fn readable(bytes: Vec<u8>) -> Option<String> {
    let text = String::from_utf8(bytes).ok()?.replace(['\u{e}', '\u{f}'], "");
    let plain = !text.chars().any(|letter| letter.is_control() && !letter.is_whitespace());
    (plain && text.chars().any(char::is_alphanumeric)).then_some(text)
}

/// The two commonest characters as noughts and ones, either way round.
fn as_bits(letters: &[char]) -> Option<String> {
    let mut by_count: Vec<_> = counts(letters).into_iter().collect();
    by_count.sort_by_key(|&(_, count)| count);
    let [.., (first, _), (second, _)] = by_count[..] else { return None };
    let bits: Vec<char> = letters.iter().copied().filter(|&c| c == first || c == second).collect();
    [first, second].into_iter().find_map(|one| {
        let byte = |bits: &[char]| bits.iter().fold(0, |sum, &bit| sum << 1 | u8::from(bit == one));
        readable(bits.chunks_exact(8).map(byte).collect()).filter(|text| text.len() > 1)
    })
}

fn counts(letters: &[char]) -> BTreeMap<char, usize> {
    let mut counts = BTreeMap::new();
    letters.iter().for_each(|&letter| *counts.entry(letter).or_default() += 1);
    counts
}

fn counted(letters: &[char]) -> String {
    let name = |(letter, count)| format!("{count} × U+{:04X}", u32::from(letter));
    counts(letters).into_iter().map(name).collect::<Vec<_>>().join(", ")
}
