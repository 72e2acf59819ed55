//! `esclusa import`: finds the secrets that a person already has, and moves them into the vault.

mod apply;
mod choice;
mod claims;
pub mod files;
mod known;
mod offer;
mod plan;
mod report;
mod rewrite;
mod secrecy;
mod sighting;
mod sources;
mod ssh;
mod standing;
mod tables;
mod workspace;

use std::path::PathBuf;

use anyhow::Result;
use choice::Choice;
pub use offer::offer;
pub use sources::{Search, mcp::LISTS as SERVER_LISTS};
use standing::{Given, Standing};

use crate::commands::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Show what would be done, and do nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Do it without asking
    #[arg(long, short)]
    yes: bool,
    /// Leave out the finding of this name
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skip: Vec<String>,
    /// Leave out every finding but this one
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Take the key of a built-in pack from this project's files too
    #[arg(long)]
    trust_project: bool,
    /// Import hosts of ~/.ssh/config and their keys, in place of tokens
    #[arg(long, conflicts_with = "trust_project")]
    ssh: bool,
    /// With --ssh: only these, as in prod or git@github.com
    #[arg(value_name = "HOST", requires = "ssh")]
    hosts: Vec<String>,
    /// With --ssh: a file that holds the passphrase of the keys
    #[arg(long, value_name = "FILE", requires = "ssh")]
    key_passphrase_file: Option<PathBuf>,
}

/// False if there was something to import, and it was not all done.
pub fn import(context: &Context, args: Args) -> Result<bool> {
    let folder = std::env::current_dir()?.canonicalize()?;
    if args.ssh {
        return ssh::import(context, &args, &Search::at(&folder)?);
    }
    let search = Search::everywhere(&folder)?;
    let standing = Standing::of(context, search.sightings.iter().map(|it| &it.supply))?;
    let mut plan = plan::make(&search, &standing, Given::default(), args.trust_project)?;
    plan.notes.extend(ssh::hint(&search));
    choice::narrow(&mut plan.findings, &args.skip, &args.only)?;
    let tables = tables::added(&plan.findings, &standing)?;
    let is_wanted = !args.dry_run && plan.findings.iter().any(Choice::acts);
    let lines = report::lines(&plan);
    let agreed = choice::agree(context, &args, &lines, &mut plan.findings)?;
    let mut done = !is_wanted;
    if agreed {
        done = apply::apply(&plan, &standing, &mut context.daemon_with_vault()?, &context.home)?;
        offer::mark_offered(&context.home, &folder)?;
    }
    context.report.print(&report::json(&plan, &tables, agreed), [""; 0])?;
    Ok(done)
}
