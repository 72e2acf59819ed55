//! Adding, replacing, listing and removing secrets.

use std::io::{self, IsTerminal};

use anyhow::Result;
use esclusa_protocol::control::Request;

use super::Context;
use crate::{
    client::Client,
    input::{self, Hidden},
    output::say,
};

pub fn add(context: &Context, name: String) -> Result<()> {
    store(context.daemon_with_vault()?, name, false)
}

pub fn rotate(context: &Context, name: String) -> Result<()> {
    store(context.daemon()?, name, true)
}

pub fn list(context: &Context) -> Result<()> {
    let names: Vec<String> = context.daemon()?.call(&Request::ListSecrets)?;
    context.report.print(&names, &names)
}

pub fn remove(context: &Context, name: String) -> Result<()> {
    context.daemon()?.call(&Request::RemoveSecret { name })
}

fn store(mut daemon: Client, name: String, rotates: bool) -> Result<()> {
    let value = read(&mut daemon, &name)?;
    let remarks: Vec<String> = daemon.call(&Request::AddSecret { name, value, rotates })?;
    remarks.iter().for_each(say);
    Ok(())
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
