//! Reads an API's description, in JSON or YAML.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use yaml_rust2::{Event, Yaml, YamlLoader, parser::Parser};

const LARGEST: u64 = 128 << 20;
const MOST_VALUES: usize = 20_000_000;
const DEEPEST: usize = 128;

pub fn read(path: &Path) -> Result<Value> {
    let mut text = String::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let file = File::open(path)?.take(LARGEST + 1);
    decoder.utf8_passthru(true).strip_bom(true).build(file).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= LARGEST, "it is larger than 128 MiB");
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(&text).context("it is not valid JSON");
    }
    check_size(&text)?;
    Ok(YamlLoader::load_from_str(&text)?.into_iter().next().map(convert).unwrap_or_default())
}

/// A few aliases can stand for more than memory holds.
fn check_size(text: &str) -> Result<()> {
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
        ensure!(total <= MOST_VALUES, "with its aliases it has more than {MOST_VALUES} values");
        ensure!(open.len() <= DEEPEST, "it has more than {DEEPEST} levels");
    }
}

fn convert(yaml: Yaml) -> Value {
    match yaml {
        Yaml::String(text) | Yaml::Real(text) => text.into(),
        Yaml::Integer(number) => number.to_string().into(),
        Yaml::Array(items) => items.into_iter().map(convert).collect(),
        Yaml::Hash(entries) => {
            let (mut own, mut merged) = (serde_json::Map::new(), Vec::new());
            for (key, value) in entries {
                match (key.into_string(), convert(value)) {
                    (Some(key), Value::Array(all)) if key == "<<" => merged.extend(all),
                    (Some(key), one) if key == "<<" => merged.push(one),
                    (key, value) => own.extend(key.zip(Some(value))),
                }
            }
            for (key, value) in merged.iter().filter_map(Value::as_object).flatten() {
                own.entry(key).or_insert_with(|| value.clone());
            }
            own.into()
        }
        _ => Value::Null,
    }
}
