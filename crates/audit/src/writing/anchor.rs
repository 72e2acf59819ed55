//! Checkpoints. They take several syncs each, so they have a thread of their own.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::store::{SignedCheckpoint, Store};
use crate::format::chain::Position;
use crate::format::checkpoint::Checkpoint;
use crate::{Error, Paths};

const DELAY: Duration = Duration::from_millis(250);

/// The next opening checks at least this many bytes before the checkpoint, and about twice at most.
const RECHECKED: u64 = 128 << 10;

/// The synced end of the log, and two points that trail it.
pub struct Progress {
    end: Position,
    resume: Position,
    next_resume: Position,
    bytes_since_next_resume: u64,
}

impl Progress {
    pub fn starting_at(start: Position) -> Self {
        Self { end: start, resume: start, next_resume: start, bytes_since_next_resume: 0 }
    }

    pub fn advance(&mut self, end: Position) {
        let start = if end.segment == self.end.segment { self.end.offset } else { 0 };
        self.bytes_since_next_resume += end.offset - start;
        self.end = end;
        if self.bytes_since_next_resume >= RECHECKED {
            (self.resume, self.next_resume) = (self.next_resume, end);
            self.bytes_since_next_resume = 0;
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { end: self.end, resume: self.resume }
    }
}

/// Hands the newest checkpoint from the writer to the thread that stores it.
pub struct Anchor {
    pub stored: Mutex<SignedCheckpoint>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    due: Option<(Checkpoint, Metadata)>,
    finished: bool,
}

impl Anchor {
    pub fn new(stored: SignedCheckpoint) -> Self {
        Self { stored: Mutex::new(stored), state: Mutex::default(), changed: Condvar::new() }
    }

    /// `segment` is the file that the writer holds.
    pub fn offer(&self, checkpoint: Checkpoint, segment: Metadata) {
        if self.state.lock().due.replace((checkpoint, segment)).is_none() {
            self.changed.notify_one();
        }
    }

    pub fn finish(&self) {
        self.state.lock().finished = true;
        self.changed.notify_one();
    }

    /// Stores checkpoints until [`Self::finish`].
    pub fn run(&self, store: &Store) -> Result<(), Error> {
        while let Some((checkpoint, segment)) = self.next_due() {
            let stored = store.write_checkpoint(&checkpoint)?;
            *self.stored.lock() = stored;
            check_in_place(&store.paths, &checkpoint.end, &segment)?;
        }
        Ok(())
    }

    fn next_due(&self) -> Option<(Checkpoint, Metadata)> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.due.is_none() && !state.finished);
        self.changed.wait_while_for(&mut state, |state| !state.finished, DELAY);
        state.due.take()
    }
}

/// Writes to a deleted file succeed, and would go on giving receipts for records that nobody keeps.
pub fn check_in_place(paths: &Paths, end: &Position, held: &Metadata) -> Result<(), Error> {
    let path = paths.segment(end.segment);
    let found = path.metadata().map_err(Error::io("find", &path))?;
    if (found.dev(), found.ino()) != (held.dev(), held.ino()) {
        return Err(Error::io("find", &path)(io::Error::other("another file took its place")));
    }
    Ok(())
}
