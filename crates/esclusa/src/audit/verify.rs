//! `audit verify`, on this machine's log or on a copy.

use std::{
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Result, ensure};
use esclusa_audit::{Paths, Report, Status, Witnessed};

use super::screen::Screen;
use crate::{commands::Context, home::Home, input::read_text};

#[derive(clap::Args, Default)]
pub struct Args {
    /// A copy that holds the `audit` and `checkpoints` folders, in place of this machine's log
    folder: Option<PathBuf>,
    /// The log's public key or a file that holds it, kept apart from this machine
    #[arg(long)]
    key: Option<String>,
    /// A folder or file of checkpoints that a witness was sent, or - for standard input
    #[arg(long, value_name = "PATH")]
    witness: Vec<PathBuf>,
}

pub fn verify(context: &Context, args: Args) -> Result<bool> {
    let paths = args.folder.as_deref().map_or_else(|| Ok(context.home.log()), copy_in)?;
    let key = match args.key {
        Some(file) if !file.contains('+') || Path::new(&file).is_file() => {
            Some(read_text(file.as_ref())?)
        }
        text => text,
    };
    let mut witnessed = Witnessed::default();
    for path in &args.witness {
        ensure!(
            !path.to_string_lossy().contains("://"),
            "a verifier dials nothing; fetch what the witness holds and pipe it into `--witness -`"
        );
        witnessed.add(if path == "-" { Path::new("/dev/stdin") } else { path })?;
    }
    let mut screen = Screen::new();
    let progress = |so_far| screen.progress(so_far);
    let report = esclusa_audit::verify_with(&paths, key.as_deref(), &witnessed, progress)?;
    screen.finish()?;
    context.report.print(&report, lines(&report)?)?;
    Ok(matches!(report.status, Status::Intact | Status::Torn))
}

/// The folder of segments itself will do too.
fn copy_in(folder: &Path) -> Result<Paths> {
    ensure!(folder.is_dir(), "{} is not a folder; give a copy of the log", folder.display());
    let whole = Home(folder.to_owned()).log();
    if whole.log.exists() || whole.checkpoints.exists() {
        return Ok(whole);
    }
    Ok(Paths { log: folder.to_owned(), ..Home(folder.join("..")).log() })
}

fn lines(report: &Report) -> Result<Vec<String>> {
    let status = serde_json::to_value(report.status)?;
    let status = status.as_str().unwrap_or_default();
    let mut lines = vec![match report.first_bad_record {
        Some(record) => format!("{status}: trust nothing from record {record} on"),
        None => format!("{status}: {} records", report.records),
    }];
    lines.extend(report.problem.clone());
    lines.extend(report.pruned.map(|pruned| {
        // A later time cannot be written in this form.
        let time = UNIX_EPOCH + Duration::from_secs(pruned.time.min(253_402_300_799));
        let time = humantime::format_rfc3339_seconds(time);
        format!("records 1 to {} were pruned, most recently at {time}", pruned.records)
    }));
    lines.extend((report.tears > 0).then(|| {
        format!("unfinished frames that crashes left, kept in the log: {}", report.tears)
    }));
    lines.extend(
        report.witnessed.map(|last| format!("a witness vouches for it up to record {last}")),
    );
    lines.extend(report.key.iter().map(|key| format!("key {key}")));
    Ok(lines)
}
