//! Turns sightings into findings: one for each secret, with what an import would do about it.

use std::path::Path;

use anyhow::Result;

use super::{
    choice::Choice,
    claims::Claims,
    rewrite::{self, Edit},
    sighting::{Binding, Sighting, Supply, variable_for},
    sources::{Search, mcp::Syntax},
    standing::{Given, Standing},
    workspace::Holders,
};

const MOST_SIGHTINGS: usize = 1000;

pub struct Finding {
    pub name: String,
    pub supply: Supply,
    pub origins: Vec<String>,
    /// False if only files of the workspace hold it.
    pub own: bool,
    pub outcome: Outcome,
    pub edits: Vec<Edit>,
    pub remarks: Vec<String>,
}

#[derive(Clone)]
pub enum Outcome {
    Bound(Binding),
    /// The secret of a credential that the policy has already.
    Awaited,
    Unbound(String),
    /// The vault has it, and a file still shows it.
    Held,
    LeftOut(String),
}

pub struct Plan {
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

impl Choice for Finding {
    fn name(&self) -> &str {
        &self.name
    }

    fn acts(&self) -> bool {
        !matches!(self.outcome, Outcome::LeftOut(_))
    }

    fn leave_out(&mut self, why: String) {
        self.outcome = Outcome::LeftOut(why);
        self.edits.clear();
        self.remarks.clear();
    }
}

pub fn make(search: &Search, standing: &Standing, mut given: Given, trust: bool) -> Result<Plan> {
    anyhow::ensure!(
        search.sightings.len() <= MOST_SIGHTINGS,
        "more than {MOST_SIGHTINGS} values look like secrets; import from a smaller folder"
    );
    given.variables.extend(standing.opened("env"));
    given.files.extend(standing.opened("show"));
    let mut groups = group(&search.sightings);
    groups.retain(|group| {
        standing.holder(&group[0].supply).is_none() || group.iter().any(|it| it.place.is_some())
    });
    let mut notes = search.notes.clone();
    let texts = groups.iter().flatten().filter_map(|it| it.telltale()).collect();
    let holders = search.holders(texts, &given.files, &mut notes)?;
    let mut claims = Claims::new(standing, trust);
    let mut findings = Vec::new();
    for group in &groups {
        // What is left out must not keep a name or a host from the next.
        let mut trial = claims.clone();
        let mut finding = decide(group, standing, &mut trial);
        let passed = group.iter().flat_map(|it| &it.parts).find(|part| {
            given.variables.contains(&part.key)
                && std::env::var(&part.key).is_ok_and(|value| value.contains(part.text.as_str()))
        });
        if let Some(part) = passed {
            finding.leave_out(format!("you pass {} to the agent", part.key));
        } else if let Some(path) = still_readable(group, &finding.edits, &holders) {
            finding.leave_out(search.readable_in(path));
        }
        if finding.acts() {
            claims = trial;
        } else {
            (finding.edits, finding.remarks) = (Vec::new(), Vec::new());
            finding.name = claims.name(&group[0].name);
        }
        findings.push(finding);
    }
    Ok(Plan { findings, notes })
}

fn group(sightings: &[Sighting]) -> Vec<Vec<&Sighting>> {
    let mut groups: Vec<Vec<&Sighting>> = Vec::new();
    for sighting in sightings {
        match groups.iter_mut().find(|group| group[0].supply == sighting.supply) {
            Some(group) => group.push(sighting),
            None => groups.push(vec![sighting]),
        }
    }
    groups
}

fn decide(group: &[&Sighting], standing: &Standing, claims: &mut Claims) -> Finding {
    let own = group[0].own;
    // The workspace has no say in where a token of the person's goes.
    let voices: Vec<_> = group.iter().copied().filter(|it| it.own == own).collect();
    let (name, outcome) = match standing.holder(&group[0].supply) {
        Some(name) => (name.to_owned(), Outcome::Held),
        None => claims.settle(&voices, &fixed_variables(group)),
    };
    let (env, hosts) = match &outcome {
        Outcome::Bound(binding) => (binding.env.clone(), Some(&binding.hosts)),
        Outcome::Held | Outcome::Awaited => (standing.variables_of(&name), None),
        Outcome::Unbound(_) | Outcome::LeftOut(_) => (Vec::new(), None),
    };
    let wanted = group.iter().filter_map(|it| it.binding.as_ref().ok()?.hosts.first());
    let unserved = wanted.filter(|host| hosts.is_some_and(|hosts| !hosts.contains(host)));
    let mut remarks: Vec<_> = unserved.map(|host| format!("it is not sent to {host}")).collect();
    remarks.extend(group.iter().find_map(|it| it.remark.clone()));
    remarks.dedup();
    Finding {
        edits: group.iter().flat_map(|it| edits(it, &name, &env, claims)).collect(),
        name,
        supply: group[0].supply.clone(),
        origins: group.iter().map(|it| it.origin.clone()).collect(),
        own,
        outcome,
        remarks,
    }
}

/// Codex can hand a variable to a server only under the same name.
fn fixed_variables<'a>(group: &[&'a Sighting]) -> Vec<&'a str> {
    let in_codex =
        |it: &&&Sighting| it.place.as_ref().is_some_and(|place| place.file.syntax == Syntax::Codex);
    group.iter().filter(in_codex).flat_map(|it| &it.parts).map(|it| it.key.as_str()).collect()
}

fn edits(sighting: &Sighting, name: &str, env: &[String], claims: &Claims) -> Vec<Edit> {
    let Some(place) = &sighting.place else { return Vec::new() };
    let is_header = place.table.last().is_some_and(|it| it.ends_with("headers"));
    let is_single = sighting.parts.len() == 1;
    let edits = sighting.parts.iter().map(|part| {
        let is_plain = !is_header && variable_for(&part.key) == part.key;
        let variable = match env.first() {
            _ if env.contains(&part.key) => part.key.clone(),
            Some(first) if is_single => first.clone(),
            // Never a variable that stands for another secret.
            _ if is_plain && !claims.has_variable(&part.key) => part.key.clone(),
            _ if is_single => variable_for(&format!("{name}-token")),
            _ => variable_for(&format!("{name}-{}", part.key)),
        };
        let whole = sighting.supply.value().filter(|_| is_single).unwrap_or(&part.text);
        Edit {
            place: place.clone(),
            key: part.key.clone(),
            text: whole.to_owned().into(),
            variable,
        }
    });
    edits.collect()
}

/// A vault secret is refused in every request, so one that the agent can read would stop its model.
fn still_readable<'a>(
    group: &[&'a Sighting],
    edits: &[Edit],
    holders: &Holders<'a>,
) -> Option<&'a Path> {
    group.iter().find_map(|sighting| {
        let text = sighting.telltale()?;
        let own_file = sighting.place.as_ref().map(|place| place.file.path.as_path());
        holders.get(text).into_iter().flatten().copied().chain(own_file).find(|path| {
            let edits: Vec<_> = edits.iter().filter(|it| it.place.file.path == *path).collect();
            rewrite::edited(&edits).is_none_or(|after| after.contains(text))
        })
    })
}
