//! Finds where to write next: in a new log, or after the last valid frame of an old one.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::FileExt;

use super::anchor::Progress;
use super::files::create_folder;
use super::store::{SignedCheckpoint, Store};
use crate::format::chain::Position;
use crate::format::segment::HEADER_LEN;
use crate::reading::scan::{Scan, Step};
use crate::reading::trust;
use crate::{Error, Paths};

/// Leaves the log synced and checkpointed, and gives its last segment. A refusal changes nothing.
pub fn recover(store: &Store) -> Result<(File, Progress, SignedCheckpoint), Error> {
    let refused = |problem| Error::Refused { problem, paths: store.paths.clone() };
    prepare(store).map_err(|error| match error {
        Error::Tampered(problem) => refused(problem),
        Error::Unanchored => refused("its checkpoint is missing, so it may have been cut".into()),
        other => other,
    })
}

fn prepare(store: &Store) -> Result<(File, Progress, SignedCheckpoint), Error> {
    let Store { paths, signer, .. } = store;
    // The key file is written last, so it shows that a log once stood here complete.
    let stored_key = trust::stored_key(paths)?;
    if stored_key.is_some_and(|key| key != signer.public) {
        return Err(Error::Tampered("it belongs to another key".into()));
    }
    let (file, progress) =
        if stored_key.is_none() && is_unused(paths)? { begin(store)? } else { resume(store)? };
    let checkpoint = store.write_checkpoint(&progress.checkpoint())?;
    if stored_key.is_none() {
        store.write_atomically(&paths.key(), format!("{}\n", signer.public).as_bytes())?;
    }
    Ok((file, progress, checkpoint))
}

/// True of an empty place, and of what a crash in the first opening leaves: a lone header.
fn is_unused(paths: &Paths) -> Result<bool, Error> {
    let checkpoint = paths.checkpoint();
    if checkpoint.try_exists().map_err(Error::io("read", &checkpoint))? {
        return Ok(false);
    }
    Ok(match paths.last_segment()? {
        0 => true,
        1 => paths.segment(1).metadata().is_ok_and(|file| file.len() == HEADER_LEN as u64),
        _ => false,
    })
}

fn begin(store: &Store) -> Result<(File, Progress), Error> {
    // A random start keeps two logs under one key from standing in for each other.
    let mut previous = Position::default();
    aws_lc_rs::rand::fill(&mut previous.head).map_err(|_| Error::Internal("get random bytes"))?;
    create_folder(&store.paths.log)?;
    store.add_segment(previous, &[]).map(|(file, start)| (file, Progress::starting_at(start)))
}

fn resume(store: &Store) -> Result<(File, Progress), Error> {
    let mut scan = Scan::start(&store.paths, store.signer.public, &[])?;
    let checkpoint = scan.checkpoint.ok_or(Error::Unanchored)?;
    scan.skip_to(checkpoint.resume)?;
    let mut progress = Progress::starting_at(scan.position());
    let torn = loop {
        match scan.step()? {
            Step::Frame(frame) => progress.advance(frame.end),
            Step::Segment => {}
            Step::End { torn } => break torn,
        }
    };
    let mut end = scan.position();
    let synced = if checkpoint.end.segment == end.segment { checkpoint.end.offset } else { 0 };
    let length = end.offset + torn.as_ref().map_or(0, Vec::len) as u64;
    let mut file = settle(store, end.segment, synced, length)?;
    if let Some(torn) = torn {
        (file, end) = store.add_segment(end, &torn)?;
    }
    progress.advance(end);
    Ok((file, progress))
}

/// Drops the zeros after `length`, and brings to the disk what may be only in the cache.
fn settle(store: &Store, number: u64, synced: u64, length: u64) -> Result<File, Error> {
    let (path, disk) = (store.paths.segment(number), &store.disk);
    let finish = || {
        let file = OpenOptions::new().read(true).write(true).open(&path)?;
        let last_write = file.metadata()?.modified()?;
        // A failed sync leaves its pages cached and marked as clean, so only writing them again
        // makes the next sync mean anything.
        let mut unsure = vec![0; (length - synced) as usize];
        file.read_exact_at(&mut unsure, synced)?;
        disk.write_at(&file, &unsure, synced)?;
        disk.truncate(&file, length)?;
        // Rotation and pruning take the file's time for that of its last record.
        file.set_modified(last_write)?;
        disk.sync(&file)?;
        disk.sync_folder(&store.paths.log).map(|()| file)
    };
    finish().map_err(Error::io("write", &path))
}
