//! `esclusa replay` and `esclusa explain`: verdicts on actions that are never sent.

mod call;
pub mod explain;
mod log;
mod rehearsal;

use std::{
    io::{self, BufRead, BufReader, Read},
    path::PathBuf,
};

use anyhow::{Context as _, Result, ensure};
pub use call::Call;
use esclusa_gate::Policy;
use rehearsal::Judged;
pub use rehearsal::Rehearsal;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    commands::{Context, read_policy},
    output::Report,
};

const LONGEST_LINE: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The policy to try
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Replay the log and show what would change, in place of JSON lines from standard input
    #[arg(long)]
    log: bool,
    /// Only this session of the log
    #[arg(long, requires = "log")]
    session: Option<String>,
}

#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    id: Value,
    task: Option<String>,
    #[serde(default)]
    allow: Vec<String>,
    /// What the workspace is a checkout of, as `host/owner/name`.
    #[serde(default)]
    remotes: Vec<String>,
    calls: Vec<Made>,
}

#[derive(Deserialize)]
struct Made {
    #[serde(flatten)]
    call: Call,
    #[serde(default)]
    result: Value,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let (policy, _) = read_policy(&args.policy)?;
    if args.log {
        return log::replay(context, &policy, args.session.as_deref());
    }
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut input = BufReader::new(decoder.strip_bom(true).build(io::stdin().lock()));
    let (mut line, mut number) = (String::new(), 0);
    while input
        .by_ref()
        .take(LONGEST_LINE)
        .read_line(&mut line)
        .context("cannot read standard input")?
        > 0
    {
        number += 1;
        ensure!((line.len() as u64) < LONGEST_LINE, "line {number} is over 256 MiB; split the run");
        if !line.trim().is_empty() {
            let answer = replay(&policy, &line)
                .with_context(|| format!("line {number} is not a run; see docs/provenance.md"))?;
            Report { json: true }.print(&answer, [""; 0])?;
        }
        line.clear();
    }
    Ok(())
}

fn replay(policy: &Policy, line: &str) -> Result<Value> {
    let Run { id, task, allow, remotes, calls } = serde_json::from_str(line)?;
    let repositories =
        remotes.iter().flat_map(|it| policy.repositories_at(&it.to_lowercase())).collect();
    let mut rehearsal = Rehearsal::new(policy, task.as_deref(), repositories);
    allow
        .iter()
        .try_for_each(|entry| rehearsal.scope.add(entry, policy))
        .map_err(anyhow::Error::msg)?;
    let judge = |Made { call, result }| {
        let judged = call
            .action(policy)
            .map_or_else(Judged::unreadable, |it| rehearsal.call(&it, Some(&call::text(result))));
        rehearsal.grants.extend(judged.grants.iter().cloned());
        judged
    };
    Ok(json!({ "id": id, "calls": calls.into_iter().map(judge).collect::<Vec<_>>() }))
}
