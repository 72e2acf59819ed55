//! The signed header that opens a segment and says how the one before it ends.

use super::chain::{self, Position};
use super::key::{PublicKey, Signature, Signer};
use super::{Rejection, VERSION, take};
use crate::Error;

pub const HEADER_LEN: usize = 216;
const MAGIC: &[u8; 12] = b"esclusa-log\n";

pub struct Header {
    /// Where the previous segment's frames end. Before the first, zeros and a random head.
    pub previous: Position,
    pub leftover: Leftover,
}

/// What a crash left after the previous segment's frames. The bytes stay where they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Leftover {
    pub length: u64,
    pub digest: [u8; 32],
}

impl Leftover {
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len() as u64, digest: blake3::hash(bytes).into() }
    }
}

impl Header {
    /// The bytes, and the position that follows them.
    pub fn encode(&self, signer: &Signer) -> Result<(Vec<u8>, Position), Error> {
        let Position { segment, offset, frames, records, head } = self.previous;
        let mut bytes =
            [MAGIC.as_slice(), &VERSION.to_le_bytes(), &signer.public.0, &head].concat();
        for number in [segment, offset, frames, records, self.leftover.length] {
            bytes.extend(number.to_le_bytes());
        }
        bytes.extend(self.leftover.digest);
        let (signature, head) = chain::sign(signer, &head, &bytes)?;
        bytes.extend(signature);
        Ok((bytes, self.position_after(head)))
    }

    pub fn decode(bytes: &[u8], key: &PublicKey) -> Result<(Self, Position), Rejection> {
        let fields = Fields::parse(bytes).ok_or(Rejection::Invalid("has no valid header"))?;
        if fields.key != *key {
            return Err(Rejection::Invalid("is signed with another key"));
        }
        let Fields { header, signature, .. } = fields;
        let content = &bytes[..HEADER_LEN - size_of::<Signature>()];
        let link = chain::Link::after(&header.previous.head, content, &signature);
        if !link.is_signed(key) {
            return Err(Rejection::Invalid("has a header that does not match its signature"));
        }
        if fields.version != VERSION {
            return Err(Rejection::Newer);
        }
        let position = header.position_after(link.head());
        Ok((header, position))
    }

    /// The key that a header names. Nothing vouches for it.
    pub fn claimed_key(bytes: &[u8]) -> Option<PublicKey> {
        Fields::parse(bytes).map(|fields| fields.key)
    }

    fn position_after(&self, head: chain::Head) -> Position {
        let segment = self.previous.segment.saturating_add(1);
        Position { segment, offset: HEADER_LEN as u64, head, ..self.previous }
    }
}

struct Fields {
    version: u32,
    key: PublicKey,
    header: Header,
    signature: Signature,
}

impl Fields {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes.strip_prefix(MAGIC)?;
        let version = u32::from_le_bytes(take(bytes)?);
        let (key, head) = (PublicKey(take(bytes)?), take(bytes)?);
        let mut number = || take(bytes).map(u64::from_le_bytes);
        let (segment, offset, frames, records) = (number()?, number()?, number()?, number()?);
        let leftover = Leftover { length: number()?, digest: take(bytes)? };
        let previous = Position { segment, offset, frames, records, head };
        Some(Self { version, key, header: Header { previous, leftover }, signature: take(bytes)? })
    }
}
