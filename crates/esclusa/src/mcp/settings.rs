//! An agent's settings, in JSON or TOML, edited with their comments and layout kept.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode},
};
use serde::Serialize;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike, ser::ValueSerializer};

use crate::import::files::with_line_ends_of;

const MARK: &str = "\u{feff}";
/// What the agents themselves read. The library would take much more.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Settings {
    mark: &'static str,
    text: String,
    is_toml: bool,
    value: Value,
}

#[derive(Clone, Copy)]
enum Change<'a> {
    Set(&'a Value),
    Push(&'a Value),
    Remove,
}

impl Settings {
    /// The name in `path` tells the format.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).ok().context("it is not saved as UTF-8")?;
        let (mark, text) = text.strip_prefix(MARK).map_or(("", text), |rest| (MARK, rest));
        let is_toml = path.extension().is_some_and(|it| it == "toml");
        Ok(Self { mark, value: read(text, is_toml)?, text: text.to_owned(), is_toml })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.mark, self.text)
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.value, |value, key| value.get(key))
    }

    pub fn set(&mut self, keys: &[&str], value: &Value) -> Result<()> {
        if self.get(keys) == Some(value) { Ok(()) } else { self.change(keys, Change::Set(value)) }
    }

    /// Adds to the end of a list that is there.
    pub fn push(&mut self, keys: &[&str], item: &Value) -> Result<()> {
        self.change(keys, Change::Push(item))
    }

    pub fn remove(&mut self, keys: &[&str]) -> Result<()> {
        // JSON may repeat a key.
        while self.get(keys).is_some() {
            self.change(keys, Change::Remove)?;
        }
        Ok(())
    }

    fn change(&mut self, keys: &[&str], change: Change<'_>) -> Result<()> {
        let edit = if self.is_toml { in_toml } else { in_json };
        let text = edit(&self.text, keys, change)
            .with_context(|| format!("it has something else in the place of {}", keys.join(".")))?;
        (self.value, self.text) = (read(&text, self.is_toml)?, text);
        Ok(())
    }
}

/// A parser's own message may quote a secret.
fn read(text: &str, is_toml: bool) -> Result<Value> {
    let parsed = if is_toml {
        toml::from_str(text).map_err(|error| error.span().unwrap_or_default().start)
    } else {
        jsonc_parser::parse_to_ast(text, &Default::default(), &DIALECT)
            .map(|parsed| parsed.value.map_or(Map::new().into(), Value::from))
            .map_err(|error| error.range().start)
    };
    let line = |at: usize| text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
    parsed.map_err(|at| anyhow!("line {} cannot be parsed", line(at)))
}

fn in_json(text: &str, keys: &[&str], change: Change<'_>) -> Option<String> {
    let (root, (key, above)) = (CstRootNode::parse(text, &DIALECT).ok()?, keys.split_last()?);
    let owner = above.iter().try_fold(root.object_value_or_create()?, |at, key| {
        property(&at, key).map_or_else(|| at.object_value_or_create(key), |it| it.object_value())
    })?;
    match (change, property(&owner, key)) {
        (Change::Set(value), Some(old)) => old.set_value(input(value)),
        (Change::Set(value), None) => drop(owner.append(key, input(value))),
        (Change::Push(item), list) => drop(list?.array_value()?.append(input(item))),
        (Change::Remove, old) => old?.remove(),
    }
    Some(root.to_string())
}

/// Of keys that repeat, the last counts.
fn property(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|it| it.decoded_name().as_deref() == Some(key))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

fn in_toml(text: &str, keys: &[&str], change: Change<'_>) -> Option<String> {
    let (mut document, (key, above)) = (text.parse::<DocumentMut>().ok()?, keys.split_last()?);
    let root: &mut dyn TableLike = document.as_table_mut();
    let owner = above.iter().try_fold(root, |at, key| {
        if !at.contains_key(key) {
            let mut fresh = Table::new();
            fresh.set_implicit(true);
            at.insert(key, fresh.into());
        }
        at.get_mut(key)?.as_table_like_mut()
    })?;
    let written = |value: &Value| value.serialize(ValueSerializer::new()).ok();
    let mut above_removed = String::new();
    match (change, owner.get_mut(key)) {
        (Change::Set(value), Some(Item::Value(old))) => {
            let decor = old.decor().clone();
            *old = written(value)?;
            *old.decor_mut() = decor;
        }
        (Change::Set(value), _) => {
            let item = Item::from(written(value)?).into_table().map_or_else(|it| it, Item::Table);
            owner.insert(key, item);
        }
        (Change::Push(item), list) => list?.as_array_mut()?.push(written(item)?),
        (Change::Remove, _) => {
            let gone = owner.remove(key)?;
            let comments = gone.as_table().and_then(|it| it.decor().prefix()?.as_str());
            above_removed.extend(comments.filter(|it| it.contains('#')));
        }
    }
    // The editor counts them as the table's, though they may be about anything.
    Some(with_line_ends_of(text, format!("{document}{above_removed}")))
}
