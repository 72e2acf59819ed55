//! Turns commands and a pack into what a person is shown.

mod contents;
mod gaps;
mod history;
mod hunks;
mod log;
mod patch;
mod refs;
mod store;
mod trees;
mod workflows;

use esclusa_protocol::{Digest, Push};

use self::{contents::Paths, history::History, log::Log, store::Store};
use crate::{Advertisement, Commands, Objects, Pack, Stored, limits, object};

#[derive(Debug)]
pub struct Review {
    pub push: Push,
    pack: Pack,
    paths: Paths,
}

impl Review {
    /// One path at which the push has this file of the pack.
    pub fn path_of(&self, id: &str) -> Option<&str> {
        self.paths.get(self.pack.find(&object::id(id.as_bytes())?)?)
    }
}

/// Never fails: what cannot be read becomes a gap, and what cannot be proved is `Unproved`.
pub fn review(
    commands: &Commands,
    advertisement: &Advertisement,
    pack: &Pack,
    stored: &dyn Stored,
    objects: &mut dyn Objects,
) -> Review {
    let mut store = Store::new(pack, stored, objects);
    let mut history = History::default();
    let judged = refs::judge(commands, advertisement, &mut history, &mut store);

    store.start_stage();
    let (stray, paths) = contents::account_for(commands, &mut store);

    store.start_stage();
    let mut log = Log::default();
    judged.others.iter().for_each(|id| log.add_other(*id, &mut store));
    for id in history.newest_first(&judged.commits).into_iter().take(limits::COMMITS) {
        log.add_commit(id, &mut store);
    }
    let more_commits = judged.commits.len() - log.commits.len();
    if more_commits > 0 {
        store.gaps.note(gaps::Gap::Commits);
    }
    let push = Push {
        updates: judged.updates,
        options: commands.options.clone(),
        commits: log.commits,
        more_commits,
        files: log.files.into_values().collect(),
        more_files: log.more_files.len(),
        diff: log.diff.finish(&mut store.gaps).into(),
        gaps: store.gaps.sentences(),
        stray,
        length: pack.length,
        digest: digest(commands, pack),
    };
    Review { push, pack: pack.clone(), paths }
}

fn digest(commands: &Commands, pack: &Pack) -> Digest {
    let mut hasher = blake3::Hasher::new_derive_key("esclusa git push 1");
    // No line holds a NUL, and the ids that follow them are all of one length.
    let mut updates: Vec<_> = commands.list.iter().collect();
    updates.sort_by_key(|command| &command.name);
    let updates = updates.iter().map(|it| format!("update {} {} {}\0", it.old, it.new, it.name));
    let shallow = commands.shallow.iter().map(|id| format!("shallow {id}\0"));
    let options = commands.options.iter().map(|option| format!("option {option}\0"));
    for line in updates.chain(shallow).chain(options).chain(["pack\0".to_owned()]) {
        hasher.update(line.as_bytes());
    }
    for id in pack.sorted_ids() {
        hasher.update(id.as_bytes());
    }
    Digest(hasher.finalize().into())
}
