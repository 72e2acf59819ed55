//! A C2SP signed note that says how far the log reaches.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::chain::Position;
use super::key::{NAME, PublicKey, Signer};
use super::note::{self, field, position, show};
use super::{Rejection, VERSION};
use crate::Error;

#[derive(Clone, Copy)]
pub struct Checkpoint {
    /// Everything up to here was synced.
    pub end: Position,
    /// An earlier point, from which a writer checks the log when it opens it.
    pub resume: Position,
}

impl Checkpoint {
    pub fn encode(&self, signer: &Signer) -> Result<String, Error> {
        let Self { end, resume } = self;
        let head = BASE64_STANDARD.encode(end.head);
        let (records, end, resume) = (end.records, show(end), show(resume));
        let text =
            format!("{NAME}\n{records}\n{head}\nversion {VERSION}\nend {end}\nresume {resume}\n");
        note::sign(&text, signer)
    }

    pub fn decode(note: &[u8], key: &PublicKey) -> Result<Self, Rejection> {
        note::open(note, key, |text| {
            let (end, resume) = (field(text, "end")?, field(text, "resume")?);
            Some(Self { end: position(end)?, resume: position(resume)? })
        })
    }
}
