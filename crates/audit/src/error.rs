use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Paths;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no log in {0}; one is started when the vault is first unlocked")]
    Missing(PathBuf),
    #[error("the log was altered: {0}; keep it as evidence and trust nothing from that point on")]
    Tampered(String),
    #[error("the log has no checkpoint, so it may have been cut; restore the checkpoint's folder")]
    Unanchored,
    #[error(
        "the log cannot be continued: {problem}; move {} and {} aside to keep them as evidence, \
         and a new log will be started",
        paths.log.display(),
        paths.checkpoints.display()
    )]
    Refused { problem: String, paths: Paths },
    #[error("{0} was written by a newer esclusa; upgrade to use it")]
    Newer(PathBuf),
    #[error("another process is writing the log in {0}; stop it first")]
    InUse(PathBuf),
    #[error("the pinned key is not a log key; give the line from the log's `key` file")]
    InvalidPinnedKey,
    #[error("frame {0} is sealed to another reader; use the vault that this log was written with")]
    WrongReadingKey(u64),
    #[error("records up to {0} were pruned; read again, from that cursor or a later one")]
    Pruned(u64),
    #[error("the log ends at record {end}, before cursor {cursor}; it was cut, or is another log")]
    BeyondEnd { cursor: u64, end: u64 },
    #[error("{0} holds no checkpoint; give the folder or file that a witness has written")]
    EmptyWitness(PathBuf),
    #[error("{0} holds more than 256 MiB; give a part of it at a time")]
    WitnessTooLarge(PathBuf),
    #[error("the record cannot be written as JSON: {0}; report this as a bug")]
    Encoding(serde_json::Error),
    #[error("the record is larger than 4 MiB; record a digest in place of the large value")]
    RecordTooLarge,
    #[error("too many records are waiting for the disk; try again shortly")]
    Backlog,
    #[error("the log stopped taking records and stays so until `esclusa stop`: {0}")]
    Unwritable(Arc<Error>),
    #[error("the log is closed; open it again to record more")]
    Closed,
    #[error("the log cannot {0}; restart esclusa, and report a bug if it happens again")]
    Internal(&'static str),
    #[error("cannot {action} {path}: {cause}; check the disk, its free space and the permissions")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}
