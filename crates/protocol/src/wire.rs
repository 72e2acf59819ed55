//! JSON lines and descriptors over a Unix socket.

use std::{
    io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    io::FdFlags,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags,
    },
};
use serde::{Serialize, de::DeserializeOwned};

const LONGEST_LINE: u64 = 256 << 20;
/// The kernel's limit for one message.
const MOST_DESCRIPTORS: usize = 253;

pub struct Wire(BufReader<Socket>);

struct Socket {
    stream: UnixStream,
    received: Vec<OwnedFd>,
}

impl Wire {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(Socket { stream, received: Vec::new() }))
    }

    pub fn stream(&self) -> &UnixStream {
        &self.0.get_ref().stream
    }

    /// Whether the other end has spoken or hung up.
    pub fn has_news(&self) -> bool {
        let peeked =
            rustix::net::recv(self.stream(), &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        peeked != Err(rustix::io::Errno::AGAIN)
    }

    /// A second handle, for sending while this one waits to receive.
    pub fn sender(&self) -> io::Result<Self> {
        self.stream().try_clone().map(Self::new)
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, &[])
    }

    pub fn send_with(
        &self,
        message: &impl Serialize,
        descriptors: &[BorrowedFd<'_>],
    ) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(io::Error::other("too many listeners for one session; name fewer ports"));
        }
        let sent = rustix::io::retry_on_intr(|| {
            rustix::net::sendmsg(
                self.stream(),
                &[IoSlice::new(&line)],
                &mut control,
                SendFlags::empty(),
            )
        })?;
        self.stream().write_all(&line[sent..])
    }

    /// `None` once the other side has hung up.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let mut line = Vec::new();
        if (&mut self.0).take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&line)?))
    }

    pub fn take_descriptors(&mut self) -> Vec<OwnedFd> {
        std::mem::take(&mut self.0.get_mut().received)
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let got = rustix::net::recvmsg(
            &self.stream,
            &mut [IoSliceMut::new(buffer)],
            &mut control,
            RecvFlags::empty(),
        )?;
        for message in control.drain() {
            let RecvAncillaryMessage::ScmRights(descriptors) = message else { continue };
            for descriptor in descriptors {
                rustix::io::fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
                self.received.push(descriptor);
            }
        }
        Ok(got.bytes)
    }
}
