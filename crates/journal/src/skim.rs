//! What the first bytes of a record say. Parsing every record would take ten times as long.

use esclusa_protocol::record::Record;

use crate::{Error, Time};

#[derive(Clone, Copy)]
pub struct Skimmed<'a> {
    pub time: Time,
    pub kind: &'a [u8],
    /// The action's id if it is about one, or else the session's, or else nothing.
    pub subject: &'a [u8],
    pub is_about_action: bool,
    /// The event's own object.
    pub event: &'a [u8],
    /// What follows the subject.
    pub rest: &'a [u8],
}

/// The end of an action's id, which is all of any that esclusa makes.
pub type Key = [u8; 24];

pub fn skim(number: u64, json: &[u8]) -> Result<Skimmed<'_>, Error> {
    try_skim(json).ok_or(Error::Newer(number))
}

pub fn parse(number: u64, json: &[u8]) -> Result<Record<'static>, Error> {
    serde_json::from_slice(json).map_err(|_| Error::Newer(number))
}

fn try_skim(json: &[u8]) -> Option<Skimmed<'_>> {
    let (time, rest) = number(json.strip_prefix(br#"{"v":1,"time":"#)?);
    let (kind, rest) = word(rest.strip_prefix(br#",""#)?)?;
    let event = rest.strip_prefix(b":")?.strip_suffix(b"}")?;
    let id = event.strip_prefix(br#"{"id":""#);
    let (subject, rest) = match id.or_else(|| event.strip_prefix(br#"{"session":""#)) {
        Some(start) => word(start)?,
        None => (&[][..], event),
    };
    Some(Skimmed { time: Time(time), kind, subject, is_about_action: id.is_some(), event, rest })
}

fn number(mut text: &[u8]) -> (u64, &[u8]) {
    let mut value = 0_u64;
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (value, text) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), rest);
    }
    (value, text)
}

fn word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = memchr::memchr(b'"', text)?;
    Some((&text[..end], &text[end + 1..]))
}

impl<'a> Skimmed<'a> {
    pub fn session(&self) -> &'a [u8] {
        let dash = self.subject.iter().rposition(|byte| *byte == b'-');
        dash.filter(|_| self.is_about_action).map_or(self.subject, |at| &self.subject[..at])
    }

    pub fn key(&self) -> Key {
        let mut key = Key::default();
        let end = &self.subject[self.subject.len().saturating_sub(key.len())..];
        key[..end.len()].copy_from_slice(end);
        key
    }

    /// The status in an outcome that has nothing more to say, as most have not.
    pub fn plain_status(&self) -> Option<u16> {
        let (status, rest) = number(self.rest.strip_prefix(br#","outcome":{"done":{"status":"#)?);
        status.try_into().ok().filter(|_| rest == b"}}}")
    }
}
