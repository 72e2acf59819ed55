//! The records that wait for the next frame.

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use super::commit::{Batch, Commit};
use crate::Error;
use crate::format::frame;
use crate::format::records::Records;

const ROOM_FOR_COMMITS: usize = 8 << 20;
/// Notes have more, so that new actions are refused well before outcomes are lost.
const ROOM_FOR_NOTES: usize = frame::LONGEST - (1 << 20);
/// How long the writer leaves notes waiting for a commit to ride with.
const NAP: Duration = Duration::from_millis(40);

pub struct Queue {
    state: Mutex<State>,
    wanted: Condvar,
    closed: AtomicBool,
    failure: OnceLock<Arc<Error>>,
    lost_notes: AtomicU64,
}

#[derive(Default)]
struct State {
    records: Records,
    /// Present when a commit is among the records.
    batch: Option<Arc<Batch>>,
    last_record: u64,
    /// The writer is waiting with no timer, so even a note has to wake it.
    parked: bool,
}

/// What the writer took with the records.
pub struct Turn {
    pub batch: Option<Arc<Batch>>,
    /// No record will follow these.
    pub is_last: bool,
}

impl Queue {
    pub fn new(last_record: u64) -> Self {
        Self {
            state: Mutex::new(State { last_record, ..State::default() }),
            wanted: Condvar::new(),
            closed: AtomicBool::new(false),
            failure: OnceLock::new(),
            lost_notes: AtomicU64::new(0),
        }
    }

    pub fn commit(&self, record: &impl Serialize) -> Commit {
        let mut state = self.state.lock();
        if let Err(error) = self.push(&mut state, record, ROOM_FOR_COMMITS) {
            return Commit::refused(error);
        }
        let is_first = state.batch.is_none();
        let commit = Commit::queued(state.batch.get_or_insert_default().clone(), state.last_record);
        drop(state);
        if is_first {
            self.wanted.notify_one();
        }
        commit
    }

    pub fn note(&self, record: &impl Serialize) {
        let mut state = self.state.lock();
        if self.push(&mut state, record, ROOM_FOR_NOTES).is_err() {
            self.lost_notes.fetch_add(1, Ordering::Relaxed);
        } else if state.parked {
            self.wanted.notify_one();
        }
    }

    fn push(&self, state: &mut State, record: &impl Serialize, room: usize) -> Result<(), Error> {
        if !self.is_open() {
            return Err(self.failure().map_or(Error::Closed, Error::Unwritable));
        }
        state.records.push(record, room)?;
        state.last_record += 1;
        Ok(())
    }

    /// Sleeps until there is a record, or the queue is closed.
    pub fn park(&self) {
        let mut state = self.state.lock();
        if state.records.count() == 0 {
            state.records = Records::default();
        }
        state.parked = true;
        self.wanted.wait_while(&mut state, |state| state.records.count() == 0 && self.is_open());
        state.parked = false;
    }

    /// Waits briefly for a commit, then swaps whatever is queued with the empty `records`.
    pub fn take(&self, records: &mut Records) -> Turn {
        let mut state = self.state.lock();
        let nothing_urgent = |state: &mut State| state.batch.is_none() && self.is_open();
        self.wanted.wait_while_for(&mut state, nothing_urgent, NAP);
        mem::swap(&mut state.records, records);
        Turn { batch: state.batch.take(), is_last: !self.is_open() }
    }

    pub fn close(&self) {
        let _state = self.state.lock();
        self.closed.store(true, Ordering::Release);
        self.wanted.notify_one();
    }

    /// Closes the queue for good. The first cause is the one that is kept.
    pub fn fail(&self, cause: Error) {
        let _ = self.failure.set(Arc::new(cause));
        self.close();
    }

    pub fn last_record(&self) -> u64 {
        self.state.lock().last_record
    }

    pub fn is_open(&self) -> bool {
        !self.closed.load(Ordering::Acquire)
    }

    pub fn failure(&self) -> Option<Arc<Error>> {
        self.failure.get().cloned()
    }

    pub fn lost_notes(&self) -> u64 {
        self.lost_notes.load(Ordering::Relaxed)
    }
}
