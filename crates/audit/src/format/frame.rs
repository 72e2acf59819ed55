//! One group commit: a header, sealed records, a signature and a trailer.
//!
//! Frames start at multiples of 8, and both of their ends hold several bytes that are not zero.
//! So no change to one byte can look like a sector that never reached the disk.

use std::ops::Range;

use super::chain::{self, Link, Position};
use super::key::{Signature, Signer};
use super::seal::{Sealed, TAG_LEN};
use super::take;
use crate::Error;

pub const HEADER_LEN: usize = 16;
pub const SHORTEST_TRAILER: usize = 2;
pub const SHORTEST: usize = HEADER_LEN + TAG_LEN + size_of::<Signature>() + SHORTEST_TRAILER;
pub const LONGEST: usize = 16 << 20;

const MAGIC: &[u8; 3] = b"FRM";
const STARTS_EPOCH: u8 = 1;
const CONTINUES_EPOCH: u8 = 2;
const TRAILER: u8 = b'\n';

/// Writes the frame that follows `at` into `out`, and gives the position after it.
pub fn encode(
    out: &mut Vec<u8>,
    signer: &Signer,
    at: &Position,
    sealed: &Sealed,
    records: u32,
) -> Result<Position, Error> {
    let (kind, encapsulation) = match &sealed.encapsulation {
        Some(encapsulation) => (STARTS_EPOCH, encapsulation.as_slice()),
        None => (CONTINUES_EPOCH, [].as_slice()),
    };
    let body_len = (encapsulation.len() + sealed.ciphertext.len()) as u32;
    out.clear();
    out.extend(MAGIC);
    out.push(kind);
    for number in [body_len, records, !body_len] {
        out.extend(number.to_le_bytes());
    }
    out.extend_from_slice(encapsulation);
    out.extend_from_slice(sealed.ciphertext);
    let (signature, head) = chain::sign(signer, &at.head, out)?;
    out.extend(signature);
    out.resize(with_trailer(out.len()), TRAILER);
    Ok(at.after_frame(out.len(), records, head))
}

pub struct Header {
    starts_epoch: bool,
    body_len: usize,
    records: u32,
}

pub struct Frame {
    pub encapsulation: Option<[u8; 32]>,
    /// Where in the bytes that it was parsed from.
    pub ciphertext: Range<usize>,
    pub records: u32,
    pub end: Position,
    pub link: Link,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes.strip_prefix(MAGIC)?;
        let starts_epoch = match take(bytes)? {
            [STARTS_EPOCH] => true,
            [CONTINUES_EPOCH] => false,
            _ => return None,
        };
        let mut number = || take(bytes).map(u32::from_le_bytes);
        let (body_len, records, complement) = (number()?, number()?, number()?);
        // Without the complement, a changed length would pass for a frame that was cut short.
        let header = Self { starts_epoch, body_len: body_len as usize, records };
        let fits = header.body_len < LONGEST && header.frame_len() <= LONGEST;
        (complement == !body_len && fits).then_some(header)
    }

    pub fn frame_len(&self) -> usize {
        with_trailer(HEADER_LEN + self.body_len + size_of::<Signature>())
    }

    /// Takes the frame that lies whole at `bytes[start..]` as the link after `at`, on trust.
    pub fn frame(&self, bytes: &[u8], start: usize, at: &Position) -> Option<Frame> {
        let bytes = bytes.get(start..start + self.frame_len())?;
        let (content, rest) = bytes.split_at_checked(HEADER_LEN + self.body_len)?;
        let (signature, trailer) = rest.split_first_chunk()?;
        if trailer.iter().any(|&byte| byte != TRAILER) {
            return None;
        }
        let link = Link::after(&at.head, content, signature);
        let mut body = &content[HEADER_LEN..];
        let encapsulation = if self.starts_epoch { Some(take(&mut body)?) } else { None };
        let end = at.after_frame(bytes.len(), self.records, link.head());
        let ciphertext = start + content.len() - body.len()..start + content.len();
        Some(Frame { encapsulation, ciphertext, records: self.records, end, link })
    }
}

fn with_trailer(length: usize) -> usize {
    (length + SHORTEST_TRAILER).next_multiple_of(8)
}
