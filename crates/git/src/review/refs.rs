//! What happens to each ref.

use std::collections::{BTreeSet, HashMap};

use esclusa_protocol::{RefChange, RefUpdate, Workflows};
use gix_hash::ObjectId;
use gix_object::Kind;

use super::{
    gaps::Gap,
    history::{History, Ids, Known, peel},
    store::Store,
    workflows,
};
use crate::{Advertisement, Commands, wire::Command};

#[derive(Default)]
pub struct Judged {
    pub updates: Vec<RefUpdate>,
    pub commits: Ids,
    /// Tags, and the trees and blobs that a ref names with no commit between.
    pub others: BTreeSet<ObjectId>,
}

type Tip = Option<(ObjectId, Kind)>;

pub fn judge(
    commands: &Commands,
    advertisement: &Advertisement,
    history: &mut History,
    store: &mut Store,
) -> Judged {
    let mut judged = Judged::default();
    // Other refs, such as those of pull requests, hold commits that strangers made.
    let trusted = (advertisement.refs.iter())
        .filter(|(name, _)| name.starts_with(b"refs/heads/") || name.starts_with(b"refs/tags/"));
    let mut known =
        Known::new(trusted.clone().map(|(_, id)| *id).collect(), &advertisement.shallow);

    // One walk serves all new refs, of which `git push --tags` can bring thousands.
    let tips: Vec<Tip> =
        (commands.list.iter())
            .map(|it| {
                if it.new.is_null() || it.new == it.old { None } else { judged.tip(it.new, store) }
            })
            .collect();
    let created = commands.list.iter().zip(&tips).filter(|(command, _)| command.old.is_null());
    let created: Vec<_> = created.filter_map(|(_, tip)| commit(*tip)).collect();
    judged.commits = history.beyond(&created, &mut known, store);
    let nothing = (ObjectId::empty_tree(store.pack.hash), Kind::Tree);
    let (mut bases, mut is_behind) = (HashMap::new(), None);

    for (Command { name, old, new }, tip) in commands.list.iter().zip(tips) {
        let (mut change, mut workflows) = if new.is_null() {
            (RefChange::Delete, Workflows::Same)
        } else if old == new {
            (RefChange::FastForward, Workflows::Same)
        } else if old.is_null() {
            let base =
                commit(tip).map_or(Some(nothing), |id| base(id, &known, history, &mut bases));
            match compare(base, tip, history, store) {
                // Files that look new may be old ones, behind a tip that has not been fetched.
                Workflows::Changed(_)
                    if base == Some(nothing)
                        && *is_behind.get_or_insert_with(|| {
                            trusted.clone().any(|(_, id)| peel(*id, store, |_| {}).is_err())
                        }) =>
                {
                    store.gaps.note(Gap::Missing);
                    (RefChange::Create, Workflows::Unproved)
                }
                workflows => (RefChange::Create, workflows),
            }
        } else {
            let mut known = Known::new(vec![*old], &advertisement.shallow);
            let fresh = history.beyond(commit(tip).as_slice(), &mut known, store);
            let forward =
                !name.starts_with("refs/tags/") && leads_to(*new, old, &fresh, commands, history);
            judged.commits.extend(fresh);
            let before = peel(*old, store, |_| {});
            let workflows = compare(store.noting(before), tip, history, store);
            (if forward { RefChange::FastForward } else { RefChange::Unproved }, workflows)
        };
        // A careful server refuses such a command, but nothing here should rest on that.
        let advertised = advertisement.refs.get(name.as_bytes());
        if change != RefChange::Delete && advertised != Some(old).filter(|old| !old.is_null()) {
            store.gaps.note(Gap::Stale);
            (change, workflows) = (RefChange::Unproved, Workflows::Unproved);
        }
        let (name, old, new) = (name.clone(), old.to_string(), new.to_string());
        judged.updates.push(RefUpdate { name, old, new, change, workflows });
    }
    judged
}

impl Judged {
    fn tip(&mut self, id: ObjectId, store: &mut Store) -> Tip {
        let peeled = peel(id, store, |tag| self.others.extend([tag]));
        let tip = store.noting(peeled);
        self.others.extend(tip.filter(|(_, kind)| *kind != Kind::Commit).map(|(id, _)| id));
        tip
    }
}

fn commit(tip: Tip) -> Option<ObjectId> {
    tip.filter(|(_, kind)| *kind == Kind::Commit).map(|(id, _)| id)
}

/// Where the first parents meet what the server is proved to have, or else the empty tree.
fn base(
    mut id: ObjectId,
    known: &Known,
    history: &History,
    bases: &mut HashMap<ObjectId, Tip>,
) -> Tip {
    let mut passed = Vec::new();
    let base = loop {
        if known.has(&id) {
            break Some((id, Kind::Commit));
        }
        if let Some(base) = bases.get(&id) {
            break *base;
        }
        passed.push(id);
        match history.read(&id).map(|commit| commit.parents.first()) {
            Some(Some(parent)) => id = *parent,
            Some(None) => break Some((ObjectId::empty_tree(id.kind()), Kind::Tree)),
            None => break None,
        }
    };
    bases.extend(passed.into_iter().map(|id| (id, base)));
    base
}

/// A server may cut the history at a commit that the client calls shallow, so none is passed.
fn leads_to(
    new: ObjectId,
    old: &ObjectId,
    fresh: &Ids,
    commands: &Commands,
    history: &History,
) -> bool {
    let (mut seen, mut waiting) = (Ids::new(), vec![new]);
    while let Some(id) = waiting.pop() {
        if id == *old {
            return true;
        }
        if fresh.contains(&id) && !commands.shallow.contains(&id) && seen.insert(id) {
            waiting.extend(history.parents(&id));
        }
    }
    false
}

fn compare(before: Tip, after: Tip, history: &mut History, store: &mut Store) -> Workflows {
    let mut tree = |tip: Tip| match tip? {
        (id, Kind::Commit) => {
            let commit = history.commit(&id, store);
            store.noting(commit).map(|commit| commit.tree)
        }
        (id, Kind::Tree) => Some(id),
        _ => Some(ObjectId::empty_tree(store.pack.hash)),
    };
    match (tree(before), tree(after)) {
        (Some(before), Some(after)) => workflows::compare(before, after, store),
        _ => Workflows::Unproved,
    }
}
