//! Standard output in blocks, and a progress bar that keeps out of its way.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use esclusa_journal::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rustix::event::{PollFd, PollFlags, Timespec};

const LONG_WORK: Duration = Duration::from_millis(300);
const BLOCK: usize = 64 << 10;

pub struct Screen {
    pub waiting: Vec<u8>,
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Screen {
    pub fn new() -> Self {
        Self { waiting: Vec::new(), started: Instant::now(), bar: None }
    }

    /// The bar draws only on a terminal.
    pub fn progress(&mut self, Progress { done, total }: Progress) {
        if self.bar.is_none() && done < total && self.started.elapsed() > LONG_WORK {
            let style = ProgressStyle::with_template("reading the log {wide_bar} {percent:>3}%");
            let bar = ProgressBar::new(total).with_finish(ProgressFinish::AndClear);
            self.bar = style.ok().map(|style| bar.with_style(style));
        }
        self.bar.iter().for_each(|bar| bar.set_position(done));
    }

    pub fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(work),
            None => work(),
        }
    }

    pub fn flush_if_full(&mut self) -> io::Result<()> {
        if self.waiting.len() < BLOCK { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let (mut out, block) = (io::stdout().lock(), std::mem::take(&mut self.waiting));
        self.aside(|| out.write_all(&block).and_then(|()| out.flush()))
    }

    pub fn finish(&mut self) -> io::Result<()> {
        (self.bar, self.started) = (None, Instant::now());
        self.flush()
    }
}

/// A follower with nothing to write would never learn that its reader has left.
pub fn check_reader() -> io::Result<()> {
    let out = io::stdout();
    let mut watched = [PollFd::new(&out, PollFlags::empty())];
    let _ = rustix::event::poll(&mut watched, Some(&Timespec::default()));
    let has_left = watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP);
    if has_left { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
}
