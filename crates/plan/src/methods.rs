//! The methods that change nothing.

use std::collections::BTreeSet;

use crate::{
    Why,
    operators::MISSING,
    value::{MISFIT, OVERHEAD, Value, room_for},
};

pub const METHODS: [&str; 16] = [
    "count",
    "endswith",
    "find",
    "get",
    "index",
    "items",
    "join",
    "keys",
    "lower",
    "replace",
    "split",
    "splitlines",
    "startswith",
    "strip",
    "upper",
    "values",
];

/// The first argument is the receiver.
pub fn call(name: &str, arguments: &[Value]) -> Result<Value, Why> {
    use Value::{Dict, List, Text};
    Ok(match (name, arguments) {
        (_, [Text(text), rest @ ..]) => of_text(name, text, rest)?,
        ("count", [List(items), it]) => Value::count(items.iter().filter(|x| *x == it).count()),
        ("index", [List(items), it]) => {
            Value::count(items.iter().position(|item| item == it).ok_or(MISSING)?)
        }
        ("get", [Dict(fields), key, usual @ ..]) if usual.len() < 2 => {
            let found = key.key().ok().and_then(|key| fields.get(&key));
            found.or(usual.first()).cloned().unwrap_or(Value::None)
        }
        ("items", [Dict(fields)]) => {
            fields.iter().map(|(key, it)| Value::from_iter([key.into(), it.clone()])).collect()
        }
        ("keys", [Dict(fields)]) => fields.keys().map(Value::from).collect(),
        ("values", [Dict(fields)]) => fields.values().cloned().collect(),
        _ => return Err(MISFIT),
    })
}

fn of_text(name: &str, text: &str, arguments: &[Value]) -> Result<Value, Why> {
    use Value::{Bool, Int, Text};
    Ok(match (name, arguments) {
        ("count", [Text(part)]) => Value::count(text.matches(&**part).count()),
        ("endswith", [Text(part)]) => Bool(text.ends_with(&**part)),
        ("startswith", [Text(part)]) => Bool(text.starts_with(&**part)),
        ("find", [Text(part)]) => {
            text.find(&**part).map_or(Int(-1), |at| Value::count(text[..at].chars().count()))
        }
        ("join", [items]) => {
            let items = items.items()?;
            room_for(items.len(), text.len())?;
            let parts =
                items.iter().map(|it| if let Text(it) = it { Ok(&**it) } else { Err(MISFIT) });
            parts.collect::<Result<Vec<_>, _>>()?.join(text).into()
        }
        ("lower", []) => text.to_lowercase().into(),
        ("upper", []) => text.to_uppercase().into(),
        ("replace", [Text(old), Text(new)]) => {
            room_for(text.matches(&**old).count(), new.len())?;
            text.replace(&**old, new).into()
        }
        ("split", []) => list(text.split_whitespace())?,
        ("split", [Text(at)]) if !at.is_empty() => list(text.split(&**at))?,
        ("split", [Text(at), Int(most @ 0..)]) if !at.is_empty() => {
            list(text.splitn((*most as usize).saturating_add(1), &**at))?
        }
        ("splitlines", []) => list(text.lines())?,
        ("strip", []) => text.trim().into(),
        ("strip", [Text(letters)]) => {
            let letters = BTreeSet::from_iter(letters.chars());
            text.trim_matches(|it| letters.contains(&it)).into()
        }
        _ => return Err(MISFIT),
    })
}

fn list<'a>(parts: impl Iterator<Item = &'a str>) -> Result<Value, Why> {
    parts.enumerate().map(|(count, it)| room_for(count, OVERHEAD).map(|()| it.into())).collect()
}
