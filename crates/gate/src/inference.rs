//! Finds the parts of a model request that make the provider reach out to others.

use esclusa_protocol::{Code, HttpRequest, Target};
use http::header;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{Objection, json, policy::Service};

/// Each value found `at` this place is a disclosure, unless it is known to stay local.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exit {
    /// Keys joined by dots; lists are entered on the way. `**` is any number of keys, and a final
    /// `*` stands for the keys themselves.
    pub at: String,
    #[serde(default)]
    unless: Vec<String>,
    /// If any are given, other values are local.
    #[serde(default)]
    only: Vec<String>,
    /// The target's name; the value follows it.
    pub name: String,
}

pub fn exits(service: &Service, body: &Value) -> Vec<Target> {
    let mut targets = Vec::new();
    for exit in &service.exits {
        let among = |patterns: &[String], text: &str| {
            patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
        };
        walk(body, &exit.at.split('.').collect::<Vec<_>>(), &service.opaque, &mut |value| {
            let text =
                value.as_str().map_or_else(|| value.to_string().into(), std::borrow::Cow::Borrowed);
            if !value.is_null()
                && !among(&exit.unless, &text)
                && (exit.only.is_empty() || among(&exit.only, &text))
            {
                targets.push(Target::new(&service.name, &format!("{}/{text}", exit.name)));
            }
        });
    }
    targets.sort_by(|left, right| left.as_str().cmp(right.as_str()));
    targets.dedup();
    targets
}

pub fn read(request: &HttpRequest) -> Result<Value, Objection> {
    let refuse = |why: String| {
        Objection::new(
            Code::AmbiguousRequest,
            format!("esclusa cannot read this model request: {why}"),
        )
    };
    let esclusa_protocol::Body::Held(bytes) = &request.body else {
        return Err(refuse("it is too large".into()));
    };
    if request.headers.contains_key(header::CONTENT_ENCODING) {
        return Err(refuse("it is compressed".into()));
    }
    // Google also takes Protocol Buffers, in binary or as JSON lists, where no field has a name.
    if request.media_type().is_some_and(|name| name.contains("proto")) {
        return Err(refuse("it is not plain JSON".into()));
    }
    if let Some(why) = json::ambiguity(bytes) {
        return Err(refuse(why));
    }
    serde_json::from_slice(bytes).map(Value::Object).map_err(|error| refuse(error.to_string()))
}

fn walk(value: &Value, steps: &[&str], opaque: &[String], found: &mut impl FnMut(&Value)) {
    let Some((&step, rest)) = steps.split_first() else { return found(value) };
    if step == "**" && value.is_object() {
        walk(value, rest, opaque, found);
    }
    let next = if step == "**" { steps } else { rest };
    match value {
        // Some providers take one item where a list is due, so a list is never a step of its own.
        Value::Array(items) => items.iter().for_each(|item| walk(item, steps, opaque, found)),
        Value::Object(entries) => {
            for (key, item) in entries {
                let enters = match step {
                    "*" => true,
                    "**" => !opaque.contains(key),
                    _ => same_key(step, key),
                };
                if enters && step == "*" && rest.is_empty() {
                    found(&Value::String(key.clone()));
                } else if enters {
                    walk(item, next, opaque, found);
                }
            }
        }
        _ => {}
    }
}

/// Servers differ on letter case, and on `file_uri` against `fileUri`.
pub(crate) fn same_key(left: &str, right: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars()
            .filter(|letter| *letter != '_')
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
    }
    letters(left).eq(letters(right))
}
