//! The plan as a person or a script reads it. It holds no private key.

use serde_json::{Value, json};

use super::plan::{Outcome, Plan};
use crate::import::report::NOTHING_NEW;

pub fn lines(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in &plan.findings {
        let name = &finding.name;
        match &finding.outcome {
            Outcome::New(entry) => {
                let key = &entry.login.key.label;
                let how = if entry.is_stored { "the vault's copy of" } else { "the key" };
                lines.push(format!("{name}: log in with {how} {key}"));
                lines.extend(entry.table(name).trim().lines().map(|line| format!("    {line}")));
            }
            Outcome::Held => lines.push(format!("{name}: the policy has it already")),
            Outcome::LeftOut(why) => lines.push(format!("{name}: left out: {why}")),
        }
        lines.extend(finding.remarks.iter().map(|remark| format!("    {remark}")));
    }
    lines.extend(plan.notes.iter().cloned());
    lines.push(match plan.entries().next() {
        Some(_) => "Keys are copied into the vault. Their files stay as they are.".into(),
        None => NOTHING_NEW.into(),
    });
    lines
}

pub fn json(plan: &Plan, imported: bool) -> Value {
    let findings = plan.findings.iter().map(|finding| {
        let (outcome, why) = match &finding.outcome {
            Outcome::New(_) => ("bound", None),
            Outcome::Held => ("held", None),
            Outcome::LeftOut(why) => ("left-out", Some(why)),
        };
        let login = finding.entry().map(|entry| entry.login);
        json!({
            "name": finding.name,
            "outcome": outcome,
            "why": why,
            "hosts": Vec::from_iter(login.map(|it| it.address.to_string())),
            "origins": Vec::from_iter(login.map(|it| &it.key.label)),
            "remarks": finding.remarks,
        })
    });
    let findings: Vec<_> = findings.collect();
    json!({ "imported": imported, "findings": findings, "policy": plan.tables(), "notes": plan.notes })
}
