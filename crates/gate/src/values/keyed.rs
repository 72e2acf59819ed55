//! Finds a value by its keys, in JSON or in a form.

use serde_json::Value;

use super::{Item, Unreadable};

pub fn in_json(value: &Value, keys: &[String]) -> Result<Vec<Item>, Unreadable> {
    let [key, rest @ ..] = keys else {
        return Ok(vec![match value {
            Value::Null => Item::Null,
            Value::String(text) => Item::Text(text.clone()),
            Value::Bool(_) | Value::Number(_) => Item::Text(value.to_string()),
            Value::Array(_) | Value::Object(_) => Item::Nested(value.to_string()),
        }]);
    };
    let each = |items: &mut dyn Iterator<Item = &Value>| {
        let found = items.map(|item| in_json(item, rest)).collect::<Result<Vec<_>, _>>()?;
        // An item that lacks what the others have names its target in some other way.
        let is_uneven = found.iter().any(Vec::is_empty) && !found.iter().all(Vec::is_empty);
        let lacking = is_uneven.then(|| Item::Nested("(none)".into()));
        Ok(found.into_iter().flatten().chain(lacking).collect())
    };
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) if key == "*" => each(&mut items.iter()),
        Value::Object(entries) if key == "*" && rest.is_empty() => each(&mut entries.values()),
        Value::Object(entries) if key != "*" => {
            if entries.keys().any(|other| other != key && is_alike(other, key)) {
                return Err(Unreadable::TWICE);
            }
            entries.get(key).map_or(Ok(Vec::new()), |inner| in_json(inner, rest))
        }
        _ if key == "*" && rest.is_empty() => in_json(value, rest),
        _ => Err(Unreadable::SHAPE),
    }
}

/// Some servers part a form at `;` too, so both readings must agree.
pub fn in_form(form: &[u8], keys: &[String]) -> Result<Vec<Item>, Unreadable> {
    let found = in_parts([form].into_iter(), keys)?;
    if form.contains(&b';') && in_parts(form.split(|byte| *byte == b';'), keys)? != found {
        return Err(Unreadable::TWICE);
    }
    Ok(found)
}

fn in_parts<'a>(
    parts: impl Iterator<Item = &'a [u8]>,
    keys: &[String],
) -> Result<Vec<Item>, Unreadable> {
    let mut found = Vec::new();
    for (name, value) in parts.flat_map(form_urlencoded::parse) {
        let given: Vec<&str> = name.trim_start_matches(['[', ']']).split(['[', '.']).collect();
        let pairs = || keys.iter().zip(&given).filter(|(key, _)| *key != "*");
        if !pairs().all(|(key, given)| is_alike(given, key)) {
            continue;
        }
        if name.starts_with(['[', ']'])
            || pairs().any(|(key, given)| given.strip_suffix(']').unwrap_or(given) != key)
        {
            return Err(Unreadable::TWICE);
        }
        found.push(match keys.get(given.len()..) {
            None => Item::Nested(format!("{name}={value}")),
            Some([]) => Item::Text(value.into_owned()),
            // A list may repeat its bare name.
            Some([last]) if last == "*" => Item::Text(value.into_owned()),
            Some(_) => return Err(Unreadable::SHAPE),
        });
    }
    let is_single = !keys.iter().any(|key| key == "*");
    if is_single && found.len() > 1 && found.iter().any(|item| matches!(item, Item::Text(_))) {
        return Err(Unreadable::TWICE);
    }
    Ok(found)
}

/// Servers differ on letter case and punctuation, and Go folds two letters from outside ASCII.
fn is_alike(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let before_nul = name.chars().take_while(|letter| *letter != '\0');
        before_nul.filter(|letter| letter.is_alphanumeric()).map(|letter| match letter {
            '\u{17f}' => 's',
            '\u{212a}' => 'k',
            _ => letter.to_ascii_lowercase(),
        })
    }
    letters(one).eq(letters(other))
}
