//! Making a backup.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use esclusa_protocol::control::{Request, Status, is_name};
use esclusa_vault::{Backup, Error, Opener};
use serde_json::json;

use super::Owner;
use crate::{commands::Context, output::say};

pub fn make(context: &Context, file: &Path) -> Result<()> {
    let (home, file) = (&context.home.0, std::path::absolute(file)?);
    ensure!(file.symlink_metadata().is_err(), Error::Occupied(file));
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    let folder = folder
        .with_context(|| format!("the folder for {} does not exist; make it", file.display()))?;
    ensure!(
        !home.canonicalize().is_ok_and(|home| folder.starts_with(home)),
        "a backup in {} would be lost with the vault; choose another folder",
        home.display()
    );
    let mut owner = Owner::ask(context)?;
    Backup::write(home, &owner.seed, &file)?;
    let backup = Backup::open(&file, Opener::Passphrase(&owner.passphrase))
        .context("the backup cannot be read back; delete it and use another disk")?;
    // A failing disk is a reason for a backup, so a log that cannot be written does not stop one.
    if let Err(error) = record(&mut owner, &file) {
        say(format_args!("the backup is not in the log: {error:#}"));
    }
    let (value, line) = describe(&file, &backup);
    context.report.print(&value, [format!("wrote and checked {line}")])
}

pub fn describe(file: &Path, backup: &Backup) -> (serde_json::Value, String) {
    let made = humantime::format_rfc3339_seconds(backup.made).to_string();
    let secrets = backup.secret_names().filter(|name| is_name(name)).count();
    let (file, plural) = (file.display().to_string(), if secrets == 1 { "" } else { "s" });
    let line = format!("{file}: the policy and {secrets} secret{plural}, as of {made}");
    (json!({ "file": file, "made": made, "secrets": secrets }), line)
}

/// A backup made on a timer must not leave open what a person has locked.
fn record(owner: &mut Owner, file: &Path) -> Result<()> {
    let before: Status = owner.daemon.call(&Request::Status)?;
    let recorded = owner.record(&format!("a backup was written to {}", file.display()));
    if before.locked {
        owner.daemon.call::<()>(&Request::Lock)?;
    }
    recorded
}
