//! Private files and folders that survive a crash.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::{Error, replace};

const DRAFT: &str = ".draft-";
/// A backup's folder is not ours, so only a name that nobody else would choose is removed there.
const BACKUP_DRAFT: &str = ".draft-esclusa-backup-";

/// Replaces `path` with a synced file of mode 0600. A crash leaves the old content or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    draft(parent(path), DRAFT, bytes)?.persist(path)?;
    sync_folder(parent(path))
}

/// The same for a backup, except that it fails if `path` exists.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    remove_drafts(parent(path), BACKUP_DRAFT);
    draft(parent(path), BACKUP_DRAFT, bytes)?.persist_noclobber(path)?;
    sync_folder(parent(path))
}

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// A draft is locked for as long as its writer lives, which tells it from a left-over one.
fn draft(folder: &Path, prefix: &str, bytes: &[u8]) -> io::Result<NamedTempFile> {
    loop {
        let mut draft = tempfile::Builder::new().prefix(prefix).tempfile_in(folder)?;
        // Where locks do not work, nothing is removed either.
        let _ = draft.as_file().lock();
        if draft.as_file().metadata()?.nlink() == 0 && !draft.path().exists() {
            // It was taken for a left-over before the lock.
            continue;
        }
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        return Ok(draft);
    }
}

fn remove_drafts(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(draft) = File::options().append(true).open(entry.path())
            && draft.try_lock().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let above = parent(path);
    if above != path {
        create_folder(above)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync_folder(above)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes writers take turns, across processes.
pub struct WriteLock(File);

impl WriteLock {
    /// Also clears up after a writer that was killed.
    pub fn acquire(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(".vault-lock");
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
        let lock = file.and_then(|file| file.lock().map(|()| Self(file)));
        let lock = lock.map_err(Error::io("lock", &path))?;
        remove_drafts(dir, DRAFT);
        replace::finish(dir)?;
        Ok(lock)
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        // Closing is not enough while a forked child still holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}
