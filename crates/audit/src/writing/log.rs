use std::fmt;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::Serialize;

use super::anchor::Anchor;
use super::appender::Appender;
use super::commit::{Commit, Receipt};
use super::disk::{Disk, Real};
use super::files::WriterLock;
use super::prune::{self, Prunable};
use super::queue::Queue;
use super::recover::recover;
use super::store::{SignedCheckpoint, Store};
use super::writer::Writer;
use crate::format::key::Signer;
use crate::format::seal::Sealer;
use crate::{Error, Paths};

/// A segment ends with the first frame that takes it past this.
const SEGMENT_SIZE: u64 = 16 << 20;

/// A handle to the one writer. Dropping the last handle closes the log.
#[derive(Clone)]
pub struct Log(Arc<Shared>);

struct Shared {
    queue: Arc<Queue>,
    anchor: Arc<Anchor>,
    store: Arc<Store>,
    pruning: Mutex<()>,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    writer: Option<JoinHandle<()>>,
    checkpointer: Option<JoinHandle<()>>,
    lock: Option<WriterLock>,
}

impl Log {
    /// Starts a log or continues one. One that was cut or altered near its end is refused.
    pub fn open(
        paths: &Paths,
        signing_key: &[u8; 32],
        reader_public_key: &[u8; 32],
    ) -> Result<Log, Error> {
        Self::open_on(paths, signing_key, reader_public_key, Arc::new(Real), SEGMENT_SIZE)
    }

    pub(super) fn open_on(
        paths: &Paths,
        signing_key: &[u8; 32],
        reader_public_key: &[u8; 32],
        disk: Arc<dyn Disk>,
        segment_size: u64,
    ) -> Result<Log, Error> {
        let store =
            Arc::new(Store { paths: paths.clone(), signer: Signer::new(signing_key)?, disk });
        let sealer = Sealer::new(reader_public_key)?;
        let lock = Some(WriterLock::acquire(paths)?);
        let (file, progress, checkpoint) = recover(&store)?;
        let end = progress.checkpoint().end;
        let path = paths.segment(end.segment);
        let held = file.metadata().map_err(Error::io("read", &path))?;
        let last_write = held.modified().map_err(Error::io("read", &path))?;
        let appender = Appender::new(store.disk.clone(), file, end.offset);

        let running = Mutex::new(Running { lock, ..Running::default() });
        let (queue, anchor) =
            (Arc::new(Queue::new(end.records)), Arc::new(Anchor::new(checkpoint)));
        let mut shared = Shared { queue, anchor, store, pruning: Mutex::default(), running };

        let (queue, anchor, store) =
            (shared.queue.clone(), shared.anchor.clone(), shared.store.clone());
        shared.running.get_mut().checkpointer = Some(spawn("log-checkpoint", move || {
            anchor.run(&store).unwrap_or_else(|cause| queue.fail(cause));
        })?);

        let (queue, anchor, store) =
            (shared.queue.clone(), shared.anchor.clone(), shared.store.clone());
        let writer = Writer {
            queue,
            anchor,
            store,
            sealer,
            appender,
            progress,
            held,
            last_write,
            segment_size,
        };
        shared.running.get_mut().writer = Some(spawn("log-writer", || writer.run())?);
        Ok(Log(Arc::new(shared)))
    }

    /// Queues the record at once. The result resolves after the sync, on any runtime.
    pub fn commit(&self, record: &impl Serialize) -> Commit {
        self.0.queue.commit(record)
    }

    /// Queues a record that nobody waits for. It goes with the next frame, or within about 50 ms.
    pub fn note(&self, record: &impl Serialize) {
        self.0.queue.note(record);
    }

    /// How many notes could not be queued, for any reason that would have refused a commit.
    pub fn lost_notes(&self) -> u64 {
        self.0.queue.lost_notes()
    }

    /// False for good once the log is closed, or a write, sync or checkpoint has failed.
    pub fn is_writable(&self) -> bool {
        self.0.queue.is_open()
    }

    /// The newest checkpoint that was stored. It comes from memory, where no file can replace it.
    pub fn checkpoint(&self) -> SignedCheckpoint {
        self.0.anchor.stored.lock().clone()
    }

    /// Removes the oldest segments, as far as each was last written before `cutoff`, and gives
    /// `None` if there are none. `announce` must record that, and nothing goes unless it does.
    pub fn prune(
        &self,
        cutoff: SystemTime,
        announce: impl FnOnce(&Prunable) -> Result<Receipt, Error>,
    ) -> Result<Option<Prunable>, Error> {
        let _alone = self.0.pruning.lock();
        // No segment goes until a stored checkpoint lies beyond it.
        let queued = self.0.queue.last_record();
        while self.checkpoint().records < queued && self.is_writable() {
            thread::sleep(Duration::from_millis(10));
        }
        let Some(prunable) = prune::find(&self.0.store, cutoff)? else { return Ok(None) };
        let receipt = announce(&prunable)?;
        let running = self.0.running.lock();
        running.lock.as_ref().ok_or(Error::Closed)?;
        prune::remove(&self.0.store, &prunable, &receipt).map(|()| Some(prunable))
    }

    /// Writes what is queued and a last checkpoint, then stops. Reports any failure since opening.
    pub fn close(&self) -> Result<(), Error> {
        self.0.stop();
        self.0.queue.failure().map_or(Ok(()), |cause| Err(Error::Unwritable(cause)))
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log").field("writable", &self.is_writable()).finish_non_exhaustive()
    }
}

impl Shared {
    fn stop(&self) {
        let mut running = self.running.lock();
        self.queue.close();
        self.join(running.writer.take());
        self.anchor.finish();
        self.join(running.checkpointer.take());
        running.lock = None;
    }

    fn join(&self, thread: Option<JoinHandle<()>>) {
        // The writer drops wakers, and a waker can own the last handle.
        let other = thread.filter(|thread| thread.thread().id() != thread::current().id());
        if other.is_some_and(|thread| thread.join().is_err()) {
            self.queue.fail(Error::Internal("keep its threads running"));
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.stop();
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    let thread = thread::Builder::new().name(name.into());
    thread.spawn(work).map_err(|_| Error::Internal("start a thread"))
}
