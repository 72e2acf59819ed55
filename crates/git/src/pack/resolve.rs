//! Gives each delta its id, right after its base, while that is still cached.

use std::sync::Arc;

use gix_hash::ObjectId;

use super::{Contents, Entry, Form, Look, Pack, Stored, reader::show};
use crate::{Error, limits, object::Hasher};

/// A larger object is made in parts of this size.
const PART_BYTES: u32 = 8 << 20;
const CACHE_BYTES: usize = 9 << 20;

const TWICE: Error = Error::Damaged("it holds an object twice");

pub fn resolve(
    hash: gix_hash::Kind,
    length: u64,
    mut entries: Vec<Entry>,
    stored: &dyn Stored,
    look: &mut dyn Look,
) -> Result<Pack, Error> {
    let deltas = Deltas::new(&entries);
    let mut unresolved = deltas.by_number.len() + deltas.by_id.len();
    let mut contents = Contents::new(stored, length, CACHE_BYTES);
    let mut stack = Vec::new();
    for root in 0..entries.len() {
        if entries[root].form != Form::Whole {
            continue;
        }
        deltas.push_those_of(root, 0, &mut entries, &mut stack)?;
        if !stack.is_empty() && entries[root].size <= PART_BYTES {
            contents.whole(&entries, root)?;
        }
        while let Some((number, depth)) = stack.pop() {
            let Entry { kind, size, .. } = entries[number];
            let mut hasher = Hasher::of_object(hash, kind, size.into());
            if size <= PART_BYTES {
                show(&contents.whole(&entries, number)?, &mut hasher, look)?;
            } else {
                let mut buffer = vec![0; PART_BYTES as usize];
                for from in (0..size).step_by(buffer.len()) {
                    let part = &mut buffer[..PART_BYTES.min(size - from) as usize];
                    contents.part(&entries, number, from, part)?;
                    show(part, &mut hasher, look)?;
                }
            }
            entries[number].id = hasher.id();
            look.end(&entries[number].id.to_string());
            unresolved -= 1;
            deltas.push_those_of(number, depth, &mut entries, &mut stack)?;
        }
    }
    if unresolved > 0 {
        return Err(Error::Thin);
    }
    let id = |number: u32| &entries[number as usize].id;
    let mut by_id: Vec<u32> = (0..entries.len() as u32).collect();
    by_id.sort_unstable_by_key(|&number| id(number));
    // Of two objects whose ids collide, the server might keep the one that was not shown.
    if by_id.windows(2).any(|pair| id(pair[0]) == id(pair[1])) {
        return Err(TWICE);
    }
    Ok(Pack { hash, length, entries: Arc::new(entries), by_id: Arc::new(by_id) })
}

/// Each delta's base and number, sorted.
struct Deltas {
    by_number: Vec<(u32, u32)>,
    by_id: Vec<(ObjectId, u32)>,
}

impl Deltas {
    fn new(entries: &[Entry]) -> Self {
        let (mut by_number, mut by_id) = (Vec::new(), Vec::new());
        for (entry, number) in entries.iter().zip(0..) {
            match entry.form {
                Form::Whole => {}
                Form::DeltaOf(base) => by_number.push((base, number)),
                Form::DeltaOfId => by_id.push((entry.id, number)),
            }
        }
        by_number.sort_unstable();
        by_id.sort_unstable();
        Self { by_number, by_id }
    }

    fn push_those_of(
        &self,
        base: usize,
        depth: usize,
        entries: &mut [Entry],
        stack: &mut Vec<(usize, usize)>,
    ) -> Result<(), Error> {
        let Entry { id, kind, .. } = entries[base];
        let form = Form::DeltaOf(base as u32);
        for number in under(&self.by_id, &id) {
            if std::mem::replace(&mut entries[number].form, form) != Form::DeltaOfId {
                return Err(TWICE);
            }
        }
        for number in under(&self.by_number, &(base as u32)).chain(under(&self.by_id, &id)).rev() {
            if depth == limits::DELTA_DEPTH {
                return Err(Error::Limit("a chain of deltas is over 4,095 long"));
            }
            entries[number].kind = kind;
            stack.push((number, depth + 1));
        }
        Ok(())
    }
}

fn under<'a, K: Ord>(
    sorted: &'a [(K, u32)],
    key: &K,
) -> impl DoubleEndedIterator<Item = usize> + use<'a, K> {
    let rest = &sorted[sorted.partition_point(|(its, _)| its < key)..];
    rest[..rest.partition_point(|(its, _)| its == key)].iter().map(|(_, number)| *number as usize)
}
