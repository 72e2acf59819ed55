//! The chain that runs through every segment header and frame.

use super::key::{PublicKey, Signature, Signer};
use crate::Error;

pub type Head = [u8; 32];

/// Keeps a link's signature from passing as a checkpoint's, which is made with the same key.
const LINK_PREFIX: &[u8] = b"esclusa-log link\0";

/// A point between two links, with the totals up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub segment: u64,
    pub offset: u64,
    pub frames: u64,
    pub records: u64,
    pub head: Head,
}

impl Position {
    pub fn after_frame(&self, length: usize, records: u32, head: Head) -> Self {
        Self {
            segment: self.segment,
            offset: self.offset + length as u64,
            frames: self.frames + 1,
            records: self.records + u64::from(records),
            head,
        }
    }

    pub fn has_reached(&self, other: &Self) -> bool {
        (self.segment, self.offset) >= (other.segment, other.offset)
    }
}

/// Signs `content` as the link after `head`, and gives the new head.
pub fn sign(signer: &Signer, head: &Head, content: &[u8]) -> Result<(Signature, Head), Error> {
    let digest = hash(head, content);
    let signature = signer.sign(&[LINK_PREFIX, &digest].concat())?;
    Ok((signature, hash(&digest, &signature)))
}

/// A link whose signature is yet to be checked.
pub struct Link {
    digest: [u8; 32],
    signature: Signature,
}

impl Link {
    pub fn after(head: &Head, content: &[u8], signature: &Signature) -> Self {
        Self { digest: hash(head, content), signature: *signature }
    }

    pub fn head(&self) -> Head {
        hash(&self.digest, &self.signature)
    }

    /// The digest covers every earlier byte of the chain, so this vouches for all links before it.
    pub fn is_signed(&self, key: &PublicKey) -> bool {
        key.has_signed(&[LINK_PREFIX, &self.digest].concat(), &self.signature)
    }
}

fn hash(key: &[u8; 32], bytes: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(key, bytes).into()
}
