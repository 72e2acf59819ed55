//! Reads YAML in bounded memory and stack.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use yaml_rust2::{Event, Yaml, YamlLoader, parser::Parser};

const DEEPEST: usize = 128;

pub fn load(text: &str, most_values: usize) -> Result<Vec<Yaml>> {
    check_size(text, most_values)?;
    Ok(YamlLoader::load_from_str(text)?)
}

/// A few aliases can stand for more than memory holds.
fn check_size(text: &str, most: usize) -> Result<()> {
    let (mut parser, mut total) = (Parser::new_from_str(text), 0);
    let (mut open, mut sizes) = (Vec::new(), HashMap::new());
    loop {
        match parser.next_token().context("it is neither JSON nor YAML")?.0 {
            Event::StreamEnd => return Ok(()),
            Event::Alias(anchor) => total += sizes.get(&anchor).unwrap_or(&1),
            Event::Scalar(text, _, anchor, _) => {
                total += 1 + text.len() / 64;
                sizes.insert(anchor, 1 + text.len() / 64);
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, total));
                total += 1;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                sizes.extend(open.pop().map(|(anchor, before)| (anchor, total - before)));
            }
            _ => {}
        }
        ensure!(total <= most, "with its aliases it has more than {most} values");
        ensure!(open.len() <= DEEPEST, "it has more than {DEEPEST} levels");
    }
}
