//! Which ports a web console listens on. Each holds a lock on a file, which ends with its process
//! and outlasts a restart of the daemon.

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
};

#[derive(Clone, Default)]
pub struct Consoles(PathBuf);

impl Consoles {
    pub const USUAL_PORT: u16 = 7373;

    pub fn of(home: &Path) -> Self {
        Self(home.join("run"))
    }

    /// The port is a console's for as long as the file stays open.
    pub fn claim(&self, port: u16) -> io::Result<File> {
        let file = File::create(self.mark(port))?;
        file.lock()?;
        Ok(file)
    }

    pub fn listen_on(&self, port: u16) -> io::Result<bool> {
        match File::open(self.mark(port)).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => Ok(false),
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) | Ok(Err(TryLockError::Error(error))) => Err(error),
        }
    }

    fn mark(&self, port: u16) -> PathBuf {
        self.0.join(format!("console-{port}"))
    }
}
