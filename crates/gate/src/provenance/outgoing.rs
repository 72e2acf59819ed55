//! The text that an action would carry, decoded as its recipient would read it.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};
use esclusa_protocol::{Action, Body};
use serde_json::Value;

const LONGEST: usize = 1 << 20;
const LOCK_FILES: [&str; 4] = [".lock", "-lock.json", "-lock.yaml", "shrinkwrap.json"];
const SHORTEST_ENCODED: usize = 24;

pub fn text_of(action: &Action) -> String {
    let mut text = Text(String::new());
    if let Some(request) = action.http() {
        // A path is its target, and counts as text only where it has spaces.
        if request.path.path().contains("%20") {
            text.add(
                &percent_encoding::percent_decode_str(request.path.path()).decode_utf8_lossy(),
            );
        }
        text.form(request.path.query().unwrap_or_default().as_bytes());
    }
    if let Some(request) = action.ssh() {
        text.add(request.subject());
    }
    match action.body() {
        Some(Body::Push(push)) => {
            text.diff(&String::from_utf8_lossy(&push.diff));
        }
        Some(body) => text.body(action, body.start()),
        None => {}
    }
    text.0
}

pub fn is_code(action: &Action) -> bool {
    matches!(action.body(), Some(Body::Push(_)))
}

struct Text(String);

impl Text {
    /// Commit messages and added lines, apart from the addresses that tools write.
    fn diff(&mut self, diff: &str) {
        let (mut is_lock_file, mut in_message) = (false, false);
        for line in diff.lines() {
            if let Some(file) = line.strip_prefix("+++ ") {
                is_lock_file = LOCK_FILES.iter().any(|ending| file.ends_with(ending));
            } else if let Some(added) = line.strip_prefix('+') {
                if !(is_lock_file || added.contains("xmlns") || added.contains("$schema")) {
                    self.add(added);
                }
            } else if line.starts_with("commit ") {
                in_message = true;
            } else if line.starts_with("diff ") {
                in_message = false;
            } else if in_message && line.starts_with(' ') {
                self.add(line);
            }
        }
    }

    fn add(&mut self, text: &str) {
        let room = text.floor_char_boundary(LONGEST.saturating_sub(self.0.len()));
        if let Some(fitting) = text.get(..room).filter(|it| !it.is_empty()) {
            self.0.extend([fitting, "\n"]);
        }
    }

    fn body(&mut self, action: &Action, bytes: &[u8]) {
        let is_form = || {
            let name = action.http().and_then(|request| request.media_type());
            // `curl -d` calls any text a form.
            name.is_some_and(|name| name.ends_with("urlencoded")) && !bytes.contains(&b' ')
        };
        match serde_json::from_slice::<Value>(bytes) {
            _ if bytes.is_empty() => {}
            Ok(value) if matches!(action, Action::Mcp(_)) => {
                value.get("arguments").or(value.get("uri")).into_iter().for_each(|it| self.json(it))
            }
            Ok(value) => self.json(&value),
            Err(_) if is_form() => self.form(bytes),
            Err(_) => self.add(&super::text::readable(&String::from_utf8_lossy(bytes))),
        }
    }

    fn form(&mut self, bytes: &[u8]) {
        for (name, value) in form_urlencoded::parse(bytes) {
            self.value(if value.is_empty() { &name } else { &value });
        }
    }

    fn json(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.value(text),
            Value::Array(items) => items.iter().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.json(field)),
            _ => {}
        }
    }

    /// APIs take mail and files in base64.
    fn value(&mut self, text: &str) {
        let encoded = Some(text.trim_end_matches('=')).filter(|it| it.len() >= SHORTEST_ENCODED);
        let decoded = encoded.and_then(|it| {
            BASE64_STANDARD_NO_PAD.decode(it).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(it)).ok()
        });
        self.add(
            decoded.and_then(|bytes| String::from_utf8(bytes).ok()).as_deref().unwrap_or(text),
        );
    }
}
