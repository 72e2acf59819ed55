//! Delivers records in batches, and moves the cursor only past those that were taken.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use esclusa_journal::{Bookmark, Line, Progress, Sink};

use super::{
    collector::Collector,
    explain, open,
    screen::{Screen, check_reader},
};
use crate::{
    commands::Context,
    input::read_text,
    output::{Report, say},
};

const MOST_LINES: usize = 1000;
const MOST_BYTES: usize = 512 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// Start after the record that this file names, and keep it current
    #[arg(long, value_name = "FILE")]
    cursor: Option<PathBuf>,
    /// Go on as the log grows
    #[arg(long, short)]
    follow: bool,
    /// Send to this OTLP/HTTP collector, with the headers in OTEL_EXPORTER_OTLP_HEADERS
    #[arg(long, value_name = "URL")]
    otlp: Option<String>,
    /// How long to wait for the collector: a minute, or with --follow for ever
    #[arg(long, value_name = "SPAN", requires = "otlp", value_parser = humantime::parse_duration)]
    retry_for: Option<Duration>,
}

struct Export {
    args: Args,
    collector: Option<Collector>,
    screen: Screen,
    batch: Vec<Line>,
    bytes: usize,
    is_whole: bool,
}

/// False if some records did not arrive, and never will.
pub fn run(context: &Context, args: Args) -> Result<bool> {
    let usual = if args.follow { Duration::MAX } else { Duration::from_mins(1) };
    let collect = |url| Collector::new(url, args.retry_for.unwrap_or(usual));
    let collector = args.otlp.as_deref().map(collect).transpose()?;
    let after = args.cursor.as_deref().map(read_cursor).transpose()?.flatten();
    let journal = open(context)?;
    let (screen, batch) = (Screen::new(), Vec::new());
    let mut export = Export { args, collector, screen, batch, bytes: 0, is_whole: true };
    journal.export(after, &mut export).map_err(explain)?;
    Ok(export.is_whole)
}

fn read_cursor(path: &Path) -> Result<Option<Bookmark>> {
    let name = path.display();
    let folder = std::path::absolute(path)?.with_file_name("");
    ensure!(folder.is_dir(), "the folder of {name} does not exist; make it first");
    ensure!(!path.exists() || path.is_file(), "{name} is no plain file; name a new one");
    let text = if path.exists() { read_text(path)? } else { String::new() };
    (!text.trim().is_empty()).then(|| serde_json::from_str(&text)).transpose().with_context(|| {
        format!("{name} is no cursor; name a new file to export from the log's start")
    })
}

impl Export {
    fn deliver(&mut self) -> io::Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.bytes = 0;
        let Some(last) = batch.last() else { return Ok(()) };
        match &self.collector {
            Some(collector) => {
                let tell = |text: String| self.screen.aside(|| say(text));
                self.is_whole &= collector.send(&batch, &tell).map_err(io::Error::other)?;
            }
            None => self.print(&batch)?,
        }
        let Some(path) = &self.args.cursor else { return Ok(()) };
        let text = serde_json::to_string(&last.bookmark())? + "\n";
        esclusa_vault::write_atomically(path, text.as_bytes()).map_err(|error| {
            let name = path.display();
            io::Error::other(format!("cannot write {name}: {error}; some records will come again"))
        })
    }

    fn print(&mut self, batch: &[Line]) -> io::Result<()> {
        for line in batch {
            Report { json: true }.write(&mut self.screen.waiting, line, [""])?;
        }
        self.screen.flush()?;
        // The cursor must not reach the disk before the lines do. A pipe has nothing to sync.
        match self.args.cursor.as_ref().map(|_| rustix::fs::fsync(io::stdout())) {
            None | Some(Ok(()) | Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOTSUP)) => {
                Ok(())
            }
            Some(Err(error)) => Err(error.into()),
        }
    }
}

impl Sink<Line> for Export {
    fn row(&mut self, line: Line) -> io::Result<()> {
        if line.kind == Line::GAP {
            let last = line.record;
            let text = format!(
                "records up to {last} were pruned before they were exported; going on from there"
            );
            self.screen.aside(|| say(text));
            self.is_whole = false;
        }
        self.bytes += line.event.get().len();
        self.batch.push(line);
        if self.batch.len() < MOST_LINES && self.bytes < MOST_BYTES {
            Ok(())
        } else {
            self.deliver()
        }
    }

    fn progress(&mut self, progress: Progress) {
        self.screen.progress(progress);
    }

    fn follows(&self) -> bool {
        self.args.follow
    }

    fn caught_up(&mut self) -> io::Result<()> {
        self.deliver()?;
        self.screen.finish()?;
        if self.args.follow && self.collector.is_none() { check_reader() } else { Ok(()) }
    }
}
