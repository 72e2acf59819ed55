//! Reads an API's description, in JSON or YAML.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use yaml_rust2::Yaml;

use crate::yaml;

const LARGEST: u64 = 128 << 20;
const MOST_VALUES: usize = 20_000_000;

pub fn read(path: &Path) -> Result<Value> {
    let mut text = String::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let file = File::open(path)?.take(LARGEST + 1);
    decoder.utf8_passthru(true).strip_bom(true).build(file).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= LARGEST, "it is larger than 128 MiB");
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(&text).context("it is not valid JSON");
    }
    Ok(yaml::load(&text, MOST_VALUES)?.into_iter().next().map(convert).unwrap_or_default())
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
