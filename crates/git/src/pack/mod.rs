//! A pack, read as it arrives and never held in memory.

mod content;
mod delta;
mod reader;
mod resolve;

use std::{io, ops::ControlFlow, sync::Arc};

pub(crate) use content::Contents;
use gix_hash::ObjectId;
use gix_object::Kind;
pub use reader::PackReader;

use crate::Commands;

/// The bytes that were pushed into a [`PackReader`], from the pack's first.
pub trait Stored: Send {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize>;
}

/// Is shown the whole content of each object once, in pieces and then its id.
pub trait Look {
    fn bytes(&mut self, piece: &[u8]) -> ControlFlow<()>;
    fn end(&mut self, id: &str);
}

/// Where each object of a complete pack is.
#[derive(Clone, Debug)]
pub struct Pack {
    pub(crate) hash: gix_hash::Kind,
    pub(crate) length: u64,
    /// In the pack's order. An object's number is its place here.
    pub(crate) entries: Arc<Vec<Entry>>,
    by_id: Arc<Vec<u32>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub id: ObjectId,
    pub kind: Kind,
    /// Of the object, not of its delta.
    pub size: u32,
    offset: u64,
    header_length: u8,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Whole,
    /// The kind and id are not known until it is resolved.
    DeltaOf(u32),
    /// Until its base is found, the entry's id is that of the base.
    DeltaOfId,
}

impl Pack {
    /// For a push that only deletes.
    pub fn empty(commands: &Commands) -> Self {
        Self { hash: commands.hash(), length: 0, entries: Arc::default(), by_id: Arc::default() }
    }

    pub(crate) fn find(&self, id: &ObjectId) -> Option<usize> {
        let place = self.by_id.binary_search_by(|&number| self.entries[number as usize].id.cmp(id));
        Some(self.by_id[place.ok()?] as usize)
    }

    pub(crate) fn sorted_ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.by_id.iter().map(|&number| &self.entries[number as usize].id)
    }
}
