//! `esclusa vault`: the passphrase, the recovery key, backups and the keychain.

use anyhow::Result;

use crate::commands::Context;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_: &Context, command: Command) -> Result<()> {
    match command {}
}
