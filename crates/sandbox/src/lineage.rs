//! Who a process is, as the kernel reports it.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

use rustix::process::Pid;

use crate::Process;

impl Process {
    /// Its parent now. An id that passed to another process meanwhile is an error.
    pub fn parent(&self) -> io::Result<Self> {
        let id = self.stat()?.parent;
        let parent = Self::open(
            i32::try_from(id).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?,
        )?;
        // Had its parent ended, it would have another by now.
        if self.stat()?.parent == id { Ok(parent) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// The file that it runs, even if that has been replaced since, and the name that it had.
    pub fn executable(&self) -> io::Result<(PathBuf, File)> {
        let link = format!("/proc/{}/exe", self.pid()?);
        let found = (fs::read_link(&link)?, File::open(&link)?);
        self.pid().map(|_| found)
    }

    /// A process can rewrite these.
    pub fn arguments(&self) -> io::Result<Vec<String>> {
        let bytes = fs::read(format!("/proc/{}/cmdline", self.pid()?))?;
        self.pid()?;
        Ok(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
    }

    /// Whether it is the system's or the user's first process, which adopts every orphan.
    pub fn is_init(&self) -> bool {
        let name = |pid| fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
        self.pid().is_ok_and(|pid| pid == 1 || name(pid) == b"systemd\n")
    }

    /// Kills it and all that descends from it now.
    pub fn kill_tree(&self) -> io::Result<()> {
        let ids = fs::read_dir("/proc")?
            .flatten()
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        let below = ids.flat_map(Self::open).filter(|it| it.descends_from(self).unwrap_or(false));
        // The daemon is among them if this agent happened to start it.
        let own = Self::open(rustix::process::getpid())?;
        let below: Vec<Self> = below.filter(|it| !it.descends_from(&own).unwrap_or(true)).collect();
        // One that belongs to another user must not save the rest.
        below.iter().map(Self::kill).fold(Ok(()), Result::and)
    }
}
