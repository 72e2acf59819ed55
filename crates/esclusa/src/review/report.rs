//! A review as lines for a person, and as SARIF.

use serde_json::{Value, json};

use super::{Flow, Review, Token};
use crate::sarif::{self, artifact};

impl Review {
    /// The flows of each agent, which share their sources.
    pub(super) fn groups(&self) -> Vec<Vec<&Flow>> {
        let mut groups: Vec<Vec<&Flow>> = Vec::new();
        for flow in &self.flows {
            match groups.iter_mut().find(|group| group[0].through == flow.through) {
                Some(group) => group.push(flow),
                None => groups.push(vec![flow]),
            }
        }
        groups
    }

    pub(super) fn summary(&self) -> String {
        match (self.flows.iter().filter(|flow| !flow.guarded).count(), self.flows.len()) {
            (_, 0) => "No policy and no agent's settings were found here.".into(),
            (0, _) => "A person stands in the way of every flow.".into(),
            (open, all) => format!("Nobody is asked in {open} of {all} flows."),
        }
    }
}

impl Token {
    pub(super) fn describe(&self) -> String {
        let shared = self.shared.map(|who| format!(", shared with {who}")).unwrap_or_default();
        format!("{} in {}{shared}", self.name, self.found_in)
    }
}

pub fn lines(review: &Review) -> Vec<String> {
    let row = |label: &str, text: &str| format!("  {label:>10}  {text}");
    let mut lines = Vec::new();
    for group in review.groups() {
        lines.push(format!("Through {}", group[0].through));
        lines.extend([
            row("private", &group[0].private.join(", ")),
            row("untrusted", &group[0].untrusted.join(", ")),
        ]);
        for flow in group {
            lines.push(row(if flow.guarded { "asks" } else { "OPEN" }, &flow.exit));
            lines.extend(
                flow.fixes
                    .iter()
                    .enumerate()
                    .map(|(index, fix)| row(if index == 0 { "fix" } else { "or" }, fix)),
            );
        }
        lines.push(String::new());
    }
    if let [first, rest @ ..] = &review.tokens[..] {
        lines.extend([
            "Credentials outside the vault".into(),
            row("move first", &first.describe()),
            row("fix", &first.fix),
        ]);
        lines
            .extend(rest.iter().map(|token| row("then", &token.describe())).chain([String::new()]));
    }
    lines.into_iter().chain(review.notes.iter().cloned()).chain([review.summary()]).collect()
}

pub fn sarif(review: &Review) -> Value {
    // Viewers render links in a message.
    let result = |rule, level, text: String, file: &str| {
        let place = json!([{ "physicalLocation": { "artifactLocation": artifact(file.trim_start_matches("./")) } }]);
        json!({ "ruleId": rule, "level": level, "message": { "text": text.replace('[', "\\[").replace(']', "\\]") }, "locations": place })
    };
    let flows = review.flows.iter().filter(|flow| !flow.guarded).map(
        |Flow { through, exit, fixes, file, .. }| {
            result(
                "unguarded-flow",
                "error",
                format!(
                    "Through {through}, nobody is asked at {exit}. To close it, {}.",
                    fixes.join(", or ")
                ),
                file,
            )
        },
    );
    let tokens = review.tokens.iter().map(|token| {
        let level = if token.shared.is_some() { "error" } else { "warning" };
        result(
            "exposed-credential",
            level,
            format!("{}: {}.", token.describe(), token.fix),
            token.file.as_deref().unwrap_or("."),
        )
    });
    let rule = |id, text| json!({ "id": id, "shortDescription": { "text": text } });
    let rules = json!([
        rule(
            "unguarded-flow",
            "Private data, untrusted content and a way out, with no person between"
        ),
        rule("exposed-credential", "A credential that an agent can read"),
    ]);
    let notes =
        review.notes.iter().map(|note| json!({ "level": "warning", "message": { "text": note } }));
    sarif::log(rules, true, notes.collect(), flows.chain(tokens).collect())
}
