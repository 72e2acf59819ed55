//! Carries a plan out: the vault first, and only then the files.

use std::collections::BTreeMap;

use anyhow::Result;
use esclusa_protocol::control::Request;

use super::{
    choice::Choice,
    plan::{Outcome, Plan},
    rewrite,
    standing::Standing,
    tables,
};
use crate::{client::Client, home::Home, input::Hidden, output::say};

/// False if a file could not be changed.
pub fn apply(plan: &Plan, standing: &Standing, daemon: &mut Client, home: &Home) -> Result<bool> {
    let added = tables::added(&plan.findings, standing)?;
    let new = plan.findings.iter().filter(|it| it.acts() && !matches!(it.outcome, Outcome::Held));
    let names: Vec<_> = new.clone().map(|it| it.name.as_str()).collect();
    let secrets =
        new.filter_map(|it| Some((it.name.clone(), it.supply.value()?.to_owned().into())));
    if !names.is_empty() {
        store(daemon, standing, secrets.collect(), &added, &names)?;
    }

    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for edit in plan.findings.iter().flat_map(|finding| &finding.edits) {
        files.entry(&edit.place.file.label).or_default().push(edit);
    }
    let mut complete = true;
    for (label, edits) in files {
        match rewrite::apply(&edits, home) {
            Ok(kept) => say(format_args!("changed {label}; its original is {}", kept.display())),
            Err(error) => {
                complete = false;
                say(format_args!("{label} still holds its tokens: {error:#}; import again"));
            }
        }
    }
    Ok(complete)
}

pub fn store(
    daemon: &mut Client,
    standing: &Standing,
    secrets: Vec<(String, Hidden)>,
    tables: &str,
    names: &[&str],
) -> Result<()> {
    let before = &standing.text;
    let policy = (!tables.is_empty()).then(|| (before.clone(), format!("{before}{tables}")));
    daemon.call::<()>(&Request::Import { secrets, policy })?;
    say(format_args!("imported {}", names.join(", ")));
    Ok(())
}
