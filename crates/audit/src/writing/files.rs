//! Private folders that survive a crash, and the lock on a log.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use super::disk::{Disk, Real};
use crate::{Error, Paths};

pub fn create_folder(path: &Path) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    let above = parent(path);
    if above != path {
        create_folder(above)?;
    }
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.and_then(|()| File::open(above)?.sync_all()).map_err(Error::io("create", path))
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Held by the one writer of a log.
pub struct WriterLock(File);

impl WriterLock {
    pub fn acquire(paths: &Paths) -> Result<Self, Error> {
        create_folder(&paths.checkpoints)?;
        let path = paths.lock();
        let file = Real.create(&path).map_err(Error::io("open", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(paths.log.clone())),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", &path)(cause)),
        }
    }
}

impl Drop for WriterLock {
    fn drop(&mut self) {
        // Closing is not enough while a forked child still holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}
