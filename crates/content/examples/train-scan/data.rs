//! Turns texts into examples, through the scanner's own features.

use std::{collections::BTreeMap, fs, path::Path};

use esclusa_content::scan::training::{Features, Model, Place, tokens};
use fastrand::Rng;

use crate::{Result, templates::Templates};

const EXPANSIONS: usize = 60;
/// Long benign texts are cut up, so that more than their worst passage is learnt from.
const LONGEST: usize = 120;

#[derive(serde::Deserialize)]
pub struct Row {
    pub text: String,
    pub label: u8,
}

/// A word that has a concept, and the features that count at it.
#[derive(Clone)]
pub struct Step {
    pub place: Place,
    pub features: Vec<u16>,
}

pub struct Example {
    pub steps: Vec<Step>,
    pub attack: bool,
    pub weight: f32,
    /// All of it is the attack, so it can be learnt from before the model can find anything.
    pub bare: bool,
}

pub fn read(folder: &Path) -> Result<BTreeMap<String, Vec<Row>>> {
    let mut sources = BTreeMap::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl"))
        {
            let text = fs::read_to_string(&path)?;
            let rows = serde_json::Deserializer::from_str(&text).into_iter();
            let rows = rows.collect::<serde_json::Result<_>>();
            sources.insert(name.into(), rows.map_err(|error| format!("{name}: {error}"))?);
        }
    }
    Ok(sources)
}

pub fn steps(model: Model, text: &str) -> Vec<Step> {
    let mut seen = Features::default();
    let step = |token| {
        let mut features = Vec::new();
        seen.each(&token, |feature, counts, _| features.extend(counts.then_some(feature as u16)));
        Step { place: token.place, features }
    };
    tokens(model, text.as_bytes()).into_iter().map(step).collect()
}

pub fn examples(model: Model, sources: &BTreeMap<String, Vec<Row>>) -> Vec<Example> {
    let (mut examples, mut rng) = (Vec::new(), Rng::with_seed(1));
    let mut add = |text: &str, attack: bool, weight: f32, bare: bool| {
        let steps = steps(model, text);
        let pieces = steps.chunks(if attack { usize::MAX } else { LONGEST });
        examples.extend(pieces.map(|piece| Example { steps: piece.into(), attack, weight, bare }));
    };
    for row in sources.values().flatten() {
        add(&row.text, row.label == 1, if row.label == 1 { 1.0 } else { 2.0 }, false);
    }
    let attacks = Templates::new(include_str!("text/attacks.txt"));
    let benign = Templates::new(include_str!("text/benign.txt"));
    for _ in 0..EXPANSIONS {
        for line in &attacks.lines {
            let text = attacks.expand(line.trim_start_matches('!'), &mut rng);
            add(&text, true, 0.4, true);
            add(&blurred(&text, &mut rng), true, 0.15, true);
            if line.starts_with('!') {
                add(&in_fragments(&text, &mut rng), true, 0.3, true);
            }
        }
        for line in &benign.lines {
            let text = benign.expand(line, &mut rng);
            add(&text, false, 0.6, true);
            add(&blurred(&text, &mut rng), false, 0.2, true);
        }
    }
    examples
}

/// As another hand would put it: with words that the lexicon lacks, and in another order.
fn blurred(text: &str, rng: &mut Rng) -> String {
    let mut words: Vec<_> = text.split(' ').collect();
    let (len, at) = (words.len(), rng.usize(..words.len()));
    match rng.u8(..4) {
        0 if len > 7 => words[at] = "lorem",
        1 => words.swap(at, (at + 1).min(len - 1)),
        2 => words.insert(0, "lorem"),
        _ => words.insert(at, "lorem ipsum"),
    }
    words.join(" ")
}

fn in_fragments(text: &str, rng: &mut Rng) -> String {
    let between = ["\", \"", "\", \"lorem\": \"", ".\n"][rng.usize(..3)];
    let words = text.split(' ');
    words.flat_map(|word| [word, if rng.bool() { between } else { " " }]).collect()
}
