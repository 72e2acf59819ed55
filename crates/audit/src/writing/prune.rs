//! Removes the oldest segments: first a record, then a signed note, and only then the files.

use std::time::{SystemTime, UNIX_EPOCH};

use super::Receipt;
use super::store::Store;
use crate::Error;
use crate::format::chain::Position;
use crate::format::pruning::Pruning;
use crate::reading::scan::{Scan, Step};

/// Segments that have been verified, and may go.
pub struct Prunable {
    end: Position,
    pub bytes: u64,
}

impl Prunable {
    /// The last record that would go.
    pub fn through(&self) -> u64 {
        self.end.records
    }
}

/// The oldest segments, as far as each was last written before `cutoff`.
pub fn find(store: &Store, cutoff: SystemTime) -> Result<Option<Prunable>, Error> {
    let Store { paths, signer, .. } = store;
    let mut scan = Scan::start(paths, signer.public, &[])?;
    let (oldest, anchored) = (scan.position().segment, scan.checkpoint.ok_or(Error::Unanchored)?);
    let (mut last, mut bytes) = (None, 0);
    for number in paths.segments()?.into_iter().take_while(|&it| it < anchored.end.segment) {
        let path = paths.segment(number);
        let file = path.metadata().map_err(Error::io("read", &path))?;
        // One below the oldest was left by a pruning that a crash cut short.
        if number >= oldest && file.modified().map_err(Error::io("read", &path))? >= cutoff {
            break;
        }
        (last, bytes) = (Some(number), bytes + file.len());
    }
    let Some(last) = last else { return Ok(None) };
    // Pruning must not wash away the trace of an edit or a removal.
    let mut end = scan.pruning.map(|pruning| pruning.end).unwrap_or_default();
    while scan.position().segment <= last {
        end = scan.position();
        if let Step::End { .. } = scan.step()? {
            return Err(Error::Tampered(format!("segment {} is missing", last + 1)));
        }
    }
    Ok(Some(Prunable { end, bytes }))
}

pub fn remove(store: &Store, prunable: &Prunable, receipt: &Receipt) -> Result<(), Error> {
    let Store { paths, signer, disk } = store;
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let note = Pruning { end: prunable.end, record: receipt.record(), time }.encode(signer)?;
    store.write_atomically(&paths.pruning(), note.as_bytes())?;
    for number in paths.segments()?.into_iter().filter(|&it| it <= prunable.end.segment) {
        let path = paths.segment(number);
        disk.remove(&path).map_err(Error::io("remove", &path))?;
    }
    disk.sync_folder(&paths.log).map_err(Error::io("write", &paths.log))
}
