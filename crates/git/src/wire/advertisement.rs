//! The refs and capabilities with which a server opens a push.

use std::collections::{BTreeMap, HashSet};

use gix_hash::ObjectId;
use gix_object::bstr::ByteSlice;

use super::{FLUSH, put_line, section};
use crate::{Error, limits, object};

const PREAMBLE: &[u8] = b"# service=git-receive-pack";
const CAPABILITY_LINE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, Default)]
pub struct Advertisement {
    pub(crate) refs: BTreeMap<Vec<u8>, ObjectId>,
    /// Commits whose parents the server lacks.
    pub(crate) shallow: HashSet<ObjectId>,
    atomic: bool,
    for_client: Vec<u8>,
}

impl Advertisement {
    /// Takes all of it, with or without the preamble of smart HTTP.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > limits::ADVERTISEMENT_BYTES {
            return Err(Error::Protocol("the server's list of refs is over 64 MiB"));
        }
        let mut parsed = Self::default();
        if bytes.get(4..).is_some_and(|line| line.starts_with(PREAMBLE)) {
            let end = section(bytes, |_| Ok(()))?.ok_or(Error::Protocol(CUT_SHORT))?;
            parsed.for_client.extend(&bytes[..end]);
            bytes = &bytes[end..];
        }
        let mut first = true;
        let end = section(bytes, |line| parsed.add(line, &mut first))?;
        if end.ok_or(Error::Protocol(CUT_SHORT))? != bytes.len() {
            return Err(Error::Protocol("something follows the server's list of refs"));
        }
        parsed.for_client.extend(FLUSH);
        Ok(parsed)
    }

    /// The same, but asking for a pack that can be read alone, and with no signed pushes.
    pub fn for_client(&self) -> Vec<u8> {
        self.for_client.clone()
    }

    /// Whether the server can move several refs all or none.
    pub fn is_atomic(&self) -> bool {
        self.atomic
    }

    fn add(&mut self, line: &[u8], first: &mut bool) -> Result<(), Error> {
        let malformed = || Error::Protocol("a line in the server's list of refs is malformed");
        if let Some(message) = line.strip_prefix(b"ERR ") {
            return Err(Error::Server(object::short(message)));
        }
        if line.len() > CAPABILITY_LINE_BYTES {
            return Err(malformed());
        }
        if let Some(id) = line.strip_prefix(b"shallow ") {
            self.shallow.insert(object::id(id).ok_or_else(malformed)?);
        } else if !(*first && line == b"version 1") {
            let (named, offered) = line.split_once_str("\0").unwrap_or((line, b""));
            let (id, name) = named.split_once_str(" ").ok_or_else(malformed)?;
            let id = object::id(id).ok_or_else(malformed)?;
            if name.starts_with(b"refs/") && !name.ends_with(b"^{}") {
                self.refs.insert(name.to_vec(), id);
            }
            if std::mem::take(first) {
                let mut kept: Vec<&[u8]> = offered.fields_with(|c| c == ' ').collect();
                kept.retain(|word| !word.starts_with(b"push-cert") && *word != b"no-thin");
                kept.push(b"no-thin");
                self.atomic = kept.contains(&&b"atomic"[..]);
                put_line(&mut self.for_client, &[named, b"\0", &kept.join(&b' '), b"\n"]);
                return Ok(());
            }
        }
        put_line(&mut self.for_client, &[line, b"\n"]);
        Ok(())
    }
}

const CUT_SHORT: &str = "the server's list of refs is cut short";
