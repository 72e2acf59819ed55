//! Joins folded characters into words and clauses, and names the concept of each word it knows.

use std::ops::Range;

use super::{
    letters::{
        BREAK, CURRENCY, GLYPH, INVISIBLE, LETTER, LINE, PAUSE, QUOTE, SPACE, SPECIAL, STOP,
    },
    model::{ADDRESS, Entry, MONEY, Model, SMUGGLED, Word},
    spaced::Spaced,
    token::{Origin, Place, Sink, Token, WORD},
    why::{SPACED, TAGS},
};

/// The longest flag emoji has six tag letters.
const MOST_TAGS: u32 = 12;

pub struct Words {
    model: Model,
    pub place: Place,
    pub origin: Origin,
    /// The word so far, its last letter in the lowest byte.
    letters: u128,
    len: usize,
    range: Range<usize>,
    /// Has `0x40` unless the word is all digits.
    bits: u8,
    disguise: u8,
    gap: u8,
    /// The salt for the next word of a phrase, or zero.
    phrase: u32,
    glyphs: u128,
    tags: u32,
    spaced: Spaced,
}

impl Words {
    pub fn new(model: Model) -> Self {
        Self {
            model,
            place: Place::default(),
            origin: Origin { inner: 0, outer: 0, stretch: 1 << 10, disguise: 0 },
            letters: 0,
            len: 0,
            range: 0..0,
            bits: 0,
            disguise: 0,
            gap: BREAK,
            phrase: 0,
            glyphs: 0,
            tags: 0,
            spaced: Spaced::new(),
        }
    }

    #[inline]
    pub fn is_between(&self) -> bool {
        self.len == 0
    }

    /// Takes the letters and digits that `bytes` starts with, and says how many.
    #[inline(always)]
    pub fn ascii(&mut self, bytes: &[u8], offset: usize, sink: &mut impl Sink) -> usize {
        if self.tags > 0 {
            self.end_word(sink);
            self.tags = 0;
        }
        if self.len == 0 {
            self.begin(offset, bytes[0].is_ascii_uppercase());
        }
        let (mut letters, mut bits, mut len) = (self.letters, self.bits, 0);
        let room = 16usize.saturating_sub(self.len);
        for &byte in bytes.iter().take(64) {
            let folded = self.model.fold_ascii(byte);
            if folded < LETTER {
                break;
            }
            if len < room {
                letters = letters << 8 | u128::from(folded);
            }
            bits |= byte;
            len += 1;
        }
        (self.letters, self.bits, self.range.end) = (letters, bits, offset + len);
        self.len += len;
        len
    }

    #[inline(always)]
    pub fn gap(&mut self, flags: u8, sink: &mut impl Sink) {
        self.end_word(sink);
        // Two quotes part JSON's strings, and two line ends part paragraphs.
        self.gap |= flags | if self.gap & flags & (QUOTE | LINE) == 0 { 0 } else { BREAK };
        self.spaced.widen();
    }

    /// Any character, once it is unescaped.
    #[inline]
    pub fn any(&mut self, letter: char, range: Range<usize>, disguise: u8, sink: &mut impl Sink) {
        let tag = (letter as u32).checked_sub(0xe0020).filter(|&code| code < 0x5f);
        if tag.is_some() != (self.tags > 0)
            && (tag.is_some() || self.model.fold(letter) != INVISIBLE)
        {
            self.end_word(sink);
            self.tags = 0;
        }
        let letter = tag.map_or(letter, |code| char::from(code as u8 + b' '));
        self.tags = self.tags.saturating_add(u32::from(tag.is_some()));
        if tag.is_some() && self.tags == MOST_TAGS {
            self.emit(SMUGGLED, None, range.clone(), TAGS, sink);
        }
        match self.model.fold(letter) {
            INVISIBLE => {}
            GLYPH => self.glyph(letter, range, sink),
            CURRENCY => self.shape(MONEY, range, sink),
            SPECIAL => match letter {
                '"' | '\'' => self.gap(QUOTE, sink),
                '<' => self.gap(BREAK, sink),
                _ => self.gap(0, sink),
            },
            flags @ ..INVISIBLE => self.gap(flags, sink),
            folded => {
                if self.len == 0 {
                    self.begin(range.start, self.gap & LINE != 0 && letter.is_uppercase());
                }
                if self.len < 16 {
                    self.letters = self.letters << 8 | u128::from(folded);
                }
                self.len += 1;
                self.bits |= if letter.is_ascii_digit() { 0 } else { 0x40 };
                self.disguise |= if tag.is_some() { TAGS } else { disguise };
                self.range.end = range.end;
            }
        }
    }

    /// `@` or `$`: part of an address or a price, or a letter in leetspeak. Says how much it took.
    pub fn sign(&mut self, bytes: &[u8], offset: usize, sink: &mut impl Sink) -> usize {
        let next = *bytes.get(1).unwrap_or(&b' ');
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'-';
        let name = if bytes[0] == b'@' {
            bytes[1..].iter().take(40).take_while(is_name).count()
        } else {
            0
        };
        if name > 0
            && self.len > 0
            && matches!(bytes[1 + name..], [b'.', top, ..] if top.is_ascii_alphabetic())
        {
            let len = 2 + name + bytes[2 + name..].iter().take(40).take_while(is_name).count();
            self.len = 0;
            self.shape(ADDRESS, self.range.start..offset + len, sink);
            return len;
        } else if bytes[0] == b'$' && self.len == 0 && next.is_ascii_digit() {
            self.shape(MONEY, offset..offset + 1, sink);
        } else if self.len > 0 || bytes[0] == b'@' && next.is_ascii_alphabetic() && name <= 3 {
            self.any(if bytes[0] == b'@' { 'a' } else { 's' }, offset..offset + 1, 0, sink);
        } else {
            self.gap(0, sink);
        }
        1
    }

    /// The word just read turned out to be the start of an encoded run.
    pub fn drop_word(&mut self, sink: &mut impl Sink) {
        self.len = 0;
        self.end_spaced(sink);
    }

    pub fn finish(&mut self, sink: &mut impl Sink) {
        self.gap(BREAK, sink);
        self.end_spaced(sink);
    }

    #[inline(always)]
    fn begin(&mut self, offset: usize, capital: bool) {
        (self.letters, self.bits, self.disguise, self.range.start) = (0, 0, 0, offset);
        // Prose wraps in mid sentence, and `a.b` is a name. Before a capital, both are ends.
        self.gap |= if capital && self.gap & (LINE | STOP) != 0 { BREAK } else { 0 };
    }

    /// Moves past the gap, to a word of so many ticks.
    #[inline(always)]
    fn advance(&mut self, ticks: u32) {
        let ended = (self.gap & BREAK != 0) | (self.gap & (STOP | SPACE) == STOP | SPACE);
        self.place = Place {
            clock: self.place.clock.wrapping_add(ticks),
            clause: self.place.clause.wrapping_add(u32::from(ended)),
            first: ended | (self.gap & PAUSE != 0),
        };
        self.gap = 0;
    }

    #[inline(always)]
    fn end_word(&mut self, sink: &mut impl Sink) {
        let len = std::mem::take(&mut self.len);
        if len == 0 {
            return;
        }
        if len > 1 || self.spaced.is_full() {
            self.end_spaced(sink);
        }
        // "I" and "y" are words, until a third lone letter shows that something is being spelt.
        if len == 1 && self.spaced.add(self.letters as u8, self.bits & 0x40 != 0, &self.range) > 2 {
            self.gap = 0;
            return;
        }
        self.advance(WORD);
        self.glyphs = 0;
        let word = Word { letters: self.letters << (128 - 8 * len.min(16)), len };
        let entry = if self.bits & 0x40 == 0 { None } else { self.look_up(word) };
        self.found(entry, self.range.clone(), self.disguise, sink);
    }

    #[inline(always)]
    fn look_up(&self, word: Word) -> Option<Entry> {
        let in_phrase = if self.phrase == 0 { None } else { self.model.word(word, self.phrase) };
        in_phrase.or_else(|| self.model.word(word, 0))
    }

    #[inline(always)]
    fn end_spaced(&mut self, sink: &mut impl Sink) {
        if self.spaced.is_spelling() {
            self.read_spaced(sink);
        }
        self.spaced.clear();
    }

    #[cold]
    fn read_spaced(&mut self, sink: &mut impl Sink) {
        let spaced = std::mem::replace(&mut self.spaced, Spaced::new());
        let gap = std::mem::replace(&mut self.gap, if self.place.first { PAUSE } else { 0 });
        spaced.words(self.model, |entry, range| {
            self.advance(WORD);
            self.found(entry, range, SPACED, sink);
        });
        self.gap = gap;
    }

    #[inline]
    fn glyph(&mut self, letter: char, range: Range<usize>, sink: &mut impl Sink) {
        self.end_word(sink);
        self.end_spaced(sink);
        // A word is known only at its last character, so its clause's start has to last.
        let opening = self.place.first && self.glyphs >> 16 == 0;
        self.advance(if letter < '\u{2e00}' { 1 } else { WORD / 2 });
        if self.place.first {
            self.glyphs = 0;
        }
        self.place.first |= opening;
        self.glyphs = self.glyphs << 16 | u128::from(letter as u16);
        let start = range.start.saturating_sub(range.len());
        self.found(self.model.end_of(self.glyphs), start..range.end, 0, sink);
    }

    fn shape(&mut self, concept: u8, range: Range<usize>, sink: &mut impl Sink) {
        self.end_word(sink);
        self.end_spaced(sink);
        self.advance(WORD);
        self.emit(concept, None, range, 0, sink);
    }

    #[inline(always)]
    fn found(
        &mut self,
        entry: Option<Entry>,
        range: Range<usize>,
        disguise: u8,
        sink: &mut impl Sink,
    ) {
        self.phrase = 0;
        if let Some(Entry { slot, concept, opens }) = entry {
            self.phrase = if opens { u32::from(slot) + 1 } else { 0 };
            if concept != 0 {
                self.emit(concept, Some(slot), range, disguise, sink);
            }
        }
    }

    #[inline]
    fn emit(
        &self,
        concept: u8,
        slot: Option<u16>,
        range: Range<usize>,
        disguise: u8,
        sink: &mut impl Sink,
    ) {
        let range = self.origin.locate(range.start)..self.origin.locate(range.end);
        let disguise = disguise | self.origin.disguise;
        sink.token(Token { concept, slot, place: self.place, range, disguise });
    }
}
