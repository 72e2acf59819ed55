//! Keeps secrets in the workspace from the agent, and the agent's code from the host.
//!
//! What exists at launch is covered by a mount (`survey`). A mount needs something to stand on,
//! and the workspace must get no stray files, so what does not exist is watched for instead, and
//! moved out if it appears (`sweep`).

mod arrivals;
mod findings;
mod held;
mod hidden;
pub mod names;
mod originals;
mod scripts;
mod sockets;
mod survey;
mod sweep;
mod watch;
mod worktrees;

pub use hidden::inherit_hidden;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use self::hidden::Hidden;
use self::originals::Original;
use self::scripts::Scripts;
use self::sweep::When;
use self::watch::Watch;
use crate::git::copies::Copies;
use crate::paths::{Identity, is_under};
use crate::snapshot::Snapshot;
use crate::view::{Cover, With};

pub struct Guard {
    /// The outermost writable folders.
    roots: Vec<PathBuf>,
    /// Paths that the person made writable by name.
    lifted: Vec<PathBuf>,
    /// Sockets that the person opted in.
    sockets: Vec<PathBuf>,
    held: PathBuf,
    hidden: Hidden,
    copies: Copies,
    /// As they were at launch.
    scripts: Scripts,
    /// The folders that had anything in them at launch.
    occupied: HashSet<PathBuf>,
    /// For each path that was held, where it went and what it was.
    taken: BTreeMap<PathBuf, (PathBuf, Snapshot)>,
    /// For each path that was held, how often, and the note that says so.
    repeats: BTreeMap<PathBuf, (usize, String)>,
    /// Covers that init has yet to add.
    wanted: Vec<Cover>,
    watch: Watch,
    protected: BTreeMap<PathBuf, Original>,
    /// Each cover, and the host's file that it stands on.
    covers: BTreeMap<PathBuf, (With, Option<Identity>)>,
    /// Whether the agent has made a user namespace. Only from one can it rename or replace a
    /// covered file, so until then whoever does that is the person.
    nested: bool,
    changes: Vec<(OsString, String)>,
}

impl Guard {
    /// Handles what has changed on disk, and returns the covers that init must add.
    pub fn react(&mut self) -> Vec<Cover> {
        let events = self.watch.events();
        let mut arrived = events.arrived;
        if events.overflowed {
            arrived.extend(self.roots.iter().chain(self.covers.keys()).cloned());
        }
        events.removed.iter().for_each(|path| self.note_removal(path));
        let (mut folders, mut covers) = (BTreeSet::new(), Vec::new());
        for path in arrived.iter().chain(&events.written) {
            self.check_protected(path);
            folders.extend(folder_to_inspect(path));
        }
        for folder in folders {
            self.inspect_folder(folder);
        }
        for path in &arrived {
            let Ok(found) = path.symlink_metadata() else { continue };
            if found.is_dir() {
                self.sweep(path, When::Running);
            } else if found.file_type().is_socket()
                && !self.sockets.contains(path)
                && sockets::is_the_hosts(path)
            {
                covers.push(Cover { at: path.into(), with: With::Nothing });
            }
        }
        for path in &arrived {
            covers.extend(self.displaced_covers(path));
        }
        for path in arrived.iter().chain(&events.written) {
            covers.extend(self.cover_new_env_file(path));
        }
        covers.extend(self.cover_new_worktrees(&arrived, &events.removed));
        covers.append(&mut self.wanted);
        covers
    }

    /// A rename over a covered file, which is how most editors save, takes the cover with it.
    fn displaced_covers(&mut self, changed: &Path) -> Vec<Cover> {
        let mut displaced = Vec::new();
        let below = self.covers.range_mut(changed.to_owned()..);
        for (path, (with, under)) in below.take_while(|(path, _)| path.starts_with(changed)) {
            let now = Identity::of(path);
            if now.is_some() && now != *under {
                *under = now;
                self.hidden.replaced(path);
                displaced.push(Cover { at: path.into(), with: with.clone() });
            }
        }
        displaced
    }

    pub fn note_early_end(&mut self) {
        let root = self.roots.first().cloned().unwrap_or_default();
        self.note(&root, "could no longer be watched, so the session was ended".into());
    }

    /// The last sweep, once no process is left to race it.
    pub fn finish(&mut self) -> Vec<(OsString, String)> {
        for root in self.roots.clone() {
            self.check_protected(&root);
            self.sweep(&root, When::Ended);
            if self.watch.incomplete {
                let what = "was checked only at the end, because it has more folders than \
                            fs.inotify.max_user_watches allows";
                self.note(&root, what.into());
            }
        }
        self.hidden.store_harmless();
        for (path, what) in self.copies.carry_back() {
            self.note(&path, what);
        }
        self.copies.remove();
        std::mem::take(&mut self.changes)
    }

    fn root_of(&self, path: &Path) -> Option<PathBuf> {
        self.roots.iter().find(|root| path.starts_with(root)).cloned()
    }

    fn is_writable(&self, path: &Path) -> bool {
        is_under(path, &self.roots)
    }

    fn note(&mut self, path: &Path, what: String) {
        let change = (path.into(), what);
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }
}

impl AsFd for Guard {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.watch.as_fd()
    }
}

/// The folder whose findings a change to `path` may alter. For most changes there is none.
fn folder_to_inspect(path: &Path) -> Option<&Path> {
    let (folder, name) = path.parent().zip(path.file_name())?;
    if names::matters_to_git(name) || names::is_setting(folder, name, true) {
        Some(folder)
    } else {
        folder.parent().filter(|_| folder.ends_with("hooks"))
    }
}
