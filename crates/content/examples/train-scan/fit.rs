//! Logistic regression on the best passage of each text, which is all that the scanner reports.

use std::ops::Range;

use esclusa_content::scan::training::*;
use fastrand::Rng;

use crate::data::{Example, Step};

const EPOCHS: usize = 16;
/// At first no passage is better than another, so bare examples are taken whole.
const WARM_UP: usize = 2;
const RATE: f32 = 0.4;
/// Above 1, examples keep teaching until they are well clear of the threshold.
const MARGIN: f32 = 2.0;
const SHRINK: f32 = 0.02;
/// One more parameter for each pair of concepts, whatever their order and distance.
const SHARED_AT: usize = WEIGHTS;
/// And one for each concept, wherever it stands.
const CONCEPT_AT: usize = SHARED_AT + CONCEPTS * CONCEPTS;
const PARAMETERS: usize = CONCEPT_AT + CONCEPTS;

pub fn fit(examples: &[Example]) -> Vec<i8> {
    let (mut values, mut squares) = (vec![0.0; PARAMETERS], vec![1.0f32; PARAMETERS]);
    let mut mean = vec![0.0; PARAMETERS];
    let (mut order, mut rng): (Vec<_>, _) = (examples.iter().collect(), Rng::with_seed(2));
    for epoch in 0..EPOCHS {
        rng.shuffle(&mut order);
        for example in order.iter().filter(|example| example.bare || epoch >= WARM_UP) {
            let weigh = |feature| (weight(&values, feature) * UNIT as f32) as i32;
            let (score, best) = best_passage(&example.steps, weigh);
            let lost = example.attack && example.bare && (epoch < WARM_UP || score < THRESHOLD / 2);
            let chance = 1.0 / (1.0 + ((THRESHOLD - score) as f32 / UNIT as f32 / MARGIN).exp());
            // Some published attacks are attacks only beside a prompt that is not in the row.
            let trust = if example.attack && !example.bare { chance / (chance + 0.1) } else { 1.0 };
            let error = (f32::from(example.attack) - chance) * example.weight * trust;
            if error.abs() < 0.002 {
                continue;
            }
            let steps = if lost { &example.steps[..] } else { &example.steps[best] };
            for &feature in steps.iter().flat_map(|step| &step.features) {
                let feature = usize::from(feature);
                if error < 0.0 && crosses(feature) && weight(&values, feature) == 0.0 {
                    continue;
                }
                for (at, share) in parts(feature) {
                    squares[at] += (error * share).powi(2);
                    values[at] += RATE * error * share / squares[at].sqrt();
                }
                // A word can only be weaker than its concept, so one never seen in training works.
                if feature < ALONE_AT {
                    values[feature] = values[feature].clamp(-2.0, 0.0);
                }
            }
        }
        if epoch >= EPOCHS / 2 {
            let share = 1.0 / (EPOCHS - EPOCHS / 2) as f32;
            mean.iter_mut().zip(&values).for_each(|(mean, value)| *mean += value * share);
        }
        values.iter_mut().for_each(|value| *value *= 1.0 - SHRINK);
    }
    let stored = |feature| (weight(&mean, feature) * UNIT as f32 / STEP as f32).round() as i8;
    (0..WEIGHTS).map(stored).collect()
}

pub fn score(steps: &[Step], weights: &[i8]) -> i32 {
    best_passage(steps, |feature| i32::from(weights[feature]) * STEP).0
}

fn best_passage(steps: &[Step], weigh: impl Fn(usize) -> i32) -> (i32, Range<usize>) {
    let (mut passage, mut start, mut best) = (Passage::default(), 0, (0, 0..0));
    for (at, step) in steps.iter().enumerate() {
        if passage.advance(step.place) {
            start = at;
        }
        passage.add(step.features.iter().map(|&feature| weigh(feature.into())).sum());
        if passage.score > best.0 {
            best = (passage.score, start..at + 1);
        }
    }
    best
}

/// One sentence never excuses the next, or harmless padding would hide an attack.
fn weight(values: &[f32], feature: usize) -> f32 {
    let sum: f32 = parts(feature).iter().map(|&(at, share)| values[at] * share).sum();
    if crosses(feature) { sum.max(0.0) } else { sum }
}

fn crosses(feature: usize) -> bool {
    feature.checked_sub(PAIRS_AT).is_some_and(|pair| pair % KINDS < KINDS / 2)
}

/// The parameters that make up a weight. Sharing them carries English over to other word orders.
fn parts(feature: usize) -> [(usize, f32); 2] {
    match (feature.checked_sub(PAIRS_AT), feature.checked_sub(ALONE_AT)) {
        (Some(pair), _) => {
            let (kind, pair) = (pair % KINDS, pair / KINDS);
            let (one, other) = (pair / CONCEPTS, pair % CONCEPTS);
            let shared = SHARED_AT + one.min(other) * CONCEPTS + one.max(other);
            let own = [0.2, 0.4, 0.5, 0.4, 0.5, 0.6][kind];
            [(feature, own), (shared, [0.1, 0.3, 0.5, 0.5, 0.9, 1.0][kind])]
        }
        (None, Some(alone)) => [(feature, 0.5), (CONCEPT_AT + alone / 2, 1.0)],
        (None, None) => [(feature, 0.5), (feature, 0.0)],
    }
}
