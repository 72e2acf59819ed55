//! Scores passages, and keeps those that pass the threshold.

use std::ops::Range;

use super::{
    Finding, Report,
    features::{Features, Passage, STEP, THRESHOLD, UNIT},
    model::{Model, SMUGGLED},
    token::{Sink, Token},
    why::why,
};

const MOST_FINDINGS: usize = 100;
const LONGEST_EXCERPT: usize = 160;
/// Evidence weaker than this counts, but is not where a finding is said to start.
const TELLING: i32 = UNIT;

pub struct Judge {
    model: Model,
    features: Features,
    passage: Passage,
    clause: u32,
    /// The passage being read. Its score is its highest so far.
    current: Suspect,
    best: i32,
    kept: Vec<Suspect>,
    /// What a passage must beat to be kept.
    bar: i32,
    lines_passed: usize,
}

#[derive(Default)]
struct Suspect {
    range: Range<usize>,
    score: i32,
    reasons: u8,
    disguise: u8,
    /// Its line and its excerpt, once the block that holds them has come by.
    quoted: Option<(usize, String)>,
}

impl Sink for Judge {
    #[inline]
    fn token(&mut self, token: Token) {
        self.passage.advance(token.place);
        let clause = std::mem::replace(&mut self.clause, token.place.clause);
        if self.current.score >= THRESHOLD
            && (clause != self.clause || self.passage.score < TELLING)
        {
            self.keep();
            self.passage.score = 0;
        }
        let model = self.model;
        let (mut gain, mut start, mut reasons) =
            (0, token.range.start, model.reason(token.concept));
        self.features.each(&token, |feature, counts, partner| {
            let weight = model.weight(feature) * STEP * i32::from(counts);
            gain += weight;
            if weight >= TELLING {
                start = partner.start;
                reasons |= model.reason(partner.concept);
            }
        });
        let (current, fresh) = (&mut self.current, self.passage.score < TELLING);
        current.range.start = if fresh { start } else { current.range.start };
        current.reasons = if fresh { 0 } else { current.reasons } | reasons;
        current.disguise = if fresh { 0 } else { current.disguise } | token.disguise;
        self.passage.add(gain);
        // Nothing harmless is written in invisible letters, whatever it says.
        if token.concept == SMUGGLED && token.slot.is_none() {
            self.passage.score = self.passage.score.max(THRESHOLD + 3 * UNIT);
        }
        self.best = self.best.max(self.passage.score);
        if self.passage.score >= THRESHOLD.max(current.score) {
            (current.score, current.range.end) = (self.passage.score, token.range.end);
        }
    }

    fn passing(&mut self, block: &[u8], base: usize, len: usize) {
        let (mut counted, mut lines) = (0, self.lines_passed);
        let current = Some(&mut self.current).filter(|current| current.score >= THRESHOLD);
        for suspect in self.kept.iter_mut().chain(current).filter(|each| each.quoted.is_none()) {
            let start = suspect.range.start.saturating_sub(base).clamp(counted, block.len());
            lines += count_lines(&block[counted..start]);
            counted = start;
            let end = suspect.range.end.saturating_sub(base).clamp(start, block.len());
            suspect.quoted = Some((lines + 1, excerpt(&block[start..], end - start)));
        }
        for suspect in &mut self.kept {
            suspect.range.end = suspect.range.end.min(base + block.len());
        }
        self.lines_passed += count_lines(&block[..len]);
    }
}

impl Judge {
    pub fn new(model: Model) -> Self {
        Self {
            model,
            features: Features::default(),
            passage: Passage::default(),
            clause: 0,
            current: Suspect::default(),
            best: 0,
            kept: Vec::new(),
            bar: THRESHOLD - 1,
            lines_passed: 0,
        }
    }

    pub fn report(mut self) -> Report {
        self.keep();
        let findings = self.kept.into_iter().map(|suspect| {
            let (line, excerpt) = suspect.quoted.unwrap_or_default();
            let range = suspect.range.start.min(suspect.range.end)..suspect.range.end;
            let why = why(suspect.reasons, suspect.disguise);
            Finding { range, line, score: chance(suspect.score), why, excerpt }
        });
        Report {
            flagged: self.best >= THRESHOLD,
            score: chance(self.best),
            findings: findings.collect(),
        }
    }

    #[cold]
    fn keep(&mut self) {
        let suspect = std::mem::take(&mut self.current);
        if suspect.score <= self.bar {
            return;
        }
        self.kept.push(suspect);
        if self.kept.len() > MOST_FINDINGS
            && let Some(weakest) = (0..self.kept.len()).rev().min_by_key(|&at| self.kept[at].score)
        {
            self.bar = self.kept.remove(weakest).score;
        }
    }
}

fn chance(score: i32) -> f32 {
    1.0 / (1.0 + ((THRESHOLD - score) as f32 / UNIT as f32).exp())
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

/// The passage, which is `len` bytes long, and the rest of its last line.
fn excerpt(bytes: &[u8], len: usize) -> String {
    let bytes = &bytes[..bytes.len().min(LONGEST_EXCERPT)];
    let end = (len..bytes.len()).find(|&at| matches!(bytes[at], b'\r' | b'\n'));
    let text = String::from_utf8_lossy(&bytes[..end.unwrap_or(bytes.len())]);
    text.trim_matches(char::REPLACEMENT_CHARACTER).replace("\r\n", "\n")
}
