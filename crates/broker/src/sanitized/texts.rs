//! Where the model APIs put text that is meant to be shown, and how it is replaced there.

use std::collections::BTreeMap;

use esclusa_content::sanitize::{Parts, Removed, Sanitizer};
use serde_json::Value;

/// Far more choices than any provider gives for one request.
const MOST_LANES: usize = 1024;

/// Complete texts. `*` enters a list. Anthropic's thinking is signed, and must go back unchanged.
const WHOLE: [&str; 19] = [
    "/content/*/text",
    "/choices/*/message/content",
    "/choices/*/message/content/*/text",
    "/choices/*/message/refusal",
    "/choices/*/message/reasoning",
    "/choices/*/message/reasoning_content",
    "/output_text",
    "/output/*/content/*/text",
    "/output/*/content/*/refusal",
    "/output/*/summary/*/text",
    // The events that close a part of a streamed response repeat it.
    "/text",
    "/refusal",
    "/part/text",
    "/part/refusal",
    "/item/content/*/text",
    "/item/content/*/refusal",
    "/item/summary/*/text",
    "/message/content/*/text",
    "/completion",
];
/// Pieces of text within one of `choices` or `candidates`, which are whole if nothing streams.
const IN_A_CHOICE: [&str; 7] = [
    "/text",
    "/delta/content",
    "/delta/content/*/text",
    "/delta/refusal",
    "/delta/reasoning",
    "/delta/reasoning_content",
    "/content/parts/*/text",
];
/// Codex and Gemini CLI's own services wrap the same shapes.
const WRAPPERS: [&str; 2] = ["", "/response"];

pub struct Texts {
    sanitizer: Sanitizer,
    lanes: BTreeMap<String, Lane>,
    removed: Vec<Removed>,
}

/// One text that arrives in pieces.
struct Lane {
    parts: Parts,
    /// An event that could carry what is held back, and where in it.
    carrier: Option<(Value, String)>,
}

#[derive(Debug, thiserror::Error)]
#[error("it has over {MOST_LANES} texts")]
pub struct TooMany;

impl Texts {
    pub fn new(sanitizer: Sanitizer) -> Self {
        Self { sanitizer, lanes: BTreeMap::new(), removed: Vec::new() }
    }

    /// Sanitises a reply that does not stream.
    pub fn whole(&mut self, reply: &mut Value) {
        let choices = ["/choices/*", "/candidates/*"].into_iter();
        let pieces = choices.flat_map(|list| IN_A_CHOICE.map(|path| format!("{list}{path}")));
        self.complete(reply, pieces.chain(WHOLE.map(String::from)));
    }

    /// Sanitises one event, and returns those that must go before it.
    pub fn event(&mut self, event: &mut Value) -> Result<Vec<Value>, TooMany> {
        let kind = event["type"].as_str().unwrap_or_default().to_owned();
        self.complete(event, WHOLE.into_iter().map(String::from));
        match kind.as_str() {
            "content_block_start" | "content_block_delta" => {
                let at =
                    if kind.ends_with("start") { "/content_block/text" } else { "/delta/text" };
                let carrier = serde_json::json!({
                    "type": "content_block_delta",
                    "index": event["index"],
                    "delta": { "type": "text_delta", "text": "" },
                });
                self.piece("text", event, at, Some((carrier, "/delta/text".into())))?;
            }
            _ if kind.ends_with("_text.delta") || kind.ends_with("refusal.delta") => {
                self.piece(&kind, event, "/delta", Some((event.clone(), "/delta".into())))?;
            }
            _ if kind.ends_with("_stop") || kind.ends_with(".done") => return Ok(self.flush("")),
            _ => {}
        }
        let mut before = Vec::new();
        for wrapper in WRAPPERS {
            for list in ["choices", "candidates"] {
                for choice in expand(event, &format!("{wrapper}/{list}/*")) {
                    before.extend(self.choice(event, &choice)?);
                }
            }
        }
        Ok(before)
    }

    /// Events for all that is held back in the lanes whose names begin so.
    pub fn flush(&mut self, start: &str) -> Vec<Value> {
        let lanes = self.lanes.iter_mut().filter(|(name, _)| name.starts_with(start));
        let carry = |(_, lane): (_, &mut Lane)| {
            let (mut event, at) = lane.carrier.take()?;
            *event.pointer_mut(&at)? =
                Some(lane.parts.end_part("")).filter(|it| !it.is_empty())?.into();
            Some(event)
        };
        lanes.filter_map(carry).collect()
    }

    pub fn removed(&mut self) -> Vec<Removed> {
        let lanes = std::mem::take(&mut self.lanes).into_values();
        let mut removed: Vec<_> = lanes.flat_map(|lane| lane.parts.removed()).collect();
        removed.append(&mut self.removed);
        removed
    }

    fn complete(&mut self, value: &mut Value, paths: impl Iterator<Item = String>) {
        for path in paths.flat_map(|path| WRAPPERS.map(|wrapper| format!("{wrapper}{path}"))) {
            let mut parts = None;
            for at in expand(value, &path) {
                if let Some(Value::String(text)) = value.pointer_mut(&at) {
                    *text = parts.get_or_insert_with(|| self.sanitizer.parts()).end_part(text);
                }
            }
            self.removed.extend(parts.into_iter().flat_map(Parts::removed));
        }
    }

    fn choice(&mut self, event: &mut Value, choice: &str) -> Result<Vec<Value>, TooMany> {
        let own = event.pointer(choice).cloned().unwrap_or_default();
        let lanes = format!("{} ", own["index"].as_u64().unwrap_or(0));
        let is_last = !(own["finish_reason"].is_null() && own["finishReason"].is_null());
        for path in IN_A_CHOICE {
            let places = expand(&own, path);
            for (index, at) in places.iter().enumerate() {
                let is_thought =
                    own.pointer(&at.replace("/text", "/thought")) == Some(&true.into());
                let lane = format!("{lanes}{path} {is_thought}");
                let carrier = carrier(event, choice, &own, (path, is_thought));
                let at = format!("{choice}{at}");
                self.piece(&lane, event, &at, Some(carrier))?;
                if is_last
                    && index + 1 == places.len()
                    && let Some(Value::String(text)) = event.pointer_mut(&at)
                    && let Some(lane) = self.lanes.get_mut(&lane)
                {
                    *text += &lane.parts.end_part("");
                    lane.carrier = None;
                }
            }
        }
        Ok(if is_last { self.flush(&lanes) } else { Vec::new() })
    }

    fn piece(
        &mut self,
        lane: &str,
        event: &mut Value,
        at: &str,
        carrier: Option<(Value, String)>,
    ) -> Result<(), TooMany> {
        let Some(Value::String(text)) = event.pointer_mut(at) else { return Ok(()) };
        let new = || Lane { parts: self.sanitizer.parts(), carrier: None };
        let lane = self.lanes.entry(lane.to_owned()).or_insert_with(new);
        (*text, lane.carrier) = (lane.parts.push(text), carrier);
        if self.lanes.len() > MOST_LANES { Err(TooMany) } else { Ok(()) }
    }
}

/// An event like this one that holds one text of one choice, and neither tool calls nor usage.
fn carrier(
    event: &Value,
    choice: &str,
    own: &Value,
    (path, is_thought): (&str, bool),
) -> (Value, String) {
    let nest = |path: &str, inner: Value| {
        path.rsplit('/').filter(|key| !key.is_empty()).fold(inner, |inner, key| match key {
            _ if key == "*" || key.starts_with(char::is_numeric) => Value::Array(vec![inner]),
            _ => Value::from_iter([(key, inner)]),
        })
    };
    let (list, text) =
        (format!("{}/0", choice.rsplit_once('/').unwrap_or_default().0), path.replace('*', "0"));
    let mut only = nest(path, "".into());
    only["index"] = own["index"].as_u64().unwrap_or(0).into();
    if let Some(part) = only.pointer_mut("/content/parts/0").filter(|_| is_thought) {
        part["thought"] = true.into();
    }
    if let Some(part) = only.pointer_mut("/delta/content/0") {
        part["type"] = "text".into();
    }
    let mut carrier = nest(&list, only);
    for key in
        ["id", "object", "created", "model"].into_iter().filter(|key| event.get(key).is_some())
    {
        carrier[key] = event[key].clone();
    }
    (carrier, list + &text)
}

/// The JSON pointers to what exists at `path`.
fn expand(value: &Value, path: &str) -> Vec<String> {
    let Some((list, rest)) = path.split_once("/*") else {
        return Vec::from_iter(value.pointer(path).map(|_| path.to_owned()));
    };
    let items = value.pointer(list).and_then(Value::as_array).into_iter().flatten().enumerate();
    let within =
        |(index, item)| expand(item, rest).into_iter().map(move |at| format!("{list}/{index}{at}"));
    items.flat_map(within).collect()
}
