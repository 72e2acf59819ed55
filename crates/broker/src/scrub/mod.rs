//! Finds vault secrets in bytes, and writes `*` over them so that lengths stay the same.

pub mod issued;
mod needle;
mod stream;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, MatchKind};
pub use needle::RESERVED;
use needle::{Escape, Match, Needle, escape};
pub use stream::Scrubbing;

const MASK: u8 = b'*';
/// A shorter secret may be an ordinary word, so it is only looked for where it was sent.
const SHORTEST_UNIQUE: usize = 12;
const HEAD: usize = 8;
const LONGEST_ESCAPE: usize = 6;

pub struct Scrubber {
    /// A name may have several values, such as a refresh token and its access tokens.
    names: Vec<String>,
    /// Each value's name and length.
    secrets: Vec<(usize, usize)>,
    /// Each with the index of its value.
    needles: Vec<(Needle, usize)>,
    /// Finds where a needle begins unescaped.
    heads: AhoCorasick,
    by_first_byte: Vec<Vec<usize>>,
    /// Every two adjacent bytes of a needle, with that needle and the offset after them; sorted.
    pairs: Vec<([u8; 2], u32, u32)>,
    has_pair: Vec<u64>,
    shortest: usize,
}

/// Which of the short secrets to look for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sought {
    All,
    Unique,
    /// The names whose secrets were sent.
    UniqueAnd([usize; 4]),
}

impl Sought {
    fn was_sent(self, name: usize) -> bool {
        matches!(self, Self::UniqueAnd(sent) if sent.contains(&name))
    }
}

#[derive(Default)]
struct Findings {
    whole: Vec<Range<usize>>,
    /// The name of one of them.
    name: Option<usize>,
    /// Needles that the text ends in the middle of: start, bytes matched and name.
    begun: Vec<(usize, usize, usize)>,
}

impl Scrubber {
    pub fn new<'a>(secrets: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self, BuildError> {
        let (mut names, mut values, mut needles) = (Vec::new(), Vec::new(), Vec::new());
        for (name, value) in
            secrets.map(|(name, value)| (name, value.trim())).filter(|(_, value)| !value.is_empty())
        {
            needles
                .extend(Needle::forms_of(value).into_iter().map(|needle| (needle, values.len())));
            let known = names.iter().position(|known| known == name);
            values.push((known.unwrap_or(names.len()), value.len()));
            names.extend(known.is_none().then(|| name.to_owned()));
        }
        let mut heads: Vec<&[u8]> = needles
            .iter()
            .map(|(needle, _)| &needle.bytes[..needle.bytes.len().min(HEAD)])
            .collect();
        heads.sort_unstable();
        heads.dedup();
        let heads = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .kind(Some(AhoCorasickKind::DFA))
            .build(heads)?;
        let (mut by_first_byte, mut pairs, mut has_pair) =
            (vec![Vec::new(); 256], Vec::new(), vec![0; 1024]);
        for (index, (needle, _)) in needles.iter().enumerate() {
            by_first_byte[usize::from(needle.bytes[0])].push(index);
            for (offset, &pair) in needle.bytes.array_windows().enumerate() {
                pairs.push((pair, index as u32, offset as u32 + 2));
                let (word, bit) = place_of(pair);
                has_pair[word] |= bit;
            }
        }
        pairs.sort_unstable();
        let shortest = needles.iter().map(|(needle, _)| needle.bytes.len()).min().unwrap_or(0);
        Ok(Self {
            names,
            secrets: values,
            needles,
            heads,
            by_first_byte,
            pairs,
            has_pair,
            shortest,
        })
    }

    /// The most bytes that one echo can take up.
    pub fn longest_echo(&self) -> u64 {
        self.needles
            .iter()
            .map(|(needle, _)| (needle.bytes.len() * LONGEST_ESCAPE) as u64)
            .max()
            .unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.needles.is_empty()
    }

    /// What to look for in the reply to a request that carried these credentials.
    pub fn sought_for<'a>(&self, credentials: impl Iterator<Item = &'a str>) -> Sought {
        let mut sent = credentials.filter_map(|name| self.names.iter().position(|it| it == name));

        sent.next().map_or(Sought::Unique, |first| {
            Sought::UniqueAnd(std::array::from_fn(|at| {
                if at == 0 { first } else { sent.next().unwrap_or(first) }
            }))
        })
    }

    pub fn finds(&self, text: &[u8], sought: Sought) -> bool {
        !self.find(text, sought, false).whole.is_empty()
    }

    pub fn name_in(&self, text: &[u8]) -> Option<&str> {
        Some(&self.names[self.find(text, Sought::Unique, false).name?])
    }

    pub fn scrub<'a>(&self, text: &'a [u8], sought: Sought) -> Cow<'a, [u8]> {
        let mut text = Cow::Borrowed(text);
        for range in self.find(&text, sought, false).whole {
            text.to_mut()[range].fill(MASK);
        }
        text
    }

    /// The first `length` bytes, scrubbed even of a secret that the cut runs through.
    pub fn view(&self, text: &[u8], length: usize) -> Vec<u8> {
        let mut view = text[..text.len().min(length)].to_vec();
        let findings = self.find(&view, Sought::All, text.len() > length);
        let cut = findings
            .begun
            .into_iter()
            .filter(|begun| begun.1 >= HEAD / 2)
            .map(|begun| begun.0..length);
        findings.whole.into_iter().chain(cut).for_each(|range| view[range].fill(MASK));
        view
    }

    pub fn scrub_text(&self, text: String) -> String {
        match self.scrub(text.as_bytes(), Sought::All) {
            Cow::Borrowed(_) => text,
            Cow::Owned(masked) => String::from_utf8_lossy(&masked).into_owned(),
        }
    }

    /// A needle either begins with its plain head, or runs plainly up to an escape, a line end or
    /// the end of the text. Both are cheap to find, so only those places are read closely.
    fn find(&self, text: &[u8], sought: Sought, continues: bool) -> Findings {
        let mut findings = Findings::default();
        if self.is_empty() || (!continues && text.len() < self.shortest) {
            return findings;
        }
        let mut read = |start: usize, index: usize| {
            let (needle, secret) = &self.needles[index];
            let (name, length) = self.secrets[*secret];
            if ![needle.bytes[0], b'%', b'\\'].contains(&text[start]) {
                return;
            }
            if sought == Sought::All || sought.was_sent(name) || length >= SHORTEST_UNIQUE {
                match needle.follow(&text[start..]) {
                    Match::Whole(length) => {
                        findings.whole.push(start..start + length);
                        findings.name = Some(name);
                    }
                    Match::Begun(matched) if continues => {
                        findings.begun.push((start, matched, name))
                    }
                    _ => {}
                }
            }
        };
        let starting_with = |byte: u8| self.by_first_byte[usize::from(byte)].iter().copied();

        let mut from = 0;
        while let Some(start) = self.heads.find(&text[from..]).map(|head| from + head.start()) {
            starting_with(text[start]).for_each(|index| read(start, index));
            from = start + 1;
        }
        for at in
            memchr::memchr3_iter(b'%', b'\\', b'\n', text).chain(continues.then_some(text.len()))
        {
            let ends_line = matches!(text.get(at), Some(b'\n') | None);
            let at = at - usize::from(ends_line && text[..at].ends_with(b"\r"));
            match escape(&text[at..text.len().min(at + LONGEST_ESCAPE)]) {
                Escape::Byte { byte, .. } => starting_with(byte).for_each(|index| read(at, index)),
                Escape::Unfinished => (0..self.needles.len()).for_each(|index| read(at, index)),
                Escape::No if matches!(text.get(at), Some(b'%' | b'\\')) => continue,
                Escape::No => {}
            }
            if let Some(&byte) = text[..at].last() {
                starting_with(byte).for_each(|index| read(at - 1, index));
            }
            for &(_, index, offset) in
                text[..at].last_chunk().map_or(&[][..], |pair| self.needles_with(*pair))
            {
                at.checked_sub(offset as usize)
                    .into_iter()
                    .for_each(|start| read(start, index as usize));
            }
        }
        findings
    }

    fn needles_with(&self, pair: [u8; 2]) -> &[([u8; 2], u32, u32)] {
        let (word, bit) = place_of(pair);
        if self.has_pair[word] & bit == 0 {
            return &[];
        }
        let rest = &self.pairs[self.pairs.partition_point(|entry| entry.0 < pair)..];
        &rest[..rest.partition_point(|entry| entry.0 == pair)]
    }
}

fn place_of(pair: [u8; 2]) -> (usize, u64) {
    let number = usize::from(u16::from_be_bytes(pair));
    (number / 64, 1 << (number % 64))
}
