//! One project's claims, on disk and indexed by their words.

use std::collections::HashMap;

use esclusa_protocol::memory::{Claim, Trust};

use super::pages::Pages;
use crate::journal::now;

const MOST_BYTES: usize = 96 << 20;
/// What a claim takes beside its texts.
const OVERHEAD: usize = 160;
/// Of a word, so that most of its forms find one another.
const STEM: usize = 6;

pub struct Book {
    pub pages: Box<dyn Pages>,
    /// The oldest first.
    claims: Vec<Claim>,
    bytes: usize,
    by_word: HashMap<String, Vec<u32>>,
    by_text: HashMap<blake3::Hash, u32>,
}

impl Book {
    pub fn open(mut pages: Box<dyn Pages>) -> Result<Self, String> {
        let (stored, (claims, bytes, by_word, by_text)) = (pages.read()?, Default::default());
        let mut book = Self { pages, claims, bytes, by_word, by_text };
        stored.into_iter().for_each(|claim| book.index(claim));
        if book.alive().count() < book.claims.len() {
            book.replace(book.alive().cloned().collect())?;
        }
        Ok(book)
    }

    pub fn alive(&self) -> impl DoubleEndedIterator<Item = &Claim> {
        let time = now();
        self.claims.iter().filter(move |claim| time < claim.expires_at)
    }

    /// The same words are the same claim, with the trust and the sources that it has already.
    pub fn add(&mut self, claim: Claim) -> Result<Claim, String> {
        let same = self
            .by_text
            .get(&blake3::hash(claim.claim.as_bytes()))
            .map(|at| &self.claims[*at as usize]);
        if let Some(same) = same.filter(|it| now() < it.expires_at) {
            return Ok(same.clone());
        }
        if self.claims.len() >= self.pages.most_claims() || self.bytes >= MOST_BYTES {
            return Err("this project's memory is full; a person can make room with `esclusa memory forget`".into());
        }
        self.pages.add(&claim)?;
        self.index(claim.clone());
        Ok(claim)
    }

    /// What is left out is gone from the file.
    pub fn replace(&mut self, claims: Vec<Claim>) -> Result<(), String> {
        self.pages.replace(&self.claims, &claims)?;
        (self.claims, self.bytes, self.by_word, self.by_text) = Default::default();
        claims.into_iter().for_each(|claim| self.index(claim));
        Ok(())
    }

    /// The best first. A rare word counts for more, and of equals the newer wins.
    pub fn search(&self, query: &str, most: usize) -> Vec<Claim> {
        let (words, time) = (words(query), now());
        let mut scores = vec![if words.is_empty() { 1.0 } else { 0.0_f32 }; self.claims.len()];
        for holders in words.iter().filter_map(|word| self.by_word.get(word)) {
            let weight = (self.claims.len() as f32 / holders.len() as f32).ln_1p();
            holders.iter().for_each(|at| scores[*at as usize] += weight);
        }
        let mut best: Vec<(f32, &Claim)> = Vec::new();
        for (score, claim) in scores.into_iter().zip(&self.claims).rev() {
            let is_better = score > best.get(most - 1).map_or(0.0, |worst| worst.0);
            if is_better && claim.trust != Trust::Held && time < claim.expires_at {
                best.insert(best.partition_point(|it| it.0 >= score), (score, claim));
                best.truncate(most);
            }
        }
        best.into_iter().map(|(_, claim)| claim.clone()).collect()
    }

    fn index(&mut self, claim: Claim) {
        let at = self.claims.len() as u32;
        words(&claim.claim)
            .into_iter()
            .for_each(|word| self.by_word.entry(word).or_default().push(at));
        self.by_text.insert(blake3::hash(claim.claim.as_bytes()), at);
        self.bytes +=
            OVERHEAD + claim.claim.len() + claim.source.iter().map(String::len).sum::<usize>();
        self.claims.push(claim);
    }
}

/// Each once. Where a script has no spaces, each sign is a word.
fn words(text: &str) -> Vec<String> {
    let stem = |word: &str| match word.contains(char::is_numeric) {
        true => word.to_owned(),
        false => word
            .strip_suffix('s')
            .filter(|it| it.len() > 2)
            .unwrap_or(word)
            .chars()
            .take(STEM)
            .collect(),
    };
    let lower = text.to_lowercase();
    let words = lower
        .split(|it: char| !it.is_alphanumeric())
        .flat_map(|word| word.split_inclusive(|it| ('\u{2e80}'..='\u{9fff}').contains(&it)));
    let mut words: Vec<String> = words.map(stem).collect();
    words.sort_unstable();
    words.dedup();
    words
}
