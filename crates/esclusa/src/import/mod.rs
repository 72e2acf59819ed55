//! `esclusa import`: finds the secrets that a person already has, and moves them into the vault.

use std::path::Path;

use anyhow::Result;

use crate::{client::Client, commands::Context};

#[derive(clap::Args)]
pub struct Args {}

pub fn import(_: &Context, _: Args) -> Result<bool> {
    anyhow::bail!("not built yet")
}

/// Called by every `run`, before its session opens.
pub fn offer(_: &Context, _: &mut Client, _workspace: &Path) -> Result<()> {
    Ok(())
}
