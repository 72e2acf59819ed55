//! One line at a terminal, once the work has lasted long enough to wonder about.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Progress {
    /// None where there is no terminal.
    due: Option<Instant>,
    bytes: usize,
    shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        let due = io::stderr().is_terminal().then(|| Instant::now() + PAUSE);
        Self { due, bytes: 0, shown: false }
    }

    pub fn add(&mut self, files_done: usize, bytes: usize) {
        self.bytes += bytes;
        if self.due.is_some_and(|due| due <= Instant::now()) {
            let (file, megabytes) = (files_done + 1, self.bytes / 1_000_000);
            let _ = write!(io::stderr(), "\resclusa: scanning file {file}, {megabytes} MB so far");
            (self.due, self.shown) = (Some(Instant::now() + PAUSE), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
