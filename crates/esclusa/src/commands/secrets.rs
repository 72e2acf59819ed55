//! Adding, replacing, listing and removing secrets.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context as _, Result};
use esclusa_protocol::control::Request;

use super::Context;
use crate::{
    cli::NewSecret,
    client::Client,
    input::{self, Hidden},
    output::say,
};

pub fn add(context: &Context, new: NewSecret) -> Result<()> {
    store(context.daemon_with_vault()?, new, false)
}

pub fn rotate(context: &Context, new: NewSecret) -> Result<()> {
    store(context.daemon()?, new, true)
}

pub fn list(context: &Context) -> Result<()> {
    let names: Vec<String> = context.daemon()?.call(&Request::ListSecrets)?;
    context.report.print(&names, &names)
}

pub fn remove(context: &Context, name: String) -> Result<()> {
    context.daemon()?.call(&Request::RemoveSecret { name })
}

fn store(mut daemon: Client, new: NewSecret, rotates: bool) -> Result<()> {
    let NewSecret { name, key_passphrase_file } = new;
    let value =
        without_passphrase(read(&mut daemon, &name)?, &name, key_passphrase_file.as_deref())?;
    let remarks: Vec<String> = daemon.call(&Request::AddSecret { name, value, rotates })?;
    remarks.iter().for_each(say);
    Ok(())
}

/// Any value but a private key with a passphrase stays as it is.
pub fn without_passphrase(value: Hidden, called: &str, file: Option<&Path>) -> Result<Hidden> {
    if !esclusa_broker::is_locked_key(&value) {
        return Ok(value);
    }
    let passphrase = Hidden::new(match file {
        Some(file) => input::read_text(file)?.lines().next().unwrap_or_default().to_owned(),
        None => {
            rpassword::prompt_password(format!("Passphrase of the key {}: ", called.escape_debug()))
                .context("this key has a passphrase; use a terminal, or --key-passphrase-file")?
        }
    });
    let opened = esclusa_broker::unlock_key(&value, &passphrase);
    Ok(opened.context("that passphrase does not open the key, and nothing was stored; if it is right, rewrite the key in today's format with `ssh-keygen -p`")?.into())
}

fn read(daemon: &mut Client, name: &str) -> Result<Hidden> {
    let parts: Vec<String> = if io::stdin().is_terminal() {
        daemon.call(&Request::SecretParts { name: name.to_owned() })?
    } else {
        Vec::new()
    };
    if parts.is_empty() {
        return input::secret(name);
    }
    let parts = parts.iter().map(|part| input::secret(part)).collect::<Result<Vec<_>>>()?;
    Ok(parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join(":").into())
}
