//! The signed files that are written whole: segment headers, checkpoints and the note of pruning.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::disk::Disk;
use super::files::parent;
use crate::format::chain::Position;
use crate::format::checkpoint::Checkpoint;
use crate::format::key::Signer;
use crate::format::segment::{Header, Leftover};
use crate::{Error, Paths};

pub struct Store {
    pub paths: Paths,
    pub signer: Signer,
    pub disk: Arc<dyn Disk>,
}

/// A checkpoint as it was stored, and as a witness gets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedCheckpoint {
    pub records: u64,
    pub note: Arc<str>,
}

impl Store {
    /// The draft has a fixed name, so crashes leave at most one. The writer's lock makes that safe.
    pub fn write_atomically(&self, path: &Path, bytes: &[u8]) -> Result<File, Error> {
        let write = || {
            let name = path.file_name().unwrap_or_default().display();
            let draft = path.with_file_name(format!(".draft-{name}"));
            let file = self.disk.create(&draft)?;
            self.disk.write_at(&file, bytes, 0)?;
            self.disk.sync(&file)?;
            self.disk.rename(&draft, path)?;
            self.disk.sync_folder(parent(path)).map(|()| file)
        };
        write().map_err(Error::io("write", path))
    }

    pub fn write_checkpoint(&self, new: &Checkpoint) -> Result<SignedCheckpoint, Error> {
        let note = new.encode(&self.signer)?;
        self.write_atomically(&self.paths.checkpoint(), note.as_bytes())?;
        Ok(SignedCheckpoint { records: new.end.records, note: note.into() })
    }

    pub fn add_segment(
        &self,
        previous: Position,
        leftover: &[u8],
    ) -> Result<(File, Position), Error> {
        let header = Header { previous, leftover: Leftover::of(leftover) };
        let (bytes, start) = header.encode(&self.signer)?;
        Ok((self.write_atomically(&self.paths.segment(start.segment), &bytes)?, start))
    }
}
