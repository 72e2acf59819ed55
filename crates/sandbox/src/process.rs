//! Processes on the host: naming one safely, and starting or shielding our own.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::process::{Child, Command};
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, Signal};

use crate::sys;

/// Keeps this process's memory from debuggers of the same user and out of core dumps.
pub fn keep_memory_private() -> io::Result<()> {
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// Starts a command in a session of its own, with no inherited descriptor above 2.
pub fn spawn_detached(mut command: Command) -> io::Result<Child> {
    sys::detach(&mut command, None);
    command.spawn()
}

/// One process, held by a pidfd so that a reused id never stands for it.
#[derive(Debug)]
pub struct Process(OwnedFd);

/// One login on one terminal. A later login on the same device is another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TerminalId {
    device: i64,
    session: i64,
    leader_started: i64,
}

impl std::fmt::Display for TerminalId {
    /// As `ps` names it.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let device = self.device as u32 as u64;
        match (rustix::fs::major(device), rustix::fs::minor(device)) {
            (136, number) => write!(out, "pts/{number}"),
            (4, number @ ..64) => write!(out, "tty{number}"),
            (major, minor) => write!(out, "device {major}:{minor}"),
        }
    }
}

impl Process {
    /// The process that connected to this Unix socket, which must belong to our own user.
    pub fn of_peer(socket: impl AsFd) -> io::Result<Self> {
        let peer = sys::peer_credentials(socket.as_fd())?;
        if peer.uid != process::geteuid().as_raw() {
            let why = format!("the peer belongs to another user (uid {})", peer.uid);
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        match sys::peer_pidfd(socket.as_fd()) {
            // Before Linux 6.5 there is only the id.
            Err(error) if error.raw_os_error() == Some(libc::ENOPROTOOPT) => {
                Self::open(Pid::from_raw(peer.pid).ok_or(Errno::SRCH)?)
            }
            pidfd => pidfd.map(Self),
        }
    }

    pub(crate) fn open(pid: Pid) -> io::Result<Self> {
        Ok(Self(process::pidfd_open(pid, PidfdFlags::empty())?))
    }

    /// Its id in our PID namespace. Fails once it is gone.
    pub fn pid(&self) -> io::Result<u32> {
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.0.as_raw_fd()))?;
        let pid = info.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok());
        Ok(pid.filter(|&pid| pid != 0).ok_or(Errno::SRCH)?)
    }

    /// Kills it. That it has already ended is no error.
    pub fn kill(&self) -> io::Result<()> {
        match process::pidfd_send_signal(&self.0, Signal::KILL) {
            Err(Errno::SRCH) => Ok(()),
            sent => Ok(sent?),
        }
    }

    /// Its controlling terminal, if it has one whose session leader is alive.
    pub fn terminal(&self) -> Option<TerminalId> {
        let own = self.stat().ok().filter(|stat| stat.terminal != 0)?;
        let leader = Stat::read(own.session).ok().filter(|stat| stat.session == own.session)?;
        Some(TerminalId {
            device: own.terminal,
            session: own.session,
            leader_started: leader.started,
        })
    }

    /// Whether it is `ancestor` or lies below it. Fails if either is gone, or if the line of
    /// parents changes while it is read.
    pub fn descends_from(&self, ancestor: &Process) -> io::Result<bool> {
        let (wanted, mut stat) = (ancestor.stat()?, self.stat()?);
        while (stat.pid, stat.started) != (wanted.pid, wanted.started) {
            if stat.parent == 0 || stat.started < wanted.started {
                return Ok(false);
            }
            let parent = Stat::read(stat.parent)?;
            if parent.started > stat.started {
                return Err(Errno::SRCH.into());
            }
            stat = parent;
        }
        Ok(true)
    }

    pub(crate) fn stat(&self) -> io::Result<Stat> {
        let stat = Stat::read(self.pid()?.into())?;
        // Still there after the read, so the id had not passed to another process.
        self.pid().map(|_| stat)
    }
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Process {
    fn from(pidfd: OwnedFd) -> Self {
        Self(pidfd)
    }
}

/// Fields of `/proc/PID/stat` that anyone may read, even of a non-dumpable process.
pub(crate) struct Stat {
    pid: i64,
    pub parent: i64,
    session: i64,
    terminal: i64,
    started: i64,
}

impl Stat {
    fn read(pid: i64) -> io::Result<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat"))?;
        let text = String::from_utf8_lossy(&bytes);
        // A process chooses its own name, brackets included. The third field follows it.
        let after_name = text.rsplit(')').next().unwrap_or_default();
        let field = |number: usize| {
            let value = after_name.split_whitespace().nth(number - 3);
            value.and_then(|value| value.parse().ok()).ok_or(io::ErrorKind::InvalidData)
        };
        Ok(Self {
            pid,
            parent: field(4)?,
            session: field(6)?,
            terminal: field(7)?,
            started: field(22)?,
        })
    }
}
