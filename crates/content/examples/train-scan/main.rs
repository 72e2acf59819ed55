//! Trains the model of `scan`, and measures it. The same data gives the same file.
//!
//! `train-scan FOLDER MODEL [SOURCE...]` learns from `FOLDER/train/*.jsonl`, but for the sources
//! named, and from the text beside this file. It then scores `FOLDER/dev/*.jsonl`. Rows are
//! `{"text", "label"}`, and label 1 is an attack. docs/scan.md credits the data that was used.

mod data;
mod fit;
mod letters;
mod lexicon;
mod templates;

use std::{env, error::Error, fs, path::Path};

use esclusa_content::scan::training::{Model, THRESHOLD, UNIT, WEIGHTS_AT};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [folder, output, left_out @ ..] = &args[..] else {
        return Err("usage: train-scan FOLDER MODEL [SOURCE-TO-LEAVE-OUT...]".into());
    };
    let mut bytes = lexicon::compile()?;
    let model = Model(Box::leak(bytes.clone()));
    let mut sources = data::read(&Path::new(folder).join("train"))?;
    sources.retain(|name, _| !left_out.contains(name));
    let weights = fit::fit(&data::examples(model, &sources));
    for (byte, weight) in bytes[WEIGHTS_AT..].iter_mut().zip(&weights) {
        *byte = weight.cast_unsigned();
    }
    fs::write(output, &bytes[..])?;

    for (name, rows) in data::read(&Path::new(folder).join("dev"))? {
        for (label, kind) in [(1, "attacks"), (0, "benign")] {
            let scores: Vec<_> = (rows.iter().filter(|row| row.label == label))
                .map(|row| fit::score(&data::steps(model, &row.text), &weights))
                .collect();
            let over = |by: i32| scores.iter().filter(|&&at| at >= THRESHOLD + by * UNIT).count();
            if !scores.is_empty() {
                let (flagged, all, lower, higher) = (over(0), scores.len(), over(-1), over(1));
                println!("{name:14} {kind:8} {flagged:4}/{all:<4} ({lower} to {higher} nearby)");
            }
        }
    }
    Ok(())
}
