//! The writer on disks that fail or stall.

mod power;
mod simulated;

use std::fs::File;
use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::commit::Batch;
use super::disk::Disk;
use crate::{Commit, Error, Log, Paths, Receipt, reader_public_key, verify};

/// Once it is given the two channels, it says that a sync has begun and waits to be released.
#[derive(Default)]
struct Stalling(Mutex<Option<(mpsc::Sender<()>, mpsc::Receiver<()>)>>);

impl Disk for Stalling {
    fn sync(&self, _: &File) -> io::Result<()> {
        if let Some((entered, released)) = self.0.lock().take() {
            let _ = entered.send(());
            let _ = released.recv_timeout(Duration::from_secs(30));
        }
        Ok(())
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

fn paths(dir: &TempDir) -> Paths {
    Paths { log: dir.path().join("audit"), checkpoints: dir.path().join("checkpoints") }
}

fn open(dir: &TempDir, disk: Arc<dyn Disk>, segment_size: u64) -> Result<Log, Error> {
    Log::open_on(&paths(dir), &[1; 32], &reader_public_key(&[2; 32]), disk, segment_size)
}

/// Gives a log whose writer is stuck in the sync of the returned commit until the sender is dropped.
fn stalled(dir: &TempDir) -> (Log, Commit, mpsc::Sender<()>) {
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let disk = Arc::new(Stalling::default());
    let log = open(dir, disk.clone(), u64::MAX).unwrap();
    *disk.0.lock() = Some((entered, released));
    let commit = log.commit(&"first");
    has_entered.recv_timeout(Duration::from_secs(30)).unwrap();
    (log, commit, release)
}

fn wait(commit: Commit) -> Result<Receipt, Error> {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(commit)
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn is_pending(commit: &mut Commit, wakes: &Arc<Wakes>) -> bool {
    Pin::new(commit).poll(&mut Context::from_waker(&Waker::from(wakes.clone()))).is_pending()
}

#[test]
fn no_receipt_is_given_before_the_sync_returns() {
    let dir = tempfile::tempdir().unwrap();
    let (_log, mut commit, release) = stalled(&dir);
    assert!(is_pending(&mut commit, &Arc::default()));
    drop(release);
    assert_eq!(wait(commit).unwrap().record(), 1);
}

#[test]
fn a_stalled_disk_refuses_commits_before_it_loses_notes() {
    let dir = tempfile::tempdir().unwrap();
    let (log, _, release) = stalled(&dir);
    let large = "x".repeat(3 << 20);
    let accepted = [log.commit(&large), log.commit(&large)];
    let refused = log.commit(&large);
    log.note(&large);
    log.note(&large);
    assert_eq!(log.lost_notes(), 0);
    log.note(&large);
    assert_eq!(log.lost_notes(), 1);
    drop(release);
    assert!(matches!(wait(refused), Err(Error::Backlog)));
    assert!(accepted.into_iter().all(|commit| wait(commit).is_ok()));
    assert_eq!(verify(&paths(&dir), None).unwrap().records, 5);
}

#[test]
fn one_wake_releases_a_batch_even_if_waiters_are_cancelled() {
    for cancel_the_woken in [false, true] {
        let (batch, wakes) = (Arc::new(Batch::default()), Arc::new(Wakes::default()));
        let mut commits = [1, 2, 3, 4].map(|record| Commit::queued(batch.clone(), record));
        assert!(commits.iter_mut().all(|commit| is_pending(commit, &wakes)));
        let [cancelled_early, mut woken, _others @ ..] = commits;
        drop(cancelled_early);
        batch.settle(Ok(()));
        assert_eq!(wakes.0.load(SeqCst), 1);
        if cancel_the_woken {
            drop(woken);
        } else {
            assert!(!is_pending(&mut woken, &wakes));
        }
        assert_eq!(wakes.0.load(SeqCst), 3);
    }
}

#[test]
fn a_waiter_that_is_never_polled_again_holds_up_no_other() {
    let dir = tempfile::tempdir().unwrap();
    let (log, _, release) = stalled(&dir);
    let (mut neglected, mut other) = (log.commit(&"neglected"), log.commit(&"other"));
    let wakes = Arc::default();
    assert!(is_pending(&mut neglected, &Arc::default()) && is_pending(&mut other, &wakes));
    drop(release);
    let deadline = Instant::now() + Duration::from_secs(10);
    while wakes.0.load(SeqCst) == 0 {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(5));
    }
}
