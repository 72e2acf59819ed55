//! What a log is checked against: its public key and its checkpoint.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::format::Rejection;
use crate::format::checkpoint::Checkpoint;
use crate::format::key::PublicKey;
use crate::format::pruning::Pruning;
use crate::format::segment::{HEADER_LEN, Header};
use crate::{Error, Paths};

const LONGEST_TEXT: usize = 64 << 10;

/// The stored key. Without one the log's own claim is taken, which a checkpoint must then confirm.
pub fn key(paths: &Paths) -> Result<PublicKey, Error> {
    if let Some(key) = stored_key(paths)? {
        return Ok(key);
    }
    if !paths.checkpoint().exists() && paths.last_segment()? == 0 {
        return Err(Error::Missing(paths.log.clone()));
    }
    let first = paths.segments()?.first().copied().unwrap_or(1);
    let header = read_start(&paths.segment(first), HEADER_LEN)?;
    let claimed = header.and_then(|bytes| Header::claimed_key(&bytes));
    claimed.ok_or_else(|| {
        Error::Tampered(format!("segment {first} is missing or has no valid header"))
    })
}

pub fn stored_key(paths: &Paths) -> Result<Option<PublicKey>, Error> {
    let parse = |bytes: Vec<u8>| {
        let key = str::from_utf8(&bytes).ok().and_then(PublicKey::parse);
        key.ok_or_else(|| Error::Tampered("the key file holds no valid key".into()))
    };
    read_start(&paths.key(), LONGEST_TEXT)?.map(parse).transpose()
}

pub fn checkpoint(paths: &Paths, key: &PublicKey) -> Result<Option<Checkpoint>, Error> {
    read_note(&paths.checkpoint(), "the checkpoint", |note| Checkpoint::decode(note, key))
}

pub fn pruning(paths: &Paths, key: &PublicKey) -> Result<Option<Pruning>, Error> {
    read_note(&paths.pruning(), "the note of pruning", |note| Pruning::decode(note, key))
}

fn read_note<T>(
    path: &Path,
    name: &str,
    decode: impl FnOnce(&[u8]) -> Result<T, Rejection>,
) -> Result<Option<T>, Error> {
    let note = read_start(path, LONGEST_TEXT)?;
    note.map(|note| decode(&note)).transpose().map_err(|rejection| match rejection {
        Rejection::Invalid(why) => Error::Tampered(format!("{name} {why}")),
        Rejection::Newer => Error::Newer(path.to_owned()),
    })
}

fn read_start(path: &Path, limit: usize) -> Result<Option<Vec<u8>>, Error> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes)) {
        Ok(_) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io("read", path)(error)),
    }
}
