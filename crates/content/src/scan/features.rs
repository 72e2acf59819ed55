//! What the classifier sees, and how it adds that up. Training runs this same code.

use super::{
    model::{CONCEPTS, SLOTS},
    token::{Place, Token, WORD},
};

/// Weights are for a word of the lexicon, for a concept (first in its clause or not), and for an
/// ordered pair of concepts at each of [`KINDS`] of distance.
pub const ALONE_AT: usize = SLOTS;
pub const PAIRS_AT: usize = ALONE_AT + 2 * CONCEPTS;
pub const WEIGHTS: usize = PAIRS_AT + CONCEPTS * CONCEPTS * KINDS;
/// Far, near and adjacent: first across a clause's end, then within a clause.
pub const KINDS: usize = 6;

/// Scores are whole numbers, so every machine gives the same. This many make one of log odds.
pub const UNIT: i32 = 256;
/// What one step of a stored weight is worth.
pub const STEP: i32 = 12;
pub const THRESHOLD: i32 = 8 * UNIT;

const PARTNERS: usize = 8;
const REACH: u32 = 14 * WORD;
/// A feature counts again only after this long without it, so repetition adds nothing.
const MEMORY: u32 = 24 * WORD;
/// What each tick of the clock takes from a passage's score. It keeps long texts from drifting up.
const COST: i32 = 6;
/// How far words such as "never" can hold down the rest of their clause.
const DEEPEST_DEBT: i32 = -3 * UNIT;

#[derive(Clone, Copy, Default)]
pub struct Partner {
    pub concept: u8,
    pub start: usize,
    slot: Option<u16>,
    clock: u32,
    clause: u32,
}

pub struct Features {
    recent: [Partner; PARTNERS],
    count: usize,
    /// When each concept and each pair was last seen, above the strongest kind that it had.
    alone: [u32; CONCEPTS],
    pairs: Box<[u32]>,
}

impl Default for Features {
    fn default() -> Self {
        let pairs = vec![0; CONCEPTS * CONCEPTS].into();
        Self { recent: Default::default(), count: 0, alone: [0; CONCEPTS], pairs }
    }
}

impl Features {
    /// Gives each feature that `token` completes, whether it counts, and where it began.
    #[inline(always)]
    pub fn each(&mut self, token: &Token, mut feature: impl FnMut(usize, bool, &Partner)) {
        let Place { clock, clause, first } = token.place;
        let this = Partner {
            concept: token.concept,
            start: token.range.start,
            slot: token.slot,
            clock,
            clause,
        };
        let concept = usize::from(token.concept);
        let counts = is_news(&mut self.alone[concept], clock, u32::from(first));
        feature(ALONE_AT + 2 * concept + usize::from(first), counts, &this);
        if let Some(slot) = token.slot {
            feature(usize::from(slot), true, &this);
        }
        for back in 1..=self.count.min(PARTNERS) {
            let partner = &self.recent[(self.count - back) % PARTNERS];
            let distance = clock.wrapping_sub(partner.clock);
            if distance > REACH {
                break;
            }
            let kind = u32::from(distance <= 5 * WORD)
                + u32::from(distance <= 2 * WORD)
                + 3 * u32::from(partner.clause == clause);
            let pair = concept * CONCEPTS + usize::from(partner.concept);
            let counts = is_news(&mut self.pairs[pair], clock, kind) & (partner.slot != token.slot);
            feature(PAIRS_AT + pair * KINDS + kind as usize, counts, partner);
        }
        self.recent[self.count % PARTNERS] = this;
        self.count += 1;
    }
}

#[inline(always)]
fn is_news(seen: &mut u32, clock: u32, kind: u32) -> bool {
    let now = clock.wrapping_add(MEMORY + 1) << 3;
    let lately = now.wrapping_sub(*seen & !7) <= MEMORY << 3;
    let held = if lately { *seen & 7 } else { 0 };
    *seen = now | held.max(kind + 1);
    kind >= held
}

/// The score of the best passage that ends here. Text before it can only add to that.
#[derive(Default)]
pub struct Passage {
    pub score: i32,
    last: Place,
}

impl Passage {
    /// Moves on to `place`. True if nothing before it counts any more.
    #[inline(always)]
    pub fn advance(&mut self, place: Place) -> bool {
        let cost = place.clock.wrapping_sub(self.last.clock).min(1 << 20).cast_signed() * COST;
        let floor = if place.clause == self.last.clause { DEEPEST_DEBT } else { 0 };
        let faded = (self.score - cost).max(0) + (self.score + cost).min(0);
        self.last = place;
        self.score = faded.max(floor);
        (self.score == 0) | (faded < floor)
    }

    pub fn add(&mut self, gain: i32) {
        self.score = (self.score + gain).min(1 << 24);
    }
}
