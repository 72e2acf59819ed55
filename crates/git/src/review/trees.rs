//! The files in which two trees differ.

use std::cmp::Ordering;

use gix_hash::ObjectId;
use gix_object::Kind;

use super::{
    gaps::Gap,
    store::{Data, Store},
};
use crate::{
    limits,
    object::{self, Mode, Node},
};

/// Of the trees that are open at once, on the way down to a file.
const HELD_BYTES: usize = 3 * limits::STRUCTURE_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Before {
    Absent,
    /// Its folder could not be read.
    Unknown,
    Was(Node),
}

pub struct Change<'a> {
    pub path: &'a [u8],
    pub before: Before,
    pub after: Option<Node>,
}

/// Shows each change in Git's order, and says whether that was all. `before` is `None` if it is
/// unknown. A file or folder that is not `wanted` is not looked at.
pub fn compare(
    before: Option<ObjectId>,
    after: ObjectId,
    store: &mut Store,
    wanted: fn(&[u8]) -> bool,
    each: &mut dyn FnMut(Change, &mut Store),
) -> bool {
    let folder = |id| Node { mode: Mode::Folder, id };
    let mut walk = Walk { store, wanted, each, path: Vec::new(), held: 0, complete: true };
    let before = before.map_or(Before::Unknown, |id| Before::Was(folder(id)));
    let walked = walk.folders(before, Some(folder(after)), 0);
    walk.store.noting(walked).is_some() && walk.complete
}

struct Walk<'a, 'b> {
    store: &'a mut Store<'b>,
    wanted: fn(&[u8]) -> bool,
    each: &'a mut dyn FnMut(Change, &mut Store),
    path: Vec<u8>,
    held: usize,
    complete: bool,
}

impl Walk<'_, '_> {
    /// Fails only if the whole comparison has to stop.
    fn folders(&mut self, before: Before, after: Option<Node>, depth: usize) -> Result<(), Gap> {
        if after.is_some_and(|after| before == Before::Was(after)) {
            return Ok(());
        }
        let Some(new) = after.map_or(Some(Data::default()), |node| self.open(&node.id, depth))
        else {
            return Ok(());
        };
        let old = match before {
            Before::Absent => Some(Data::default()),
            Before::Unknown => None,
            Before::Was(node) => self.open(&node.id, depth),
        };
        let unmatched = if old.is_some() { Before::Absent } else { Before::Unknown };
        let old = old.unwrap_or_default();
        self.held += old.len() + new.len();
        let hash = self.store.pack.hash;
        let mut olds = object::entries(&old, hash).flatten().peekable();
        let mut news = object::entries(&new, hash).flatten().peekable();
        loop {
            let next = match (olds.peek(), news.peek()) {
                (Some(old), Some(new)) => order(old, new),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let (old, new) = (olds.next_if(|_| next.is_le()), news.next_if(|_| next.is_ge()));
            let Some((name, node)) = new.or(old) else { break };
            let before = old.map_or(unmatched, |(_, node)| Before::Was(node));
            // With nothing to compare with, what the pack brings is all that is known to be new.
            if old != new && (before != Before::Unknown || self.store.is_packed(&node.id)) {
                self.entry(name, node.mode, before, new.map(|(_, node)| node), depth)?;
            }
        }
        self.held -= old.len() + new.len();
        Ok(())
    }

    fn entry(
        &mut self,
        name: &[u8],
        mode: Mode,
        before: Before,
        after: Option<Node>,
        depth: usize,
    ) -> Result<(), Gap> {
        self.store.count_difference()?;
        let length = self.path.len();
        self.path.extend(name);
        if self.path.len() > limits::PATH_BYTES {
            self.give_up(Gap::Trees);
        } else if (self.wanted)(&self.path) {
            if mode == Mode::Folder {
                self.path.push(b'/');
                self.folders(before, after, depth + 1)?;
            } else {
                (self.each)(Change { path: &self.path, before, after }, self.store);
            }
        }
        self.path.truncate(length);
        Ok(())
    }

    fn open(&mut self, id: &ObjectId, depth: usize) -> Option<Data> {
        let hash = self.store.pack.hash;
        let tree = if depth > limits::FOLDER_DEPTH || self.held > HELD_BYTES {
            Err(Gap::Trees)
        } else {
            self.store.structure(id, Kind::Tree)
        };
        tree.and_then(|tree| if is_sound(&tree, hash) { Ok(tree) } else { Err(Gap::Malformed) })
            .map_err(|gap| self.give_up(gap))
            .ok()
    }

    fn give_up(&mut self, gap: Gap) {
        self.store.gaps.note(gap);
        self.complete = false;
    }
}

/// Programs disagree on a tree that is out of order, repeats a name or has a path for a name.
fn is_sound(tree: &[u8], hash: gix_hash::Kind) -> bool {
    let mut last = None;
    // A folder sorts as if it ended in a slash, so a file of its name may be some way back.
    let mut files: Vec<&[u8]> = Vec::new();
    object::entries(tree, hash).all(|entry| {
        let Some(entry @ (name, node)) = entry else { return false };
        while files.pop_if(|file| !name.starts_with(file)).is_some() {}
        let repeated = node.mode == Mode::Folder && files.last() == Some(&name);
        let ordered = last.replace(entry).is_none_or(|last| order(&last, &entry).is_lt());
        files.extend((node.mode != Mode::Folder).then_some(name));
        ordered && !repeated && !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/')
    })
}

fn order((a, a_node): &(&[u8], Node), (b, b_node): &(&[u8], Node)) -> Ordering {
    let common = a.len().min(b.len());
    let next = |name: &[u8], node: &Node| {
        name.get(common).copied().or((node.mode == Mode::Folder).then_some(b'/'))
    };
    a[..common].cmp(&b[..common]).then_with(|| next(a, a_node).cmp(&next(b, b_node)))
}
