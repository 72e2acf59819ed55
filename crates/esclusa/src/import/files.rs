//! Reads and replaces the files that may hold secrets, whoever wrote them.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

use rustix::fs::{Mode, OFlags};
use tempfile::NamedTempFile;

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

/// On disk beside `path` and ready to take its place, with the owner and mode of any file there.
pub fn successor(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut fresh = NamedTempFile::new_in(path.parent().unwrap_or(Path::new("/")))?;
    fresh.write_all(text.as_bytes())?;
    if let Ok(facts) = fs::symlink_metadata(path) {
        fchown(fresh.as_file(), Some(facts.uid()), Some(facts.gid()))?;
        fresh.as_file().set_permissions(facts.permissions())?;
    }
    fresh.as_file().sync_all()?;
    Ok(fresh)
}

/// The TOML editor ends every line with a bare line feed.
pub fn with_line_ends_of(original: &str, edited: String) -> String {
    if original.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    }
}
