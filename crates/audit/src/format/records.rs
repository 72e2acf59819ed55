//! A frame's plaintext: each record's length, then its JSON.

use serde::Serialize;
use zeroize::Zeroize;

use super::take;
use crate::Error;

const LARGEST_RECORD: usize = 4 << 20;
const PREFIX_LEN: usize = size_of::<u32>();

#[derive(Default)]
pub struct Records {
    bytes: Vec<u8>,
    /// Whatever lies beyond is from a record that was refused, or whose serialiser panicked.
    accepted: usize,
    count: u32,
}

impl Records {
    /// Adds a record, unless that would make the whole longer than `limit`.
    pub fn push(&mut self, record: &impl Serialize, limit: usize) -> Result<(), Error> {
        self.discard_unaccepted();
        self.append(record, limit).inspect_err(|_| self.discard_unaccepted())
    }

    fn append(&mut self, record: &impl Serialize, limit: usize) -> Result<(), Error> {
        let json_at = self.accepted + PREFIX_LEN;
        self.bytes.resize(json_at, 0);
        serde_json::to_writer(&mut self.bytes, record).map_err(Error::Encoding)?;
        let length = self.bytes.len() - json_at;
        if length > LARGEST_RECORD {
            return Err(Error::RecordTooLarge);
        }
        if self.bytes.len() > limit {
            return Err(Error::Backlog);
        }
        self.bytes[self.accepted..json_at].copy_from_slice(&(length as u32).to_le_bytes());
        self.accepted = self.bytes.len();
        self.count += 1;
        Ok(())
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// Lends the plaintext to be encrypted in place, and keeps only the allocation.
    pub fn drain<T>(&mut self, encrypt: impl FnOnce(&mut Vec<u8>, u32) -> T) -> T {
        self.discard_unaccepted();
        let result = encrypt(&mut self.bytes, self.count);
        self.bytes.clear();
        (self.accepted, self.count) = (0, 0);
        result
    }

    fn discard_unaccepted(&mut self) {
        self.bytes[self.accepted..].zeroize();
        self.bytes.truncate(self.accepted);
    }
}

impl Drop for Records {
    fn drop(&mut self) {
        self.bytes.as_mut_slice().zeroize();
    }
}

/// Ends early at a length that does not fit.
pub fn split(mut plain: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = u32::from_le_bytes(take(&mut plain)?);
        plain.split_off(..length as usize)
    })
}
