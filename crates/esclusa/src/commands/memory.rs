//! `esclusa memory`: what agents have saved, for a person to review, expire and forget.

use std::time::Duration;

use anyhow::{Result, ensure};
use esclusa_journal::Time;
use esclusa_protocol::{
    control::Request,
    memory::{MemoryChange, Remembered, Selection},
};
use serde_json::json;

use super::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the claims of this folder's project: those held for review, then the newest
    List {
        /// Only those that no person has reviewed
        #[arg(long)]
        unreviewed: bool,
        /// Only those learnt after reading this source, or in this session
        #[arg(long)]
        source: Option<String>,
        /// Of every project
        #[arg(long)]
        everywhere: bool,
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// Say that you have read these claims and that they are true
    Review {
        #[arg(required = true)]
        ids: Vec<String>,
    },
    /// Set how long claims last from now
    Expire {
        #[command(flatten)]
        which: Which,
        /// Such as 7d
        #[arg(long = "in", value_name = "TIME", default_value = "0s", value_parser = humantime::parse_duration)]
        left: Duration,
    },
    /// Delete claims
    Forget(Which),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    ids: Vec<String>,
    /// All that was learnt after reading this source or in this session, in any project
    #[arg(long)]
    source: Option<String>,
    /// All of this folder's project
    #[arg(long)]
    all: bool,
}

/// False if nothing was there to change.
pub fn run(context: &Context, command: Command) -> Result<bool> {
    let here = || std::env::current_dir()?.canonicalize();
    let (Which { ids, source, all }, change) = match command {
        Command::List { unreviewed, source, everywhere, limit } => {
            let selection = Selection {
                project: (!everywhere).then(here).transpose()?,
                source,
                unreviewed,
                ids: Vec::new(),
            };
            let found: Vec<Remembered> =
                context.daemon()?.call(&Request::Claims { selection, most: limit })?;
            let none = found.is_empty().then(|| "no claim is remembered here".to_owned());
            return context
                .report
                .print(&found, found.iter().flat_map(|it| lines(it, everywhere)).chain(none))
                .map(|()| true);
        }
        Command::Review { ids } => (Which { ids, source: None, all: false }, MemoryChange::Review),
        Command::Expire { which, left } => {
            (which, MemoryChange::Expire(left.as_millis().try_into().unwrap_or(u64::MAX)))
        }
        Command::Forget(which) => (which, MemoryChange::Forget),
    };
    ensure!(
        source.as_ref().is_none_or(|it| !it.trim().is_empty()),
        "name a source, as `esclusa memory list` shows it"
    );
    let selection =
        Selection { project: all.then(here).transpose()?, ids, source, unreviewed: false };
    let count: usize = context.daemon()?.call(&Request::ChangeClaims { selection, change })?;
    let said = if count == 0 {
        "no claim matches; see `esclusa memory list`".into()
    } else {
        format!("claims changed: {count}")
    };
    context.report.print(&json!({ "changed": count }), [said]).map(|()| count > 0)
}

fn lines(Remembered { project, claim }: &Remembered, everywhere: bool) -> Vec<String> {
    let place = if everywhere { format!(" in {}", project.display()) } else { String::new() };
    let (from, until) = (Time(claim.collected_at), Time(claim.expires_at));
    let head = format!(
        "{} {}, from {from} until {until}, session {}{place}",
        claim.id, claim.trust, claim.session
    );
    let sources = claim.source.iter().map(|source| format!("  after {source}"));
    [head]
        .into_iter()
        .chain(claim.claim.lines().map(|line| format!("  | {line}")))
        .chain(sources)
        .collect()
}
