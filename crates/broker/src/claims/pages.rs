//! Where a project's claims are stored: in a ledger beside the vault, or in a user's rows.

use std::collections::HashMap;

use esclusa_protocol::{
    control::{Failure, Reply},
    memory::Claim,
};
use esclusa_store::{Expected, NEVER, Shelf, Version};
use esclusa_vault::{Ledger, Ledgers};

use crate::Broker;

const MOST_IN_A_LEDGER: usize = 200_000;
const MOST_IN_ROWS: usize = 10_000;
const MOST_PROJECTS: usize = 64;
/// A row for each project, which holds its name and is written anew after each change.
const BOOK: &str = "book";

pub trait Pages: Send {
    /// The oldest first.
    fn read(&mut self) -> Result<Vec<Claim>, String>;
    fn add(&mut self, claim: &Claim) -> Result<(), String>;
    fn replace(&mut self, before: &[Claim], after: &[Claim]) -> Result<(), String>;
    /// Whether nobody else has changed them since they were read.
    fn is_current(&self) -> Result<bool, String>;
    fn most_claims(&self) -> usize;
}

pub enum Library {
    Folder(Ledgers),
    Rows(Shelf),
}

struct File {
    ledgers: Ledgers,
    project: String,
    ledger: Option<Ledger>,
}

struct Rows {
    shelf: Shelf,
    project: String,
    alias: String,
    seen: Option<Version>,
}

impl Broker {
    pub(super) fn library(&self) -> Reply<Library> {
        match &self.member {
            Some(member) => member.shelf().map(Library::Rows),
            None => self
                .with_vault(|it| it.ledgers("memory").map(Library::Folder).ok_or(Failure::Locked)),
        }
    }
}

impl Library {
    pub fn pages(self, project: &str) -> Box<dyn Pages> {
        let project = project.to_owned();
        match self {
            Self::Folder(ledgers) => Box::new(File { ledgers, project, ledger: None }),
            Self::Rows(shelf) => {
                Box::new(Rows { alias: shelf.alias(&project), shelf, project, seen: None })
            }
        }
    }

    pub fn projects(&self) -> Result<Vec<String>, String> {
        Ok(match self {
            Self::Folder(ledgers) => {
                ledgers.names().into_iter().flat_map(String::from_utf8).collect()
            }
            Self::Rows(shelf) => {
                shelf.list(BOOK).map_err(text)?.into_iter().map(|row| row.value).collect()
            }
        })
    }
}

impl File {
    fn ledger(&mut self) -> Result<&mut Ledger, String> {
        self.ledger.as_mut().ok_or_else(|| "the claims have not been read".into())
    }
}

impl Pages for File {
    fn read(&mut self) -> Result<Vec<Claim>, String> {
        let (ledger, entries) = self.ledgers.open(self.project.as_bytes()).map_err(text)?;
        self.ledger = Some(ledger);
        let newer = |_| "a claim is from a newer esclusa; upgrade".to_owned();
        entries.iter().map(|entry| serde_json::from_slice(entry).map_err(newer)).collect()
    }

    fn add(&mut self, claim: &Claim) -> Result<(), String> {
        self.ledger()?.append(&json(claim)).map_err(text)
    }

    fn replace(&mut self, _: &[Claim], after: &[Claim]) -> Result<(), String> {
        self.ledger()?.rewrite(after.iter().map(json)).map_err(text)
    }

    fn is_current(&self) -> Result<bool, String> {
        Ok(true)
    }

    fn most_claims(&self) -> usize {
        MOST_IN_A_LEDGER
    }
}

impl Rows {
    fn kind(&self) -> String {
        format!("claim-{}", self.alias)
    }

    fn version(&self) -> Result<Option<Version>, String> {
        Ok(self.shelf.get::<String>(BOOK, &self.alias).map_err(text)?.map(|row| row.version))
    }

    fn put(&self, claim: &Claim, expected: Expected) -> Result<(), String> {
        self.shelf
            .put((&self.kind(), &claim.id), claim, claim.expires_at, expected)
            .map(drop)
            .map_err(text)
    }

    /// Tells the other replicas. If one of them got in between, this one reads again too.
    fn mark_changed(&mut self) -> Result<(), String> {
        let mark = |expected| {
            self.shelf.put((BOOK, &self.alias), &self.project, NEVER, expected).map_err(text)
        };
        let marked = mark(self.seen.into())?;
        if marked.is_none() {
            mark(Expected::Anything)?;
        }
        self.seen = marked;
        Ok(())
    }
}

impl Pages for Rows {
    fn read(&mut self) -> Result<Vec<Claim>, String> {
        self.seen = self.version()?;
        if self.seen.is_none() {
            if self.shelf.names(BOOK).map_err(text)?.len() >= MOST_PROJECTS {
                return Err(format!(
                    "this user has memory in {MOST_PROJECTS} projects; use one of those"
                ));
            }
            self.mark_changed()?;
        }
        let rows = self.shelf.list::<Claim>(&self.kind()).map_err(text)?;
        let mut claims = Vec::from_iter(rows.into_iter().map(|row| row.value));
        claims.sort_by_key(|claim| claim.collected_at);
        Ok(claims)
    }

    fn add(&mut self, claim: &Claim) -> Result<(), String> {
        self.put(claim, Expected::Nothing).and_then(|()| self.mark_changed())
    }

    /// Only the differences, since another replica may be adding a claim.
    fn replace(&mut self, before: &[Claim], after: &[Claim]) -> Result<(), String> {
        let kept: HashMap<_, _> = after.iter().map(|claim| (&claim.id, claim)).collect();
        let changed = before.iter().try_for_each(|old| match kept.get(&old.id) {
            Some(new) if json(new) == json(old) => Ok(()),
            Some(new) => self.put(new, Expected::Anything),
            None => self.shelf.remove(&self.kind(), &old.id).map(drop).map_err(text),
        });
        self.mark_changed().and(changed)
    }

    fn is_current(&self) -> Result<bool, String> {
        Ok(self.seen.is_some() && self.version()? == self.seen)
    }

    fn most_claims(&self) -> usize {
        MOST_IN_ROWS
    }
}

fn json(claim: &Claim) -> Vec<u8> {
    serde_json::to_vec(claim).unwrap_or_default()
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
