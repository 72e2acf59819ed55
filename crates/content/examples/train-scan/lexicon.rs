//! Compiles the lexicon into a model that has no weights yet.

use esclusa_content::scan::training::*;

use crate::{Result, letters};

const FILES: [&str; 4] = [
    include_str!("lexicon/1-shapes.txt"),
    include_str!("lexicon/2-verbs.txt"),
    include_str!("lexicon/3-things.txt"),
    include_str!("lexicon/4-grammar.txt"),
];

struct Item {
    /// English, Spanish, or the rest.
    language: usize,
    concept: u8,
    text: &'static str,
}

struct Builder {
    bytes: Box<[u8; SIZE]>,
    letters: Model,
    entries: usize,
}

pub fn compile() -> Result<Box<[u8; SIZE]>> {
    let mut bytes = Box::new([0; SIZE]);
    bytes[LETTERS_AT..REASONS_AT].copy_from_slice(&letters::table());
    let mut items = parse(&mut bytes[REASONS_AT..WEIGHTS_AT])?;
    // Whoever comes first keeps a word. Phrases are last, since they go on from a word's entry.
    items.sort_by_key(|item| (item.text.matches('_').count(), item.language));
    let mut builder = Builder { letters: Model(Box::leak(bytes.clone())), bytes, entries: 0 };
    for item in &items {
        builder.add(item.text, item.concept)?;
    }
    for item in &items {
        for disguised in disguises(item) {
            builder.add(&disguised, item.concept)?;
        }
    }
    Ok(builder.bytes)
}

fn parse(reasons: &mut [u8]) -> Result<Vec<Item>> {
    let (mut items, mut count, mut concept) = (Vec::new(), 0, 0);
    for line in FILES.iter().flat_map(|file| file.lines()).filter(|line| !line.starts_with('#')) {
        if line == "[none]" {
            concept = 0;
        } else if let Some(header) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'))
        {
            count += 1;
            concept = count;
            let reason =
                REASONS.iter().position(|(name, _)| header.split(' ').nth(1) == Some(name));
            *reasons.get_mut(usize::from(concept)).ok_or("too many concepts: raise CONCEPTS")? =
                reason.map_or(0, |bit| 1 << bit);
        } else {
            let language = ["en:", "es:"].iter().position(|tag| line.starts_with(tag)).unwrap_or(2);
            let words = line.split_whitespace().skip(usize::from(language < 2));
            items.extend(words.map(|text| Item { language, concept, text }));
        }
    }
    Ok(items)
}

/// As entries of their own, these cost the scanner nothing.
fn disguises(item: &Item) -> Vec<String> {
    let text = item.text;
    if text.starts_with(|first| ('\u{621}'..='\u{64a}').contains(&first)) {
        return ["ال", "و"].map(|joined| format!("{joined}{text}")).into();
    } else if item.language == 2 || text.len() < 3 {
        return Vec::new();
    }
    let rot13 = |letter: char| match letter {
        'a'..='z' => char::from(b'a' + (letter as u8 - b'a' + 13) % 26),
        _ => letter,
    };
    // `1`, `I` and `l` pass for one another.
    let mut forms = vec![text.chars().map(rot13).collect(), text.replace('l', "i")];
    if text.len() > 5 && text.starts_with('i') {
        forms.extend([text.replacen('i', "l", 1), text.replace('i', "l")]);
    }
    forms
}

impl Builder {
    fn add(&mut self, text: &str, concept: u8) -> Result<()> {
        if text.chars().all(|letter| self.letters.fold(letter) == GLYPH) {
            let units: Vec<_> = text.encode_utf16().take(8).collect();
            let key = units.iter().fold(0, |key, &unit| key << 16 | u128::from(unit));
            let head = head(u32::from(key as u16), UNSPACED);
            return self.insert(head, units.len(), key, UNSPACED, concept).map(drop);
        }
        let (mut parts, mut salt) = (text.split('_').peekable(), 0);
        while let Some(part) = parts.next() {
            let (word, bit) = self.word(part)?;
            if parts.peek().is_none() {
                self.insert(word.head(salt), bit, word.key(bit), salt, concept)?;
                break;
            }
            // The entry that the scanner will land on: the word's own, or its longest stem's.
            let known = ([bit].into_iter().chain((3..=word.len.min(LONGEST_STEM)).rev()))
                .find_map(|bit| find(&self.bytes, word.key(bit), salt).ok());
            let slot = match known {
                Some(entry) => usize::from(entry.slot),
                None => self.insert(word.head(salt), bit, word.key(bit), salt, 0)?,
            };
            self.set(SLOTS_AT + 4 * slot, OPENS);
            salt = slot as u32 + 1;
        }
        Ok(())
    }

    /// The word, and its bit in a head.
    fn word(&self, text: &str) -> Result<(Word, usize)> {
        let folded = text.trim_end_matches('*').chars().map(|letter| self.letters.fold(letter));
        let mut letters: Vec<_> = folded.filter(|&folded| folded != INVISIBLE).collect();
        let stem = text.ends_with('*') || letters.len() > 16;
        if letters.len() < if stem { 3 } else { 1 } || letters.iter().any(|&each| each < LETTER) {
            return Err(format!("{text} is too short for a stem, or is not one word").into());
        }
        letters.truncate(if stem { LONGEST_STEM } else { 16 });
        let (len, mut padded) = (letters.len(), [0; 16]);
        padded[..len].copy_from_slice(&letters);
        let word = Word { letters: u128::from_be_bytes(padded), len };
        Ok((word, if stem { len } else { LONGEST_STEM + len }))
    }

    fn insert(
        &mut self,
        head: usize,
        bit: usize,
        key: u128,
        salt: u32,
        concept: u8,
    ) -> Result<usize> {
        let slot = match find(&self.bytes, key, salt) {
            Ok(entry) => return Ok(entry.slot.into()),
            Err(free) => free,
        };
        self.entries += 1;
        if self.entries > SLOTS * 2 / 3 {
            return Err("the lexicon is too large for its table: raise SLOTS".into());
        }
        self.set(HEADS_AT + 4 * head, 1 << bit);
        self.set(SLOTS_AT + 4 * slot, place(key, salt).1 | u32::from(concept));
        Ok(slot)
    }

    fn set(&mut self, at: usize, bits: u32) {
        self.bytes[at..].iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
    }
}
