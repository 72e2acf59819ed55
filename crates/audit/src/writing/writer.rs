//! The thread that turns the queue into frames.

use std::fs::Metadata;
use std::mem;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::anchor::{Anchor, Progress, check_in_place};
use super::appender::Appender;
use super::commit::Batch;
use super::queue::Queue;
use super::store::Store;
use crate::Error;
use crate::format::frame;
use crate::format::records::Records;
use crate::format::seal::Sealer;
use crate::format::segment::HEADER_LEN;

/// After this many turns with nothing to write, a burst is over.
const QUIET_TURNS: u32 = 4;

pub struct Writer {
    pub queue: Arc<Queue>,
    pub anchor: Arc<Anchor>,
    pub store: Arc<Store>,
    pub sealer: Sealer,
    pub appender: Appender,
    pub progress: Progress,
    /// Of the last segment.
    pub held: Metadata,
    pub last_write: SystemTime,
    pub segment_size: u64,
}

impl Writer {
    pub fn run(mut self) {
        while self.run_burst() {
            self.attempt(Self::trim);
            self.queue.park();
        }
        self.attempt(Self::trim);
    }

    /// Writes until the queue falls quiet, and says whether it is still open.
    fn run_burst(&mut self) -> bool {
        let (mut records, mut buffer) = (Records::default(), Vec::new());
        let mut released = Released(None);
        let mut quiet_turns = 0;
        while quiet_turns < QUIET_TURNS {
            let turn = self.queue.take(&mut records);
            if records.count() == 0 {
                quiet_turns += 1;
            } else {
                quiet_turns = 0;
                self.attempt(|writer| writer.write_frame(&mut records, &mut buffer));
            }
            if let Some(batch) = &turn.batch {
                batch.settle(self.queue.failure().map_or(Ok(()), Err));
            }
            drop(mem::replace(&mut released, Released(turn.batch)));
            if turn.is_last {
                return false;
            }
        }
        true
    }

    /// After a failed sync the kernel may drop the data and let the next one succeed, so nothing
    /// is tried again.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) {
        if self.queue.failure().is_none()
            && let Err(cause) = work(self)
        {
            self.queue.fail(cause);
        }
    }

    fn write_frame(&mut self, records: &mut Records, buffer: &mut Vec<u8>) -> Result<(), Error> {
        self.rotate_if_due()?;
        let start = self.progress.checkpoint().end;
        let end = records.drain(|text, count| {
            frame::encode(buffer, &self.store.signer, &start, &self.sealer.seal(text)?, count)
        })?;
        self.appender.append(buffer).map_err(|cause| self.failed("write", cause))?;
        self.progress.advance(end);
        self.anchor.offer(self.progress.checkpoint(), self.held.clone());
        Ok(())
    }

    /// A segment holds no more than one day, so that a quiet log can be pruned by age too.
    fn rotate_if_due(&mut self) -> Result<(), Error> {
        let day = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / 86_400
        };
        let (end, now) = (self.progress.checkpoint().end, SystemTime::now());
        let is_old = day(mem::replace(&mut self.last_write, now)) != day(now);
        if end.offset == HEADER_LEN as u64 || (end.offset < self.segment_size && !is_old) {
            return Ok(());
        }
        self.trim()?;
        check_in_place(&self.store.paths, &end, &self.held)?;
        let (file, start) = self.store.add_segment(end, &[])?;
        self.progress.advance(start);
        self.held = file.metadata().map_err(|cause| self.failed("read", cause))?;
        self.appender = Appender::new(self.store.disk.clone(), file, start.offset);
        // A reader can then start at any segment.
        self.sealer.end_epoch();
        Ok(())
    }

    fn trim(&mut self) -> Result<(), Error> {
        self.appender.trim().map_err(|cause| self.failed("trim", cause))
    }

    fn failed(&self, action: &'static str, cause: std::io::Error) -> Error {
        Error::io(action, &self.store.paths.segment(self.progress.checkpoint().end.segment))(cause)
    }
}

/// The batch of the turn before. Any of its waiters that the first has not woken are woken on drop.
struct Released(Option<Arc<Batch>>);

impl Drop for Released {
    fn drop(&mut self) {
        if let Some(batch) = &self.0 {
            batch.wake_all();
        }
    }
}
