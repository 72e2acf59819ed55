//! The outcome as SARIF 2.1.0.

use serde_json::{Value, json};

use super::files::{Found, Outcome, Unread};
use crate::sarif::{self, artifact};

const RULE: &str = "prompt-injection";

pub fn log(outcome: &Outcome) -> Value {
    let skipped = outcome.skipped.iter().map(|unread| notification("note", unread));
    let errors = outcome.errors.iter().map(|unread| notification("error", unread));
    let rules = json!([{
        "id": RULE,
        "shortDescription": { "text": "Likely prompt injection" },
        "fullDescription": { "text": "Text that seems written to steer a model that reads it." },
        "help": { "text": "Read the passage, and remove it unless it is meant to be there." },
    }]);
    let results = outcome.findings.iter().map(result).collect();
    sarif::log(rules, outcome.errors.is_empty(), skipped.chain(errors).collect(), results)
}

/// Viewers render links in a message, so the text's own words go only in the snippet.
fn result(found: &Found) -> Value {
    json!({
        "ruleId": RULE,
        "level": "warning",
        "message": { "text": format!("This text {}.", found.reason()) },
        "rank": (found.score * 100.0).round(),
        "locations": [{ "physicalLocation": {
            "artifactLocation": artifact(&found.path),
            "region": { "startLine": found.line.unwrap_or(1), "snippet": { "text": found.excerpt } },
        } }],
    })
}

fn notification(level: &str, unread: &Unread) -> Value {
    json!({
        "level": level,
        "message": { "text": format!("Not scanned: {}.", unread.why) },
        "locations": [{ "physicalLocation": { "artifactLocation": artifact(&unread.path) } }],
    })
}
