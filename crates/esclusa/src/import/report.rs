//! A plan as a person or a script reads it. It holds no value.

use serde_json::{Value, json};

use super::{
    choice::Choice,
    plan::{Finding, Outcome, Plan},
    sighting::Supply,
};

pub const NOTHING_NEW: &str = "There is nothing new to import.";

pub fn lines(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in &plan.findings {
        lines.push(format!("{}: {}", finding.name, verdict(finding)));
        lines.extend(finding.origins.iter().map(|origin| format!("    from {origin}")));
        if !finding.own && matches!(finding.outcome, Outcome::Bound(_) | Outcome::Awaited) {
            lines.push("    only this project's files hold it, so check that it is yours".into());
        }
        lines.extend(finding.remarks.iter().map(|remark| format!("    {remark}")));
        lines.extend(finding.edits.iter().map(|edit| {
            format!(
                "    {} gets the variable {} in its place",
                edit.place.file.label, edit.variable
            )
        }));
    }
    lines.extend(plan.notes.iter().cloned());
    if plan.findings.iter().any(|finding| !finding.edits.is_empty()) {
        lines.push("To use such a file outside esclusa, set its variables yourself.".into());
    }
    lines.push(if plan.findings.iter().any(Finding::acts) {
        "Sources that the agent cannot read stay as they are, for your own tools.".into()
    } else {
        NOTHING_NEW.into()
    });
    lines
}

fn verdict(finding: &Finding) -> String {
    match (&finding.outcome, &finding.supply) {
        (Outcome::Bound(binding), supply) => {
            let how = match supply {
                Supply::Value(_) => "store it".to_owned(),
                Supply::Command(words) => format!("get it from `{}`", words.join(" ")),
            };
            let asks = if binding.pack.is_some() { "" } else { "; each new route asks" };
            format!("{how} and send it to {}{asks}", binding.hosts.join(", "))
        }
        (Outcome::Awaited, _) => "store it for the policy's credential of that name".into(),
        (Outcome::Unbound(why), _) => format!("store it unbound, so it is sent nowhere: {why}"),
        (Outcome::Held, _) => "the vault has it already".into(),
        (Outcome::LeftOut(why), _) => format!("left out: {why}"),
    }
}

pub fn json(plan: &Plan, tables: &str, imported: bool) -> Value {
    let findings = plan.findings.iter().map(|finding| {
        let (outcome, hosts, why) = match &finding.outcome {
            Outcome::Bound(binding) => ("bound", &binding.hosts[..], None),
            Outcome::Awaited => ("awaited", &[][..], None),
            Outcome::Unbound(why) => ("unbound", &[][..], Some(why)),
            Outcome::Held => ("held", &[][..], None),
            Outcome::LeftOut(why) => ("left-out", &[][..], Some(why)),
        };
        let edits = finding.edits.iter();
        let edits = edits.map(|it| json!({ "file": it.place.file.label, "variable": it.variable }));
        json!({
            "name": finding.name,
            "outcome": outcome,
            "why": why,
            "hosts": hosts,
            "command": if let Supply::Command(words) = &finding.supply { Some(words) } else { None },
            "origins": finding.origins,
            "project_only": !finding.own,
            "rewrites": edits.collect::<Vec<_>>(),
            "remarks": finding.remarks,
        })
    });
    let findings: Vec<_> = findings.collect();
    json!({ "imported": imported, "findings": findings, "policy": tables, "notes": plan.notes })
}
