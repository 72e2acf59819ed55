//! Accounts for each object of the pack. Git sends an object only if the new refs reach it
//! through other objects that it sends, so this needs nothing from outside.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use gix_hash::ObjectId;
use gix_object::{Kind, bstr::ByteSlice};

use super::{gaps::Gap, store::Store};
use crate::{
    Commands, Pack, limits,
    object::{self, Mode, Text},
};

const ALL_PATHS_BYTES: usize = 16 << 20;

/// By the object's number.
#[derive(Debug)]
pub struct Paths {
    text: String,
    places: Vec<Range<u32>>,
}

impl Paths {
    pub fn get(&self, number: usize) -> Option<&str> {
        let Range { start, end } = *self.places.get(number)?;
        self.text.get(start as usize..end as usize).filter(|path| !path.is_empty())
    }

    fn set(&mut self, number: usize, folder: usize, name: &[u8]) {
        let folder = self.get(folder).map(|path| format!("{path}/")).unwrap_or_default();
        if folder.len() + name.len() > limits::PATH_BYTES {
            return;
        }
        let (start, path) = (self.text.len(), folder + &name.to_str_lossy());
        if start + path.len() <= ALL_PATHS_BYTES {
            self.text.push_str(&path);
            self.places[number] = start as u32..self.text.len() as u32;
        }
    }
}

/// How many objects are stray, and where the others are.
pub fn account_for(commands: &Commands, store: &mut Store) -> (usize, Paths) {
    let pack = store.pack;
    let mut paths = Paths { text: String::new(), places: vec![0..0; pack.entries.len()] };
    let mut search =
        Search { pack, reached: vec![false; pack.entries.len()], waiting: BinaryHeap::new() };
    for command in &commands.list {
        search.reach(&command.new, None);
    }
    let mut complete = true;
    while let Some(Reverse(number)) = search.waiting.pop() {
        let entry = &pack.entries[number];
        let data = store.structure(&entry.id, entry.kind);
        let Some(data) = store.noting(data) else {
            store.gaps.note(Gap::Stray);
            complete = false;
            continue;
        };
        if entry.kind == Kind::Tree {
            for (name, node) in object::entries(&data, pack.hash).flatten() {
                let kind = match node.mode {
                    Mode::Submodule => continue,
                    Mode::Folder => Kind::Tree,
                    _ => Kind::Blob,
                };
                if let Some(found) = search.reach(&node.id, Some(kind)) {
                    paths.set(found, number, name);
                }
            }
        } else if entry.kind == Kind::Tag {
            Text::new(&data).target(pack.hash).and_then(|target| search.reach(&target, None));
        } else if let Some((tree, parents)) = Text::new(&data).links(pack.hash) {
            search.reach(&tree, Some(Kind::Tree));
            for parent in parents {
                search.reach(&parent, Some(Kind::Commit));
            }
        }
    }
    paths.text.shrink_to_fit();
    (search.reached.iter().filter(|reached| complete && !**reached).count(), paths)
}

struct Search<'a> {
    pack: &'a Pack,
    reached: Vec<bool>,
    /// In the pack's order, which is also the order in which deltas find their bases cached.
    waiting: BinaryHeap<Reverse<usize>>,
}

impl Search<'_> {
    /// The object's number, the first time.
    fn reach(&mut self, id: &ObjectId, wanted: Option<Kind>) -> Option<usize> {
        let number = self.pack.find(id)?;
        let kind = self.pack.entries[number].kind;
        if wanted.is_some_and(|wanted| wanted != kind)
            || std::mem::replace(&mut self.reached[number], true)
        {
            return None;
        }
        self.waiting.extend((kind != Kind::Blob).then_some(Reverse(number)));
        Some(number)
    }
}
