//! Finds where to write next: in a new log, or after the last valid frame of an old one.

use std::fs::{File, OpenOptions};

use super::anchor::{Progress, write_checkpoint};
use super::files::{create_folder, write_atomically};
use crate::format::chain::Position;
use crate::format::key::Signer;
use crate::format::segment::{HEADER_LEN, Header, Leftover};
use crate::reading::scan::{Scan, Step};
use crate::reading::trust;
use crate::{Error, Paths};

/// Leaves the log synced and checkpointed, and gives its last segment. A refusal changes nothing.
pub fn recover(paths: &Paths, signer: &Signer) -> Result<(File, Progress), Error> {
    let refused = |problem| Error::Refused { problem, paths: paths.clone() };
    prepare(paths, signer).map_err(|error| match error {
        Error::Tampered(problem) => refused(problem),
        Error::Unanchored => refused("its checkpoint is missing, so it may have been cut".into()),
        other => other,
    })
}

fn prepare(paths: &Paths, signer: &Signer) -> Result<(File, Progress), Error> {
    // The key file is written last, so it shows that a log once stood here complete.
    let stored_key = trust::stored_key(paths)?;
    if stored_key.is_some_and(|key| key != signer.public) {
        return Err(Error::Tampered("it belongs to another key".into()));
    }
    let progress = if stored_key.is_none() && is_unused(paths)? {
        begin(paths, signer)?
    } else {
        resume(paths, signer)?
    };
    let checkpoint = progress.checkpoint();
    let file = end_segment_at(paths, checkpoint.end.segment, checkpoint.end.offset)?;
    write_checkpoint(paths, signer, &checkpoint)?;
    if stored_key.is_none() {
        write_atomically(&paths.key(), format!("{}\n", signer.public).as_bytes())?;
    }
    Ok((file, progress))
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

fn begin(paths: &Paths, signer: &Signer) -> Result<Progress, Error> {
    // A random start keeps two logs under one key from standing in for each other.
    let mut previous = Position::default();
    aws_lc_rs::rand::fill(&mut previous.head).map_err(|_| Error::Internal("get random bytes"))?;
    create_folder(&paths.log)?;
    add_segment(paths, signer, previous, &[]).map(Progress::starting_at)
}

fn resume(paths: &Paths, signer: &Signer) -> Result<Progress, Error> {
    let mut scan = Scan::start(paths, signer.public, &[])?;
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
    if let Some(torn) = torn {
        end_segment_at(paths, end.segment, end.offset + torn.len() as u64)?;
        end = add_segment(paths, signer, end, &torn)?;
    }
    progress.advance(end);
    Ok(progress)
}

fn add_segment(
    paths: &Paths,
    signer: &Signer,
    previous: Position,
    leftover: &[u8],
) -> Result<Position, Error> {
    let (bytes, start) = Header { previous, leftover: Leftover::of(leftover) }.encode(signer)?;
    write_atomically(&paths.segment(start.segment), &bytes)?;
    Ok(start)
}

/// Drops the zeros after `length`, and syncs what a killed writer may have left only in the cache.
fn end_segment_at(paths: &Paths, number: u64, length: u64) -> Result<File, Error> {
    let path = paths.segment(number);
    let finish = || {
        let file = OpenOptions::new().write(true).open(&path)?;
        file.set_len(length)?;
        file.sync_all()?;
        File::open(&paths.log)?.sync_all()?;
        Ok(file)
    };
    finish().map_err(Error::io("write", &path))
}
