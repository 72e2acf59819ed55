//! `esclusa scan`.

mod documents;
mod files;
mod lines;
mod progress;
mod sarif;

use std::path::PathBuf;

use anyhow::{Result, bail};

use self::files::{Found, Outcome};
use crate::output::{Report, say};

#[derive(clap::Args)]
pub struct Args {
    /// Files and folders, or - for standard input
    #[arg(required_unless_present = "jsonl", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Answer each line of {"id", "text"} on standard input with {"id", "flagged", "score"}
    #[arg(long, conflicts_with_all = ["paths", "sarif"])]
    jsonl: bool,
    /// Print SARIF 2.1.0, for code scanning
    #[arg(long)]
    sarif: bool,
}

/// False for a negative answer.
pub fn run(report: Report, args: Args) -> Result<bool> {
    if args.jsonl {
        return lines::answer().map(|()| true);
    }
    let outcome = files::scan(&args.paths);
    if args.sarif {
        Report { json: true }.print(&sarif::log(&outcome), [""; 0])?;
    } else {
        report.print(&outcome, outcome.findings.iter().flat_map(describe))?;
    }
    for unread in &outcome.errors {
        say(format_args!("cannot read {:?}: {}", unread.path, unread.why));
    }
    if !args.sarif && !report.json {
        say(summary(&outcome));
    }
    if !outcome.errors.is_empty() {
        bail!("not everything was scanned; see to the files above, or leave them out");
    }
    Ok(!outcome.flagged)
}

fn describe(found: &Found) -> [String; 2] {
    let Found { path, line, score, excerpt, .. } = found;
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    [format!("{path}{line}: {} ({score:.2})", found.reason()), format!("    {excerpt}")]
}

fn summary(outcome: &Outcome) -> String {
    let count = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (findings, files) = (outcome.findings.len(), outcome.scanned);
    let scanned = format!("{} in {}", count(findings, "finding"), count(files, "file"));
    match &outcome.skipped[..] {
        [] => scanned,
        [one] => format!("{scanned}; skipped {:?}, {}", one.path, one.why),
        many => format!("{scanned}; skipped {}, which --json lists", many.len()),
    }
}
