//! Text on its way to the page.

use esclusa_protocol::{Card, Field, Visible};
use serde_json::Value;

/// The page sets these apart in a box, so their line ends can stay.
const MANY_LINES: [&str; 2] = ["text", "start"];
const FORM: &str = "content-type: application/x-www-form-urlencoded";

/// Every reply passes through this, so no view can forget it.
pub fn make_visible(value: &mut Value, keeps_lines: bool) {
    match value {
        Value::String(text) => {
            let lines = text.split(|letter| keeps_lines && letter == '\n');
            *text = Vec::from_iter(lines.map(|line| Visible::new(line).to_string())).join("\n");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| make_visible(item, false)),
        Value::Object(parts) => {
            for (name, part) in parts {
                make_visible(part, MANY_LINES.contains(&name.as_str()));
            }
        }
        _ => {}
    }
}

/// Puts a form's values beside its body, where percent signs would hide what they say.
pub fn decode_form(card: &mut Card) {
    let headers = card.fields.iter().filter(|it| it.label == "headers").flat_map(|it| &it.lines);
    let is_form = headers.into_iter().any(|it| it.as_str().to_ascii_lowercase().starts_with(FORM));
    let Some(index) = card.fields.iter().rposition(|it| is_form && it.label == "body") else {
        return;
    };
    let [body] = &card.fields[index].lines[..] else { return };
    if body.as_str().contains('=') && body.as_str().contains(['%', '+', '&']) {
        let pairs = form_urlencoded::parse(body.as_str().as_bytes());
        let lines = pairs.map(|(name, value)| Visible::new(&format!("{name} = {value}"))).collect();
        card.fields.insert(index, Field { label: "decoded".into(), lines });
    }
}
