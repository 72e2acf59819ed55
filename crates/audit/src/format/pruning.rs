//! A signed note that says which segments the writer removed.

use super::chain::Position;
use super::key::{NAME, PublicKey, Signer};
use super::note::{self, field, position, show};
use super::{Rejection, VERSION};
use crate::Error;

#[derive(Clone, Copy)]
pub struct Pruning {
    /// Where the frames of the last removed segment ended.
    pub end: Position,
    /// The record that announced it.
    pub record: u64,
    /// Seconds since 1970.
    pub time: u64,
}

impl Pruning {
    pub fn encode(&self, signer: &Signer) -> Result<String, Error> {
        let (Self { record, time, .. }, end) = (self, show(&self.end));
        let text = format!(
            "{NAME} pruned\nrecord {record}\ntime {time}\nversion {VERSION}\nthrough {end}\n"
        );
        note::sign(&text, signer)
    }

    pub fn decode(note: &[u8], key: &PublicKey) -> Result<Self, Rejection> {
        note::open(note, key, |text| {
            let number = |label| field(text, label)?.parse().ok();
            let end = position(field(text, "through")?).filter(|end| end.segment < u64::MAX)?;
            Some(Self { end, record: number("record")?, time: number("time")? })
        })
    }
}
