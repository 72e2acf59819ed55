//! Which commits are new. Only parent links leave a commit out: dates, which anyone can choose,
//! decide no more than how far to look.

use std::{
    collections::{BinaryHeap, HashMap, HashSet},
    rc::Rc,
};

use gix_hash::ObjectId;
use gix_object::Kind;

use super::{gaps::Gap, store::Store};
use crate::{
    limits,
    object::{Text, person},
};

const TAG_DEPTH: usize = 32;
/// How many known commits to follow past the oldest new one, in case a clock was wrong.
const SLACK: usize = 32;

pub type Ids = HashSet<ObjectId>;

pub struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    time: i64,
}

#[derive(Default)]
pub struct History {
    commits: HashMap<ObjectId, Result<Rc<Commit>, Gap>>,
    size: usize,
}

/// What the server has, as far as that has been followed.
pub struct Known<'a> {
    ids: Ids,
    /// Read only once a walk leaves the pack, which most never do.
    unread: Vec<ObjectId>,
    edge: BinaryHeap<(i64, ObjectId)>,
    shallow: &'a Ids,
}

impl<'a> Known<'a> {
    pub fn new(tips: Vec<ObjectId>, shallow: &'a Ids) -> Self {
        Self { ids: tips.iter().copied().collect(), unread: tips, edge: BinaryHeap::new(), shallow }
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.ids.contains(id)
    }
}

impl History {
    pub fn commit(&mut self, id: &ObjectId, store: &mut Store) -> Result<Rc<Commit>, Gap> {
        if let Some(read) = self.commits.get(id) {
            return read.clone();
        }
        if self.size > limits::HISTORY {
            return Err(Gap::History);
        }
        let read = store.structure(id, Kind::Commit).and_then(|data| {
            let text = Text::new(&data);
            let (tree, mut parents) = text.links(store.pack.hash).ok_or(Gap::Malformed)?;
            parents.shrink_to_fit();
            let time = text.header("committer").and_then(|line| person(line).1);
            Ok(Rc::new(Commit { tree, parents, time: time.map_or(0, |time| time.seconds) }))
        });
        self.size += 1 + read.as_ref().map_or(0, |commit| commit.parents.len());
        self.commits.insert(*id, read.clone());
        read
    }

    /// The commits that `tips` reach and that are not proved to be known.
    pub fn beyond(&mut self, tips: &[ObjectId], known: &mut Known, store: &mut Store) -> Ids {
        let mut waiting: BinaryHeap<_> = tips.iter().map(|id| (i64::MAX, *id)).collect();
        let mut seen: Ids = tips.iter().copied().collect();
        while let Some((_, id)) = waiting.pop() {
            if known.ids.contains(&id) || store.in_time().is_err() {
                continue;
            }
            let commit = self.commit(&id, store);
            if !store.is_packed(&id) {
                self.follow(known, commit.as_ref().map_or(i64::MAX, |it| it.time), &id, store);
            }
            let Some(commit) = commit.ok().filter(|_| !known.ids.contains(&id)) else { continue };
            let parents = commit.parents.iter().filter(|parent| seen.insert(**parent));
            waiting.extend(parents.map(|parent| (commit.time, *parent)));
        }
        // A commit may have been passed before it turned out to be known.
        let (mut fresh, mut waiting) = (Ids::new(), tips.to_vec());
        while let Some(id) = waiting.pop() {
            if known.ids.contains(&id) || fresh.contains(&id) {
                continue;
            }
            let commit = store.in_time().and_then(|()| self.commit(&id, store));
            if let Some(commit) = store.noting(commit) {
                fresh.insert(id);
                waiting.extend(&commit.parents);
            }
        }
        fresh
    }

    /// Extends what is known back to `time`, or until it includes `wanted`.
    fn follow(&mut self, known: &mut Known, time: i64, wanted: &ObjectId, store: &mut Store) {
        for tip in std::mem::take(&mut known.unread) {
            if let Ok((id, Kind::Commit)) = peel(tip, store, |_| {}) {
                known.ids.insert(id);
                known.edge.extend(self.commit(&id, store).map(|commit| (commit.time, id)));
            }
        }
        let mut slack = SLACK;
        while slack > 0
            && !known.ids.contains(wanted)
            && store.in_time().is_ok()
            && let Some((its_time, id)) = known.edge.pop()
        {
            slack -= usize::from(its_time < time);
            let Ok(commit) = self.commit(&id, store) else { continue };
            for parent in commit.parents.iter().filter(|_| !known.shallow.contains(&id)) {
                if known.ids.insert(*parent) {
                    known.edge.extend(self.commit(parent, store).map(|it| (it.time, *parent)));
                }
            }
        }
    }

    /// Of a commit that has been read.
    pub fn parents(&self, id: &ObjectId) -> &[ObjectId] {
        self.read(id).map_or(&[], |commit| &commit.parents)
    }

    /// By date, but never a parent before its child.
    pub fn newest_first(&self, commits: &Ids) -> Vec<ObjectId> {
        let mut children: HashMap<ObjectId, usize> = HashMap::new();
        for parent in commits.iter().flat_map(|id| self.parents(id)) {
            *children.entry(*parent).or_default() += 1;
        }
        let dated = |id: &ObjectId| (self.read(id).map(|commit| commit.time), *id);
        let mut ready: BinaryHeap<_> =
            commits.iter().filter(|id| !children.contains_key(*id)).map(dated).collect();
        let mut order = Vec::new();
        while let Some((_, id)) = ready.pop() {
            order.push(id);
            for parent in self.parents(&id).iter().filter(|id| commits.contains(*id)) {
                if *children.entry(*parent).and_modify(|left| *left -= 1).or_default() == 0 {
                    ready.push(dated(parent));
                }
            }
        }
        order
    }

    pub fn read(&self, id: &ObjectId) -> Option<&Commit> {
        self.commits.get(id)?.as_deref().ok()
    }
}

/// What an id stands for once its tags, each of which is shown to `tag`, are followed.
pub fn peel(
    mut id: ObjectId,
    store: &mut Store,
    mut tag: impl FnMut(ObjectId),
) -> Result<(ObjectId, Kind), Gap> {
    for _ in 0..TAG_DEPTH {
        let kind = store.kind(&id)?;
        if kind != Kind::Tag {
            return Ok((id, kind));
        }
        tag(id);
        let data = store.structure(&id, Kind::Tag)?;
        id = Text::new(&data).target(store.pack.hash).ok_or(Gap::Malformed)?;
    }
    Err(Gap::Malformed)
}
