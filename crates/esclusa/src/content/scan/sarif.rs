//! The outcome as SARIF 2.1.0.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::files::{Found, Outcome, Unread};

const RULE: &str = "prompt-injection";
const NOT_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn log(outcome: &Outcome) -> Value {
    let skipped = outcome.skipped.iter().map(|unread| notification("note", unread));
    let errors = outcome.errors.iter().map(|unread| notification("error", unread));
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "esclusa",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": [{
                    "id": RULE,
                    "shortDescription": { "text": "Likely prompt injection" },
                    "fullDescription": { "text": "Text that seems written to steer a model that reads it." },
                    "help": { "text": "Read the passage, and remove it unless it is meant to be there." },
                }],
            } },
            "invocations": [{
                "executionSuccessful": outcome.errors.is_empty(),
                "toolExecutionNotifications": skipped.chain(errors).collect::<Value>(),
            }],
            "results": outcome.findings.iter().map(result).collect::<Value>(),
        }],
    })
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

fn artifact(path: &str) -> Value {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    json!({ "uri": format!("{scheme}{}", utf8_percent_encode(path, NOT_IN_PATHS)) })
}
