//! The launcher's side of a sandbox.

use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;
use std::sync::Arc;

use crate::error::{Error, Step};
use crate::stdio::{self, Relays};
use crate::wire::{self, Launch, Order, Report};
use crate::{Process, Spec, keeper, undelivered};

/// The status of a sandbox that was killed.
pub(crate) const KILLED: u8 = 128 + libc::SIGKILL as u8;

/// Builds the whole sandbox, and does not yet start the command.
pub fn prepare(mut spec: Spec) -> Result<Prepared, Error> {
    for path in [&mut spec.workspace, &mut spec.host_home, &mut spec.state] {
        *path = std::path::absolute(&path).map_err(|cause| Error::path(path, cause))?;
    }
    let (tcp, udp) = (spec.tcp.len(), spec.udp.len());
    let (relays, streams, stdio) = Relays::new()?;
    let (channel, theirs) = UnixStream::pair().step("open a channel to the sandbox")?;
    let keeper = keeper::spawn(theirs, stdio).step("start the sandbox's keeper")?;
    let state = spec.state.clone();
    let mut session = Session { channel: Arc::new(channel), keeper: Some(keeper), relays, state };
    Launch { spec, streams }.send(&session.channel).step("describe the sandbox")?;

    let (hidden, fds) = session.reply()?;
    let mut fds = fds.into_iter();
    let init = fds.next().ok_or(io::ErrorKind::InvalidData).step("receive the sandbox")?;
    let prepared = Prepared {
        tcp: fds.by_ref().take(tcp).collect(),
        udp: fds.by_ref().take(udp).collect(),
        terminal: fds.next(),
        hidden: hidden.into_iter().map(Into::into).collect(),
        init: Arc::new(init.into()),
        session,
    };
    if let Some(master) = &prepared.terminal {
        stdio::imitate_terminal(master.as_fd()).step("set up the private terminal")?;
    }
    Ok(prepared)
}

/// A sandbox that waits for [`Prepared::start`]. Dropping it tears it down.
pub struct Prepared {
    /// Listeners inside the sandbox's network, in the order of [`Spec::tcp`].
    pub tcp: Vec<OwnedFd>,
    /// Sockets inside the sandbox's network, in the order of [`Spec::udp`].
    pub udp: Vec<OwnedFd>,
    /// The master of the private terminal, if any standard stream is a terminal.
    pub terminal: Option<OwnedFd>,
    /// The files and folders that are hidden at launch, by their path on the host.
    pub hidden: Vec<PathBuf>,
    init: Arc<Process>,
    session: Session,
}

impl Prepared {
    /// The sandbox's pid 1. Everything inside descends from it and ends with it.
    pub fn process(&self) -> &Process {
        &self.init
    }

    /// Starts the command. Take the descriptors first: those left here are closed.
    pub fn start(mut self) -> Result<Running, Error> {
        wire::send(&self.session.channel, &Order::Start, &[]).step("start the command")?;
        self.session.reply()?;
        self.session.relays.start_input().step("relay standard input")?;
        Ok(Running { init: self.init, session: self.session, status: None })
    }
}

/// A sandbox whose command has started. Dropping it ends everything inside.
pub struct Running {
    init: Arc<Process>,
    session: Session,
    status: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The command was stopped, as by Ctrl-Z. [`Remote::resume`] continues it.
    Stopped,
    /// No process is left. The status is 128 + n for signal n, and 137 if the sandbox was killed.
    /// It is 1 in place of 0 if output was lost.
    Exited(u8),
}

/// Something that happened to a guarded file. The agent may have chosen any of its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub what: String,
}

impl Running {
    pub fn wait(&mut self) -> io::Result<Event> {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        loop {
            if let Some(status) = self.status {
                self.session.relays.drain();
                let is_lost = !self.session.relays.losses.is_empty();
                return Ok(Event::Exited(status.max(is_lost.into())));
            }
            self.status = match wire::receive(&self.session.channel) {
                Ok((Report::Stopped, _)) => return Ok(Event::Stopped),
                Ok((Report::Exited(status), _)) => Some(status),
                Ok(_) => None,
                Err(end) if matches!(end.kind(), UnexpectedEof | ConnectionReset) => Some(KILLED),
                Err(error) => return Err(error),
            };
        }
    }

    pub fn remote(&self) -> Remote {
        Remote { init: self.init.clone(), channel: self.session.channel.clone() }
    }

    /// Ends whatever still runs, and waits for the last check of the workspace. The result
    /// includes what earlier sessions could not report.
    pub fn finish(mut self) -> Vec<Change> {
        let _ = self.init.kill();
        let mut notes = self.last_check();
        self.session.relays.drain();
        notes.append(&mut self.session.relays.losses);
        let mut earlier = undelivered::take(&self.session.state);
        earlier.retain(|note| !notes.contains(note));
        let earlier =
            earlier.into_iter().map(|(path, what)| (path, format!("(earlier session) {what}")));
        earlier.chain(notes).map(|(path, what)| Change { path: path.into(), what }).collect()
    }

    fn last_check(&mut self) -> Vec<(OsString, String)> {
        while let Ok((report, _)) = wire::receive(&self.session.channel) {
            if let Report::Finished(notes) = report {
                // Its work is done, and the kernel takes milliseconds to drop its watches.
                if let Some(mut keeper) = self.session.keeper.take() {
                    let _ = std::thread::Builder::new().spawn(move || keeper.wait());
                }
                return notes;
            }
        }
        let what = "was not checked for planted files, because the sandbox's keeper was killed";
        vec![(".".into(), what.into())]
    }
}

/// Controls a running sandbox from any thread. Once that has ended, it does nothing.
#[derive(Clone)]
pub struct Remote {
    init: Arc<Process>,
    channel: Arc<UnixStream>,
}

impl Remote {
    /// Signals the command's process group.
    pub fn signal(&self, signal: i32) {
        let _ = wire::send(&self.channel, &Order::Signal(signal), &[]);
    }

    pub fn resume(&self) {
        self.signal(libc::SIGCONT);
    }

    /// Kills every process in the sandbox.
    pub fn kill(&self) {
        let _ = self.init.kill();
    }
}

struct Session {
    channel: Arc<UnixStream>,
    keeper: Option<Child>,
    relays: Relays,
    state: PathBuf,
}

impl Session {
    fn reply(&mut self) -> Result<(Vec<OsString>, Vec<OwnedFd>), Error> {
        match wire::receive(&self.channel).step("hear from the sandbox")? {
            (Report::Ready(hidden), fds) => Ok((hidden, fds)),
            (Report::Started, fds) => Ok((Vec::new(), fds)),
            (Report::Failed(error), _) => Err(error),
            _ => Err(io::Error::other("it was killed")).step("start the sandbox"),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // To the keeper this is the same as the launcher's death.
        let _ = self.channel.shutdown(Shutdown::Both);
        let _ = self.keeper.as_mut().map(Child::wait);
        self.relays.drain();
    }
}
