//! Applying, showing and trusting policies.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use esclusa_gate::Policy;
use esclusa_protocol::control::{PolicySource, Request};

use super::Context;
use crate::{input::read_text, output::say};

const PROJECT_FILE: &str = ".esclusa.toml";

pub fn apply(context: &Context, file: &Path) -> Result<()> {
    let request = Request::ApplyPolicy(read_policy(file)?.1);
    context.daemon_with_vault()?.call::<Vec<String>>(&request)?.iter().for_each(say);
    Ok(())
}

pub fn read_policy(file: &Path) -> Result<(Policy, PolicySource)> {
    let text = read_text(file)?;
    // Read now, so that changing these files later changes nothing.
    let (beside, mut packs) = (file.parent().unwrap_or(Path::new(".")), BTreeMap::new());
    let mut read_pack = |name: &str| {
        let text = read_text(&beside.join(name))
            .map_err(|error| format!("{error:#}; a pack is found from the policy's folder"))?;
        Ok(packs.entry(name.to_owned()).or_insert(text).clone())
    };
    let policy = Policy::with_files(&text, &mut read_pack)
        .map_err(|error| anyhow!("{}:{}: {}", file.display(), error.line, error.detail()))?;
    let ca_pems = policy
        .network
        .ca_files
        .iter()
        .map(|name| read_text(&beside.join(name)))
        .collect::<Result<_>>();
    let source = PolicySource {
        text,
        packs,
        ca_pems: ca_pems.context("in `ca_files`, which are found from the policy's folder")?,
    };
    Ok((policy, source))
}

pub fn policy_in_force(context: &Context) -> Result<Policy> {
    let (source, services): (PolicySource, _) = context.daemon()?.call(&Request::PolicyInForce)?;
    Ok(Policy::stored(&source)?.with_packs(&services))
}

pub fn show(context: &Context) -> Result<()> {
    let text: String = context.daemon()?.call(&Request::ShowPolicy)?;
    if context.report.json {
        return context.report.print(&serde_json::json!({ "text": text }), [""; 0]);
    }
    Ok(io::stdout().write_all(text.as_bytes())?)
}

pub fn trust(context: &Context) -> Result<()> {
    let workspace = std::env::current_dir()?;
    let text = project_text(&workspace)?
        .with_context(|| format!("there is no {PROJECT_FILE} in this folder"))?;
    say(format_args!(
        "{PROJECT_FILE} says:\n{}",
        text.lines().map(|line| format!("  | {line}\n")).collect::<String>()
    ));
    let scripted = matches!(context.person, crate::input::Person::File(_));
    ensure!(
        scripted || context.person.agrees("Trust exactly this?"),
        "{PROJECT_FILE} was not trusted"
    );
    context.daemon_with_vault()?.call(&Request::Trust { workspace, text })
}

/// Only a plain file counts: a link could lead to a file that the person never meant to show.
pub fn project_text(workspace: &Path) -> Result<Option<String>> {
    let path = workspace.join(PROJECT_FILE);
    fs::symlink_metadata(&path)
        .is_ok_and(|found| found.is_file())
        .then(|| read_text(&path))
        .transpose()
}
