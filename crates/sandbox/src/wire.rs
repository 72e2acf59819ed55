//! Messages between the launcher, the keeper and init: a length, a body and any descriptors.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Spec};

/// Room for the most descriptors that the kernel takes in one message.
const SPACE: usize = rustix::cmsg_space!(ScmRights(253));

/// The launcher's first message, which the keeper reads.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub spec: Spec,
    pub streams: [Stream; 3],
}

impl Launch {
    /// The files follow as they are: encoding a CA bundle byte by byte would slow every launch.
    pub fn send(mut self, socket: &UnixStream) -> io::Result<()> {
        let files: Vec<_> =
            self.spec.files.iter_mut().map(|it| std::mem::take(&mut it.1)).collect();
        send(socket, &self, &[])?;
        files.iter().try_for_each(|bytes| send_frame(socket, bytes, &[]))
    }

    pub fn receive(socket: &UnixStream) -> io::Result<Self> {
        let (mut launch, _): (Self, _) = receive(socket)?;
        for (_, bytes) in &mut launch.spec.files {
            *bytes = receive_frame(socket)?.0;
        }
        Ok(launch)
    }
}

/// What the command gets as one of its standard streams.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    Terminal,
    Null,
    Inherited,
}

/// The launcher's later messages, which init reads.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Start,
    Signal(i32),
}

/// What the launcher hears. The keeper speaks only while there is no init.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Failed(Error),
    /// Carries init's pidfd, the TCP and UDP sockets, and the terminal if there is one. Names
    /// the files and folders that are hidden.
    Ready(Vec<OsString>),
    Started,
    Stopped,
    Exited(u8),
    Finished(Vec<(OsString, String)>),
}

pub fn send(socket: &UnixStream, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
    let body = postcard::to_stdvec(message)
        .map_err(|_| io::Error::other("a path given to the sandbox is not valid UTF-8"))?;
    send_frame(socket, &body, fds)
}

fn send_frame(socket: &UnixStream, body: &[u8], fds: &[BorrowedFd]) -> io::Result<()> {
    let frame = [&body.len().to_ne_bytes(), body].concat();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
        return Err(io::Error::other("too many sockets"));
    }
    let mut rest = frame.as_slice();
    while !rest.is_empty() {
        let data = [IoSlice::new(rest)];
        let sent = retry_on_intr(|| sendmsg(socket, &data, &mut control, SendFlags::NOSIGNAL))?;
        control.clear();
        rest = &rest[sent..];
    }
    Ok(())
}

pub fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let (body, fds) = receive_frame(socket)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, fds))
}

fn receive_frame(mut socket: &UnixStream) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let mut length = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            fds.extend(rights);
        }
    }
    socket.read_exact(&mut length[received.bytes..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((body, fds))
}

/// Waits until one of these is ready, and says which are.
pub fn ready<const N: usize>(mut fds: [PollFd; N]) -> io::Result<[bool; N]> {
    retry_on_intr(|| poll(&mut fds, None))?;
    Ok(fds.map(|fd| !fd.revents().is_empty()))
}

/// Whether input waits on `fd`, as opposed to a hang-up or nothing.
pub fn has_input(fd: BorrowedFd) -> bool {
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    poll(&mut fds, Some(&Timespec::default())).is_ok() && fds[0].revents().contains(PollFlags::IN)
}
