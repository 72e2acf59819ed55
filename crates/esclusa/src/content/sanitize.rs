//! `esclusa sanitize`.

use anyhow::Result;

use crate::output::Report;

#[derive(clap::Args)]
pub struct Args {}

/// False for a negative answer.
pub fn run(_: Report, _: Args) -> Result<bool> {
    anyhow::bail!("not built yet")
}
