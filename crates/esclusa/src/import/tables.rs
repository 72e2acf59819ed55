//! The policy's new tables, written after all that it has.

use anyhow::{Result, anyhow};
use esclusa_gate::Policy;
use toml::{Table, Value};

use super::{
    plan::{Finding, Outcome},
    sighting::{Binding, Supply},
    standing::Standing,
};

const FIRST: [&str; 5] = ["kind", "pack", "hosts", "address", "user"];

/// Empty if the packs say it all.
pub fn added(findings: &[Finding], standing: &Standing) -> Result<String> {
    let mut services: Vec<Vec<(&Finding, &Binding)>> = Vec::new();
    for finding in findings {
        let Outcome::Bound(binding) = &finding.outcome else { continue };
        match services.iter_mut().find(|members| members[0].1.service == binding.service) {
            Some(members) => members.push((finding, binding)),
            None => services.push(vec![(finding, binding)]),
        }
    }
    let mut text = String::new();
    for members in services.iter().filter(|members| members.iter().any(|it| !it.1.implied)) {
        for (finding, binding) in members {
            text += &table("credential", &finding.name, &credential(finding, binding));
        }
        text += &table("service", &members[0].1.service, &service(members, standing));
    }
    let text = fitted(text, standing);
    Policy::outline(&format!("{}{text}", standing.text)).map_err(|error| {
        anyhow!(
            "nothing was imported, since the policy would not hold: {}\nleave that secret out with --skip",
            error.detail()
        )
    })?;
    Ok(text)
}

/// As it must be to follow the policy's last line.
pub fn fitted(mut text: String, standing: &Standing) -> String {
    if !text.is_empty() && !standing.text.is_empty() && !standing.text.ends_with('\n') {
        text.insert(0, '\n');
    }
    if standing.text.contains("\r\n") {
        text = text.replace('\n', "\r\n");
    }
    text
}

fn credential(finding: &Finding, binding: &Binding) -> Table {
    let mut table = binding.credential.clone();
    // AWS has its own variables.
    if !binding.env.is_empty() && binding.pack.as_deref() != Some("aws") {
        table.insert("env".into(), one_or_list(binding.env.clone()));
    }
    if let Supply::Command(words) = &finding.supply {
        table.insert("command".into(), words.clone().into());
    }
    table
}

fn service(members: &[(&Finding, &Binding)], standing: &Standing) -> Table {
    let (binding, mut table) = (members[0].1, Table::new());
    let mut names: Vec<_> = members.iter().map(|(finding, _)| finding.name.clone()).collect();
    table.extend(binding.pack.clone().map(|pack| ("pack".into(), pack.into())));
    if binding.pack.is_none() || !binding.usual {
        table.insert("hosts".into(), binding.hosts.clone().into());
    } else if !names.contains(&binding.service) && !standing.mentions(&binding.service) {
        // The pack goes on serving the secret of its own name, as it did without a table.
        names.insert(0, binding.service.clone());
    }
    table.insert("credential".into(), one_or_list(names));
    table
}

pub fn one_or_list(mut items: Vec<String>) -> Value {
    if items.len() == 1 { items.remove(0).into() } else { items.into() }
}

pub fn table(kind: &str, name: &str, table: &Table) -> String {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| FIRST.iter().position(|it| it == key).unwrap_or(FIRST.len()));
    let lines = entries.iter().map(|(key, value)| format!("{key} = {value}\n"));
    format!("\n[{kind}.{}]\n{}", toml_edit::Key::new(name), lines.collect::<String>())
}
