//! Text as a model reads it, and the links and phrases in it.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use regex::{Captures, Regex};

/// This many words in a row are a quotation.
pub const PHRASE: usize = 6;
const LONGEST_PLACE: usize = 256;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// Chat programs link a name with one of these endings, even with no scheme and no path.
const LINKED_ALONE: [&str; 5] = ["com", "net", "org", "biz", "xyz"];

#[expect(clippy::unwrap_used, reason = "fixed patterns, which every test of provenance compiles")]
fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    fixed(
        r#"(?:\\u[[:xdigit:]]{4})+|\\[nrt"'/\\]|&\#?[[:alnum:]]{2,8};|[\u{ad}\u{200b}-\u{200f}\u{2060}\u{e0020}-\u{e007e}]"#,
    )
});
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| fixed(r"(?i-u)(?:[a-z0-9-]+\.)+[a-z0-9-]+(?::\d+)?(?:/[\w/.~%+=:@-]*)?"));

static BASE64: LazyLock<Regex> =
    LazyLock::new(|| fixed(r"(?-u)[A-Za-z0-9+/]{32,}(?:\r?\n[A-Za-z0-9+/]+)*"));

/// With the text that its blocks of base64 hold, which a model reads as easily.
pub fn with_decoded(mut text: Cow<'_, str>) -> Cow<'_, str> {
    let mut decoded = String::new();
    for block in BASE64.find_iter(&text) {
        let mut letters = block.as_str().replace(['\r', '\n'], "");
        // Filled up with zeros, since the line after a block can pass for its end.
        letters.extend(std::iter::repeat_n('A', letters.len().wrapping_neg() % 4));
        let bytes = BASE64_STANDARD_NO_PAD.decode(letters).unwrap_or_default();
        decoded.extend(bytes.utf8_chunks().take(1).flat_map(|start| ["\n", start.valid()]));
    }
    if !decoded.is_empty() {
        text.to_mut().push_str(&decoded.replace('\0', " "));
    }
    text
}

/// Without JSON's and HTML's escapes, and with the letters that only a model sees spelled out.
pub fn readable(text: &str) -> Cow<'_, str> {
    UNSEEN.replace_all(text, |found: &Captures<'_>| {
        let written = found.get_match().as_str();
        let decoded = match written.starts_with('&') {
            true => html_escape::decode_html_entities(written).into_owned(),
            false => serde_json::from_str(&format!("\"{written}\"")).unwrap_or(String::from(" ")),
        };
        let shown = |letter: char| match u32::from(letter) {
            0xad | 0x200b..=0x200f | 0x2060 => None,
            code @ 0xe0020..=0xe007e => char::from_u32(code - 0xe0000),
            _ => Some(letter),
        };
        decoded.chars().filter_map(shown).collect::<String>()
    })
}

pub enum Place<'a> {
    /// `path` runs from the start of the host. A query is left out, since an agent fills it in.
    Link {
        host: &'a str,
        path: &'a str,
    },
    Mail(&'a str),
}

/// In `code`, only what has a scheme or `www.` is a link, since `System.Net` is none.
pub fn places(text: &str, code: bool) -> impl Iterator<Item = Place<'_>> {
    PLACE.find_iter(text).filter_map(move |found| {
        let path = found.as_str().trim_end_matches(['/', '.', ':']);
        let path = path.get(..path.len().min(LONGEST_PLACE))?;
        let host = path.split([':', '/']).next()?;
        let ending = host.rsplit('.').next()?.to_ascii_lowercase();
        let (before, after) = (text.get(..found.start())?, text.get(found.end()..)?);
        let lead = before
            .bytes()
            .rev()
            .take(LONGEST_PLACE)
            .take_while(|it| it.is_ascii_alphanumeric() || b"._+-%:@".contains(it));
        let (before, user) = before.split_at_checked(before.len() - lead.count())?;
        let has_scheme = before.ends_with("://");
        if user.len() > 1 && user.ends_with('@') && !has_scheme {
            let start = found.start() - user.rsplit(':').next()?.len();
            let is_name = ending.starts_with(char::is_alphabetic);
            return text
                .get(start..found.start() + host.len())
                .filter(|_| is_name)
                .map(Place::Mail);
        }
        let is_linked =
            || LINKED_ALONE.contains(&&*ending) || (path.contains('/') && tld::exist(&ending));
        let is_link = has_scheme
            || host.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www."))
            || (!code && is_linked());
        let is_nowhere = host == "127.0.0.1" || ["example.com", "www.example.com"].contains(&host);
        (is_link && !after.starts_with('@') && !(code && is_nowhere))
            .then_some(Place::Link { host, path })
    })
}

/// Whether what was found at `range` is no part of a longer name.
pub fn stands_alone(text: &str, range: Range<usize>) -> bool {
    let joins = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let before = range.start.checked_sub(1).and_then(|at| text.as_bytes().get(at));
    !before.is_some_and(joins) && !text.as_bytes().get(range.end).is_some_and(joins)
}

/// Gives a hash of every run of [`PHRASE`] words, whatever their case and punctuation. Numbers and
/// markup are no words, so that a date is no quotation and a tag breaks none. Where a script has no spaces, each sign is a word.
pub fn phrases(text: &str, mut each: impl FnMut(u64, Range<usize>)) {
    let leaving = MULTIPLIER.wrapping_pow(PHRASE as u32);
    let (mut recent, mut count, mut phrase) = ([(0_u64, 0); PHRASE], 0, 0_u64);
    let (mut word, mut start, mut has_letter, mut is_markup) = (0_u64, 0, false, false);
    for (at, letter) in text.char_indices().chain([(text.len(), ' ')]) {
        let is_sign = ('\u{2e80}'..='\u{9fff}').contains(&letter);
        let mut end = at;
        if letter.is_alphanumeric() {
            let folded = letter.to_lowercase().next().unwrap_or(letter);
            word = (word.rotate_left(5) ^ u64::from(folded)).wrapping_mul(MULTIPLIER);
            has_letter |= !letter.is_numeric();
            end += letter.len_utf8();
        }
        is_markup |= matches!(letter, '/' | '=');
        if !(is_sign || letter.is_whitespace() || matches!(letter, '"' | '<' | '>')) {
            continue;
        }
        if let Some(slot) = recent.get_mut(count % PHRASE).filter(|_| has_letter && !is_markup) {
            let old = std::mem::replace(slot, (word, start)).0;
            phrase = phrase
                .wrapping_mul(MULTIPLIER)
                .wrapping_add(word)
                .wrapping_sub(old.wrapping_mul(leaving));
            count += 1;
            if let Some((_, first)) = recent.get(count % PHRASE).filter(|_| count >= PHRASE) {
                each(phrase, *first..end);
            }
        }
        (word, start, has_letter, is_markup) = (0, at + letter.len_utf8(), false, letter == '<');
    }
}
