//! C2SP signed notes, and the positions that they state.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::chain::Position;
use super::key::{NAME, PublicKey, Signer};
use super::{Rejection, VERSION};
use crate::Error;

pub fn sign(text: &str, signer: &Signer) -> Result<String, Error> {
    let signature = [signer.public.id(), signer.sign(text.as_bytes())?.to_vec()].concat();
    Ok(format!("{text}\n— {NAME} {}\n", BASE64_STANDARD.encode(signature)))
}

/// Gives what `parse` makes of the signed text, whose fourth line is its version.
pub fn open<T>(
    note: &[u8],
    key: &PublicKey,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, Rejection> {
    let text =
        signed_text(note, key).ok_or(Rejection::Invalid("is not signed with the log's key"))?;
    if text.lines().nth(3) != Some(&format!("version {VERSION}")) {
        return Err(Rejection::Newer);
    }
    parse(text).ok_or(Rejection::Invalid("cannot be parsed"))
}

pub fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' '))
}

/// Signatures by others, such as a witness, are passed over.
fn signed_text<'a>(note: &'a [u8], key: &PublicKey) -> Option<&'a str> {
    let note = str::from_utf8(note).ok()?.strip_suffix('\n')?;
    let (text, signatures) = note.split_at(note.rfind("\n\n")? + 1);
    let (label, id) = (format!("— {NAME} "), key.id());
    signatures
        .split('\n')
        .filter_map(|line| BASE64_STANDARD.decode(line.strip_prefix(&label)?).ok())
        .find_map(|bytes| Some(key.has_signed(text.as_bytes(), bytes.strip_prefix(&*id)?)))?
        .then_some(text)
}

pub fn show(Position { segment, offset, frames, records, head }: &Position) -> String {
    format!("{segment} {offset} {frames} {records} {}", BASE64_STANDARD.encode(head))
}

pub fn position(line: &str) -> Option<Position> {
    let mut words = line.split(' ');
    let mut number = || words.next()?.parse().ok();
    let (segment, offset, frames, records) = (number()?, number()?, number()?, number()?);
    let head = BASE64_STANDARD.decode(words.next()?).ok()?.try_into().ok()?;
    Some(Position { segment, offset, frames, records, head })
}
