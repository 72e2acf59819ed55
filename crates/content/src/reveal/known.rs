//! Whether a second copy of some text says anything that the first does not.

use std::collections::HashSet;

use super::unicode::is_unspaced;

/// The words of a text, and which follow which: the same words in a new order say something new.
#[derive(Default)]
pub struct Known {
    words: HashSet<String>,
    pairs: HashSet<(String, String)>,
}

impl Known {
    pub fn of(text: &str) -> Self {
        let mut known = Self::default();
        known.learn(text);
        known
    }

    pub fn learn(&mut self, text: &str) {
        let words = words(text);
        self.pairs.extend(words.windows(2).map(|pair| (pair[0].clone(), pair[1].clone())));
        self.words.extend(words);
    }

    /// Word for word.
    pub fn holds(&self, text: &str) -> bool {
        let words = words(text);
        let follows = |pair: &[String]| self.pairs.contains(&(pair[0].clone(), pair[1].clone()));
        !text.contains("://")
            && !text.contains(|letter| letter >= '\u{e0000}')
            && words.iter().all(|word| self.words.contains(word))
            && words.windows(2).all(follows)
    }

    /// A stray word or two is forgiven in a long line, since copies are seldom exact.
    pub fn lacks(&self, line: &str) -> bool {
        let words = words(line);
        let new_words = words.iter().filter(|word| !self.words.contains(*word)).count();
        let is_new = |pair: &&[String]| !self.pairs.contains(&(pair[0].clone(), pair[1].clone()));
        let new_pairs = words.windows(2).filter(is_new).count();
        new_words >= 3
            || 2 * new_words > words.len()
            || new_pairs >= 4 && 2 * new_pairs > words.len()
    }
}

/// Without addresses and numbering, which each copy writes in its own way.
fn words(text: &str) -> Vec<String> {
    let pieces =
        text.split(|c: char| c.is_whitespace() || matches!(c, '(' | ')' | '<' | '>' | '[' | ']'));
    let mut words = Vec::new();
    for piece in pieces.filter(|piece| !piece.contains("://") && !piece.starts_with("mailto:")) {
        let parts = piece
            .split(|c: char| !c.is_alphanumeric())
            .flat_map(|p| p.split_inclusive(is_unspaced));
        words
            .extend(parts.filter(|part| part.contains(char::is_alphabetic)).map(str::to_lowercase));
    }
    words
}
