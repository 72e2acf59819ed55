//! Puts a reference to a variable in the place of a token that the agent could read.

use std::{fs::File, io::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};
use jsonc_parser::ast::Value;
use toml_edit::{Array, DocumentMut, InlineTable, Key, TableLike};

use super::{
    files::{self, LARGEST_IN_WORKSPACE},
    sighting::Place,
    sources::mcp::Syntax,
};
use crate::{home::Home, input::Hidden};

pub struct Edit {
    pub place: Place,
    pub key: String,
    /// What the variable stands for, within the key's value.
    pub text: Hidden,
    pub variable: String,
}

/// The whole file after these edits to it, if it can take them.
pub fn edited(edits: &[&Edit]) -> Option<String> {
    let file = &edits.first()?.place.file;
    let mark = str::from_utf8(&file.bytes).ok()?.strip_suffix(&file.text)?;
    let text = edits.iter().try_fold(file.text.clone(), |text, edit| match file.syntax {
        Syntax::Opening(opening) => in_json(text, edit, opening),
        Syntax::Codex => in_codex(&text, edit),
    })?;
    Some(format!("{mark}{text}"))
}

/// Returns where the original is kept.
pub fn apply(edits: &[&Edit], home: &Home) -> Result<PathBuf> {
    let file = &edits[0].place.file;
    let text = edited(edits).context("it cannot take a reference")?;
    let unchanged = files::read(&file.path, LARGEST_IN_WORKSPACE)? == file.bytes;
    ensure!(unchanged, "it has changed meanwhile");

    let originals = home.folder("import/originals")?;
    let name = format!("-{}", file.label.trim_start_matches("./").replace('/', "-"));
    let mut original = tempfile::Builder::new().prefix("").suffix(&name).tempfile_in(&originals)?;
    original.write_all(&file.bytes)?;
    original.as_file().sync_all()?;
    File::open(&originals)?.sync_all()?;

    let fresh = files::successor(&file.path, &text)?;
    let (_, kept) = original.keep()?;
    fresh.persist(&file.path)?;
    Ok(kept)
}

fn in_json(mut text: String, edit: &Edit, opening: &str) -> Option<String> {
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
    let root = parsed.ok()?.value?;
    let mut keys = edit.place.table.iter().chain([&edit.key]);
    let found = keys.try_fold(&root, |value: &Value, key| {
        // Of keys that repeat, the last counts.
        Some(&value.as_object()?.properties.iter().rfind(|it| it.name.as_str() == key)?.value)
    });
    let old = found?.as_string_lit()?;
    let new = old.value.replace(edit.text.as_str(), &format!("{opening}{}}}", edit.variable));
    let range = old.range.start..old.range.end;
    text.replace_range(range, &serde_json::to_string(&new).ok()?);
    Some(text)
}

/// Codex expands nothing. It has keys that name a variable instead.
fn in_codex(text: &str, edit: &Edit) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let (table, keys) = edit.place.table.split_last()?;
    let root: &mut dyn TableLike = document.as_table_mut();
    let server = keys.iter().try_fold(root, |at, key| at.get_mut(key)?.as_table_like_mut())?;
    let table_of_secret = server.get_mut(table)?.as_table_like_mut()?;
    let above = table_of_secret.key(&edit.key)?.leaf_decor().prefix().cloned();
    let old = table_of_secret.remove(&edit.key)?.into_value().ok()?;
    let variable = edit.variable.as_str();
    let (key, fresh) = match table.as_str() {
        "env" if variable == edit.key => ("env_vars", Array::new().into()),
        "http_headers" if old.as_str()?.trim() == *edit.text => {
            ("env_http_headers", InlineTable::new().into())
        }
        "http_headers" if !server.contains_key("bearer_token_env_var") => {
            ("bearer_token_env_var", toml_edit::Value::from(variable))
        }
        _ => return None,
    };
    // The comments of the line that goes move to the line that comes.
    let is_comment = |it: &&toml_edit::RawString| it.as_str().is_some_and(|it| it.contains('#'));
    let (mut key, mut fresh) = (Key::new(key), fresh);
    above.iter().filter(is_comment).for_each(|it| key.leaf_decor_mut().set_prefix(it.clone()));
    if let Some(beside) = old.decor().suffix().filter(is_comment) {
        fresh.decor_mut().set_suffix(beside.clone());
    }
    let item = server.entry_format(&key).or_insert(fresh.into());
    if let Some(list) = item.as_array_mut() {
        list.push(variable);
    } else if let Some(headers) = item.as_table_like_mut() {
        headers.insert(&edit.key, variable.into());
    }
    Some(files::with_line_ends_of(text, document.to_string()))
}
