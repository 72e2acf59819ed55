//! Objects by id, from the pack or else the agent's repository, within a stage's limits.

use std::{rc::Rc, time::Instant};

use gix_hash::ObjectId;
use gix_object::Kind;

use super::gaps::{Gap, Gaps};
use crate::{Found, Objects, Pack, Stored, limits, object::Hasher, pack::Contents};

const CACHE_BYTES: usize = 4 << 20;

pub type Data = Rc<Vec<u8>>;

pub struct Store<'a> {
    pub pack: &'a Pack,
    pub gaps: Gaps,
    contents: Contents<'a>,
    local: &'a mut dyn Objects,
    deadline: Instant,
    differences: usize,
}

impl<'a> Store<'a> {
    pub fn new(pack: &'a Pack, stored: &'a dyn Stored, local: &'a mut dyn Objects) -> Self {
        Self {
            pack,
            gaps: Gaps::default(),
            contents: Contents::new(stored, pack.length, CACHE_BYTES),
            local,
            deadline: Instant::now() + limits::STAGE_TIME,
            differences: 0,
        }
    }

    pub fn start_stage(&mut self) {
        (self.deadline, self.differences) = (Instant::now() + limits::STAGE_TIME, 0);
    }

    pub fn in_time(&self) -> Result<(), Gap> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Gap::Time) }
    }

    pub fn count_difference(&mut self) -> Result<(), Gap> {
        self.differences += 1;
        if self.differences > limits::DIFFERENCES { Err(Gap::Trees) } else { self.in_time() }
    }

    /// The value, with the gap noted if there is none.
    pub fn noting<T>(&mut self, result: Result<T, Gap>) -> Option<T> {
        result.map_err(|gap| self.gaps.note(gap)).ok()
    }

    pub fn is_packed(&self, id: &ObjectId) -> bool {
        self.pack.find(id).is_some()
    }

    /// A commit, tag or tree.
    pub fn structure(&mut self, id: &ObjectId, wanted: Kind) -> Result<Data, Gap> {
        match self.get(id, limits::STRUCTURE_BYTES) {
            Ok((kind, data)) if kind == wanted => Ok(data),
            Ok(_) | Err(Gap::Large) => Err(Gap::Malformed),
            Err(gap) => Err(gap),
        }
    }

    pub fn kind(&mut self, id: &ObjectId) -> Result<Kind, Gap> {
        match self.pack.find(id) {
            Some(number) => Ok(self.pack.entries[number].kind),
            None => Ok(self.get(id, limits::STRUCTURE_BYTES)?.0),
        }
    }

    pub fn get(&mut self, id: &ObjectId, limit: usize) -> Result<(Kind, Data), Gap> {
        self.in_time()?;
        if let Some(number) = self.pack.find(id) {
            let entry = &self.pack.entries[number];
            if entry.size as usize > limit {
                return Err(Gap::Large);
            }
            let data = self.contents.whole(&self.pack.entries, number);
            return Ok((entry.kind, data.map_err(|_| Gap::Unreadable)?));
        }
        // Git knows the empty tree without storing it.
        if *id == ObjectId::empty_tree(self.pack.hash) {
            return Ok((Kind::Tree, Data::default()));
        }
        match self.local.find(&id.to_string(), limit) {
            Found::Object(kind, data) if data.len() <= limit => {
                let mut hasher = Hasher::of_object(self.pack.hash, kind, data.len() as u64);
                hasher.update(&data);
                if hasher.id() == *id { Ok((kind, Rc::new(data))) } else { Err(Gap::Missing) }
            }
            Found::Object(..) | Found::TooLarge => Err(Gap::Large),
            Found::Missing => Err(Gap::Missing),
        }
    }

    /// The first bytes of an object of the pack that is longer than that, and its size.
    pub fn start_of(&mut self, id: &ObjectId, length: usize) -> Option<(Vec<u8>, usize)> {
        self.in_time().ok()?;
        let number = self.pack.find(id)?;
        let size = Some(self.pack.entries[number].size as usize).filter(|size| *size > length)?;
        let mut start = vec![0; length];
        self.contents.part(&self.pack.entries, number, 0, &mut start).ok()?;
        Some((start, size))
    }
}
