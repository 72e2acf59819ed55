//! Which repositories a request reaches, in a schema of GitHub's shape.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Field, Operation};
use crate::values::Values;

/// A pack's `[graph]`: names of fields, by where they lead.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Graph {
    roots: BTreeSet<String>,
    spanning: BTreeSet<String>,
    links: BTreeSet<String>,
    naming: BTreeSet<String>,
}

impl Graph {
    pub(super) fn repositories(&self, operation: &Operation, values: &Values<'_>) -> Vec<String> {
        let mut found = Vec::new();
        for field in &operation.fields {
            let known = |id| Some(values.node(id).ok()?.split('#').next()?.to_owned());
            match &*field.name {
                _ if operation.mutates || self.roots.contains(&field.name) => {}
                "repository" => found.push(repository(field).unwrap_or("*".into())),
                "node" => found.push(field.text("id").and_then(known).unwrap_or("*".into())),
                _ => found.push("*".into()),
            }
            found.extend(self.leaves(field).then(|| "*".into()));
        }
        found
    }

    /// Whether anything below it reads more of another repository than its names.
    fn leaves(&self, parent: &Field) -> bool {
        parent.fields.iter().any(|field| match &*field.name {
            _ if field.fields.iter().all(|it| it.name == "totalCount") => false,
            name if self.spanning.contains(name) => true,
            name if self.links.contains(name) => !self.only_names(field),
            // With no arguments, it is the one that its parent is in.
            "repository" if field.arguments.get("name").is_some() => true,
            "issues" | "pullRequests"
                if !matches!(&*parent.name, "repository" | "milestone" | "label") =>
            {
                true
            }
            _ => self.leaves(field),
        })
    }

    fn only_names(&self, parent: &Field) -> bool {
        parent.fields.iter().all(|it| self.naming.contains(&it.name) && self.only_names(it))
    }
}

impl Field {
    pub(super) fn text(&self, argument: &str) -> Option<&str> {
        self.arguments.get(argument)?.as_str()
    }
}

/// The one that `repository(owner:, name:)` names.
pub(super) fn repository(field: &Field) -> Option<String> {
    full_name(field.text("owner")?, field.text("name")?)
}

pub(super) fn full_name(owner: &str, name: &str) -> Option<String> {
    let is_plain = |text: &str| {
        (1..=100).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    (is_plain(owner) && is_plain(name)).then(|| format!("{owner}/{name}").to_ascii_lowercase())
}

/// Those that a mutation's targets are in. With no target, it could be in any.
pub(super) fn repositories_of(targets: &[String]) -> Vec<String> {
    let repository = |target: &String| {
        let mut parts = target.split(['#', '@']).next()?.split('/');
        full_name(parts.next()?, parts.next()?)
    };
    let outside_the_account = targets.iter().filter(|it| it.split('/').next() != Some("user"));
    let found = outside_the_account.map(|target| repository(target).unwrap_or("*".into()));
    found.chain(targets.is_empty().then(|| "*".into())).collect()
}
