//! `esclusa import`: finds the secrets that a person already has, and moves them into the vault.

mod apply;
mod claims;
mod files;
mod known;
mod offer;
mod plan;
mod report;
mod rewrite;
mod secrecy;
mod sighting;
mod sources;
mod standing;
mod tables;
mod workspace;

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
pub use offer::offer;
use plan::{Finding, Outcome, Plan};
use sources::Search;
use standing::{Given, Standing};

use crate::{commands::Context, output::say};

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
}

/// False if there was something to import, and it was not all done.
pub fn import(context: &Context, args: Args) -> Result<bool> {
    let folder = std::env::current_dir()?.canonicalize()?;
    let search = Search::everywhere(&folder)?;
    let standing = if esclusa_vault::exists(&context.home.0) && !search.sightings.is_empty() {
        Standing::ask(&mut context.daemon()?, search.sightings.iter().map(|it| &it.supply))?
    } else {
        Standing::default()
    };
    let mut plan = plan::make(&search, &standing, Given::default(), args.trust_project)?;
    narrow(&mut plan, &args)?;
    let tables = tables::added(&plan.findings, &standing)?;
    let json = context.report.json;
    if !json {
        context.report.print(&(), report::lines(&plan))?;
    }
    let is_wanted = !args.dry_run && plan.findings.iter().any(Finding::acts);
    let agreed = is_wanted && (args.yes || !json && at_terminal() && confirm(&mut plan));
    let mut done = !is_wanted;
    if agreed {
        done = apply::apply(&plan, &standing, &mut context.daemon_with_vault()?, &context.home)?;
        offer::mark_offered(&context.home, &folder)?;
    } else if is_wanted {
        say("nothing was imported; say yes at a terminal, or add --yes");
    }
    if json {
        context.report.print(&report::json(&plan, &tables, agreed), [""; 0])?;
    }
    Ok(done)
}

/// After the names are given, so that no other secret steps into the place of one left out.
fn narrow(plan: &mut Plan, args: &Args) -> Result<()> {
    for name in args.skip.iter().chain(&args.only) {
        ensure!(
            plan.findings.iter().any(|finding| finding.name == *name),
            "no finding is named {name:?}; `esclusa import --dry-run` lists them"
        );
    }
    for finding in &mut plan.findings {
        let is_chosen = args.only.is_empty() || args.only.contains(&finding.name);
        if !is_chosen || args.skip.contains(&finding.name) {
            leave_out(finding);
        }
    }
    Ok(())
}

fn leave_out(finding: &mut Finding) {
    finding.outcome = Outcome::LeftOut("as you asked".into());
    finding.edits.clear();
    finding.remarks.clear();
}

fn at_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

fn confirm(plan: &mut Plan) -> bool {
    match ask("Import these? [y/N, or p to pick]") {
        Some('y') => true,
        Some('p') => {
            for finding in plan.findings.iter_mut().filter(|finding| finding.acts()) {
                if ask(&format!("  Take {}? [y/N]", finding.name)) != Some('y') {
                    leave_out(finding);
                }
            }
            plan.findings.iter().any(Finding::acts)
        }
        _ => false,
    }
}

fn ask(question: &str) -> Option<char> {
    eprint!("{question} ");
    match io::stdin().lines().next()?.ok()?.trim().to_lowercase().as_str() {
        "y" | "yes" => Some('y'),
        "p" | "pick" => Some('p'),
        _ => None,
    }
}
