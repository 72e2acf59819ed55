//! The lines that come before a pack, and the answer that refuses one.

mod advertisement;
mod commands;
mod refusal;

pub use advertisement::Advertisement;
pub(crate) use commands::Command;
pub use commands::Commands;
use gix_packetline::{
    PacketLineRef,
    decode::{self, Stream},
};

use crate::Error;

const FLUSH: &[u8] = b"0000";

/// The offset after the first flush packet, or `None` if more bytes are needed.
pub fn end_of_section(bytes: &[u8]) -> Result<Option<usize>, Error> {
    section(bytes, |_| Ok(()))
}

/// Shows each line before the first flush, without its newline.
fn section<'a>(
    bytes: &'a [u8],
    mut each: impl FnMut(&'a [u8]) -> Result<(), Error>,
) -> Result<Option<usize>, Error> {
    let mut offset = 0;
    loop {
        let packet = decode::streaming(&bytes[offset..])
            .map_err(|_| Error::Protocol("a line does not start with its length"))?;
        let Stream::Complete { line, bytes_consumed } = packet else { return Ok(None) };
        offset += bytes_consumed;
        match line {
            PacketLineRef::Flush => return Ok(Some(offset)),
            PacketLineRef::Data(line) => each(line.strip_suffix(b"\n").unwrap_or(line))?,
            _ => return Err(Error::Protocol("a packet belongs to version 2, which has no push")),
        }
    }
}

/// The parts together must fit in one packet.
fn put_line(out: &mut Vec<u8>, parts: &[&[u8]]) {
    let line = parts.concat();
    out.extend(format!("{:04x}", line.len() + 4).bytes().chain(line));
}
