//! What a client asks for. The server gets it encoded afresh, so it reads what was reviewed.

use std::collections::{BTreeSet, HashSet};

use gix_hash::{Kind, ObjectId};

use super::{FLUSH, end_of_section, put_line, section};
use crate::{Error, limits, object};

/// `agent` and `session-id` are left out: they are free text that no card would show.
const KNOWN: [&str; 9] = [
    "report-status",
    "report-status-v2",
    "side-band",
    "side-band-64k",
    "quiet",
    "atomic",
    "push-options",
    "object-format=sha1",
    "object-format=sha256",
];

#[derive(Clone, Debug, Default)]
pub struct Commands {
    pub(crate) shallow: BTreeSet<ObjectId>,
    pub(crate) list: Vec<Command>,
    pub(crate) options: Vec<String>,
    capabilities: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub name: String,
    pub old: ObjectId,
    pub new: ObjectId,
}

impl Commands {
    /// The commands and the offset at which a pack would start, or `None` if more is needed.
    pub fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, Error> {
        let parsed = Self::parse_within(&bytes[..bytes.len().min(limits::COMMAND_BYTES)])?;
        if parsed.is_none() && bytes.len() >= limits::COMMAND_BYTES {
            return Err(Error::Limit("its list of refs is over 4 MiB"));
        }
        Ok(parsed)
    }

    fn parse_within(bytes: &[u8]) -> Result<Option<(Self, usize)>, Error> {
        // Callers try again with each piece that arrives, so an early try must be cheap.
        let Some(mut end) = end_of_section(bytes)? else { return Ok(None) };
        let mut commands = Self::default();
        section(bytes, |line| commands.add(text(line)?))?;
        commands.check()?;
        if commands.asks("push-options") {
            let Some(more) = section(&bytes[end..], |line| commands.add_option(text(line)?))?
            else {
                return Ok(None);
            };
            end += more;
        }
        Ok(Some((commands, end)))
    }

    /// Git sends no commands to probe a server, and when there is nothing to push.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn expects_pack(&self) -> bool {
        self.list.iter().any(|command| !command.new.is_null())
    }

    pub fn for_server(&self, atomic: bool) -> Vec<u8> {
        if self.is_empty() {
            return FLUSH.to_vec();
        }
        let mut out = Vec::new();
        for id in &self.shallow {
            put_line(&mut out, &[format!("shallow {id}\n").as_bytes()]);
        }
        let added = (atomic && !self.asks("atomic")).then_some("atomic");
        let asked: Vec<&str> = self.capabilities.iter().copied().chain(added).collect();
        let mut tail = format!("\0 {}", asked.join(" "));
        for Command { name, old, new } in &self.list {
            let line = format!("{old} {new} {name}{}", std::mem::take(&mut tail));
            put_line(&mut out, &[line.as_bytes()]);
        }
        out.extend(FLUSH);
        if self.asks("push-options") {
            self.options.iter().for_each(|option| put_line(&mut out, &[option.as_bytes()]));
            out.extend(FLUSH);
        }
        out
    }

    pub(crate) fn asks(&self, capability: &str) -> bool {
        self.capabilities.contains(&capability)
    }

    pub(crate) fn hash(&self) -> Kind {
        if self.asks("object-format=sha256") { Kind::Sha256 } else { Kind::Sha1 }
    }

    fn add(&mut self, line: &str) -> Result<(), Error> {
        let id = |hex: &str| object::id(hex.as_bytes()).ok_or(Error::Protocol(MALFORMED));
        if let Some(hex) = line.strip_prefix("shallow ").filter(|_| self.is_empty()) {
            self.shallow.insert(id(hex)?);
            return Ok(());
        }
        let (command, asked) = match line.split_once('\0') {
            Some(parts) if self.is_empty() => parts,
            _ => (line, ""),
        };
        if command == "push-cert" {
            return Err(Error::Certificate);
        }
        for word in asked.split(' ') {
            match KNOWN.iter().find(|known| **known == word) {
                Some(known) if !self.asks(known) => self.capabilities.push(known),
                None if word.starts_with("object-format") => {
                    return Err(Error::Protocol("its hash is neither SHA-1 nor SHA-256"));
                }
                _ => {}
            }
        }
        let [old, new, name] = command.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            return Err(Error::Protocol(MALFORMED));
        };
        let (old, new) = (id(old)?, id(new)?);
        if !name.starts_with("refs/")
            || name.len() > limits::REF_NAME_BYTES
            || gix_validate::reference::name(name.into()).is_err()
        {
            return Err(Error::Protocol("a ref's name is not a valid one under refs/"));
        }
        self.list.push(Command { name: name.to_owned(), old, new });
        Ok(())
    }

    fn check(&self) -> Result<(), Error> {
        let mut names = HashSet::new();
        if !self.list.iter().all(|command| names.insert(&command.name)) {
            return Err(Error::Protocol("it names a ref twice"));
        }
        let ids = self.list.iter().flat_map(|command| [&command.old, &command.new]);
        let mixed = ids.chain(&self.shallow).any(|id| id.kind() != self.hash())
            || (self.asks("object-format=sha1") && self.asks("object-format=sha256"));
        if mixed && !self.is_empty() {
            return Err(Error::Protocol("an id is not of the hash that it declares"));
        }
        Ok(())
    }

    fn add_option(&mut self, option: &str) -> Result<(), Error> {
        if self.options.len() == limits::OPTIONS {
            return Err(Error::Limit("it has over 100 push options"));
        }
        if option.is_empty() || option.contains(['\0', '\n']) {
            return Err(Error::Protocol("a push option is empty or is not one line"));
        }
        self.options.push(option.to_owned());
        Ok(())
    }
}

const MALFORMED: &str = "a command is not `OLD NEW REF`";

fn text(line: &[u8]) -> Result<&str, Error> {
    str::from_utf8(line).map_err(|_| Error::Protocol("a ref or a push option is not UTF-8"))
}
