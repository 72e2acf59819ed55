//! Opens the keys, and stores them with their tables in one step.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use esclusa_protocol::control::Request;

use super::plan::{Outcome, Plan};
use crate::{
    commands::{Context, secrets::without_passphrase},
    import::{apply::store, choice::Choice, standing::Standing, tables},
    input::Hidden,
    output::say,
};

/// False if a host that the person said yes to had to be left out.
pub fn apply(
    plan: &mut Plan,
    standing: &Standing,
    context: &Context,
    passphrase_file: Option<&Path>,
) -> Result<bool> {
    let wanted = plan.entries().count();
    plan.drop_stranded().iter().for_each(say);
    let mut opened = BTreeMap::new();
    for finding in &mut plan.findings {
        let Some(entry) = finding.entry().filter(|entry| !entry.is_stored) else { continue };
        let key = &entry.login.key;
        let open = || without_passphrase(key.text.clone(), &key.label, passphrase_file);
        if let Err(error) = opened.entry(entry.credential.clone()).or_insert_with(open) {
            let why = format!("{}: {error:#}", key.label);
            say(format_args!("{}: left out: {why}", finding.name));
            finding.leave_out(why);
        }
    }
    plan.drop_stranded().iter().for_each(say);
    if plan.entries().next().is_none() {
        return Ok(false);
    }

    let mut daemon = context.daemon_with_vault()?;
    let mut secrets: Vec<(String, Hidden)> = Vec::new();
    for finding in &mut plan.findings {
        let Outcome::New(entry) = &mut finding.outcome else { continue };
        let Some(Ok(key)) = opened.get(&entry.credential) else { continue };
        // Only now can a key with a passphrase be told from those that the vault has.
        let stored: Vec<Option<String>> = daemon.call(&Request::FindSecrets(vec![key.clone()]))?;
        let queued = secrets.iter().find(|it| it.1.trim() == key.trim()).map(|it| it.0.clone());
        match stored.into_iter().flatten().next().or(queued) {
            Some(name) if name == entry.credential => {}
            Some(name) => {
                say(format_args!(
                    "{}: its key is the secret {name}, so it uses that",
                    finding.name
                ));
                entry.credential = name;
            }
            None => secrets.push((entry.credential.clone(), key.clone())),
        }
    }
    let names: Vec<_> = plan.entries().map(|(name, _)| name).collect();
    store(&mut daemon, standing, secrets, &tables::fitted(plan.tables(), standing), &names)?;
    Ok(names.len() == wanted)
}
