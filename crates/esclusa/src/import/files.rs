//! Reads the files that may hold secrets, whoever wrote them.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use rustix::fs::{Mode, OFlags};

pub const LARGEST_IN_WORKSPACE: u64 = 4 << 20;
/// Claude Code keeps its history in the same file as its settings.
pub const LARGEST_OWN: u64 = 64 << 20;

/// Only a plain file that no link leads to.
pub fn read(path: &Path, largest: u64) -> io::Result<Vec<u8>> {
    if path.canonicalize()? != path {
        return Err(io::Error::other("it is behind a link"));
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let facts = file.metadata()?;
    if !facts.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if facts.len() > largest {
        return Err(io::Error::other(format!("it is larger than {} MiB", largest >> 20)));
    }
    let mut bytes = Vec::new();
    file.take(largest).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A comment in an old encoding does not spoil the rest.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let mut plain = Vec::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.utf8_passthru(true).strip_bom(true).build(bytes).read_to_end(&mut plain)?;
    Ok(String::from_utf8_lossy(&plain).into_owned())
}
