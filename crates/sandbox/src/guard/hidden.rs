//! Finds the files to hide.
//!
//! A hidden file is remembered by its inode, so it stays hidden under any other name: a hard link,
//! or wherever it was moved in an earlier session.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::FileType;

use super::{arrivals, names, watch};
use crate::paths::{self, Entry, Identity, is_under, resolve};
use crate::view::View;

/// A hidden file, and the name under which it was first hidden.
type Record = (Identity, OsString, Reason);

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
enum Reason {
    EnvFile,
    Asked,
}

const LEDGER: &str = "hidden";
const OPEN: &str = "open";

/// Makes a sandbox with the state `to` hide the files that one with the state `from` remembers.
pub fn inherit_hidden(from: &Path, to: &Path) -> io::Result<()> {
    let draft = to.join(LEDGER).with_extension(std::process::id().to_string());
    match fs::copy(from.join(LEDGER), &draft) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        copied => copied.and_then(|_| fs::rename(draft, to.join(LEDGER))),
    }
}

pub struct Hidden {
    roots: Vec<PathBuf>,
    show: Vec<PathBuf>,
    ledger: PathBuf,
    stored: Vec<u8>,
    known: HashMap<u64, Record>,
    found: BTreeSet<PathBuf>,
    /// Digests of the `.env` files that the last session left open, and that this one leaves.
    was_open: Vec<u64>,
    stays_open: Vec<u64>,
}

impl Hidden {
    pub fn recall(view: &View, roots: &[PathBuf]) -> Self {
        let ledger = view.state.join(LEDGER);
        let stored = fs::read(&ledger).unwrap_or_default();
        let asked = [view.hide.as_slice(), &view.private].concat();
        let mut records: Vec<Record> = postcard::from_bytes(&stored).unwrap_or_default();
        records.retain(|(_, origin, reason)| match reason {
            Reason::EnvFile => !view.show.iter().any(|shown| shown == origin),
            Reason::Asked => asked.iter().any(|hidden| hidden == origin),
        });
        let open = fs::read(ledger.with_file_name(OPEN)).unwrap_or_default();
        let mut hidden = Self {
            roots: roots.to_vec(),
            show: view.show.clone(),
            ledger,
            stored,
            known: records.into_iter().map(|record| (record.0.inode, record)).collect(),
            found: BTreeSet::new(),
            was_open: postcard::from_bytes(&open).unwrap_or_default(),
            stays_open: Vec::new(),
        };
        for path in asked.into_iter().filter(|path| !view.places_of(path).is_empty()) {
            hidden.add(path, Reason::Asked);
        }
        hidden
    }

    pub fn visit(&mut self, folder: &Path, entry: &Entry) {
        let path = || folder.join(&entry.name);
        if self.known.get(&entry.inode).is_some_and(|it| Identity::of(&path()) == Some(it.0)) {
            if !self.show.contains(&path()) {
                self.found.insert(path());
            }
        } else if entry.kind != FileType::Directory && names::is_env_file(folder, &entry.name) {
            let file = resolve(&path()).path;
            if file.is_file()
                && is_under(&file, &self.roots)
                && !self.is_exempt(&file)
                && !self.was_left_open(&file)
                && !file.file_name().is_some_and(names::is_example)
                && !arrivals::repeats_example(&file)
            {
                self.add(file, Reason::EnvFile);
            }
        }
    }

    fn add(&mut self, path: PathBuf, reason: Reason) {
        if let Some(identity) = Identity::of(&path) {
            self.known.insert(identity.inode, (identity, path.clone().into(), reason));
            self.found.insert(path);
        }
    }

    /// Remembers a file that the host has put in the place of a hidden one.
    pub fn replaced(&mut self, path: &Path) {
        let earlier = self.known.values().find(|(_, origin, _)| origin == path);
        if self.found.contains(path) {
            self.add(path.to_owned(), earlier.map_or(Reason::EnvFile, |record| record.2));
            let _ = self.store();
        }
    }

    /// Whether the person asked to show this `.env`, or a package has brought it.
    pub fn is_exempt(&self, path: &Path) -> bool {
        let relative = self.roots.iter().find_map(|root| path.strip_prefix(root).ok());
        self.show.iter().any(|shown| shown == path) || relative.is_some_and(names::is_in_package)
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.ancestors().any(|at| self.found.contains(at))
    }

    /// Whether this file is hidden already, perhaps under another name.
    pub fn knows(&self, path: &Path) -> bool {
        Identity::of(path)
            .is_some_and(|now| self.known.get(&now.inode).is_some_and(|it| it.0 == now))
    }

    pub fn leave_open(&mut self, path: &Path, text: &str) {
        self.stays_open.push(digest(path, text.as_bytes()));
    }

    fn was_left_open(&self, path: &Path) -> bool {
        paths::read_small(path).is_ok_and(|bytes| self.was_open.contains(&digest(path, &bytes)))
    }

    /// If this fails, the files are hidden from the next launch on.
    pub fn store_harmless(&self) {
        if self.stays_open != self.was_open
            && let Ok(bytes) = postcard::to_stdvec(&self.stays_open)
        {
            let _ = fs::write(self.ledger.with_file_name(OPEN), bytes);
        }
    }

    pub fn arrived(&mut self, path: &Path) {
        self.add(path.to_owned(), Reason::EnvFile);
        let _ = self.store();
    }

    /// Ends the search, and returns all that is to be hidden.
    pub fn settle(&mut self) -> io::Result<Vec<PathBuf>> {
        let linked =
            |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.nlink() > 1);
        if self.found.iter().any(linked) {
            // The walk may have passed a file's other name before it knew the file.
            for root in self.roots.clone() {
                watch::walk(&root, None, |folder, entries| {
                    entries.iter().for_each(|entry| self.visit(folder, entry));
                });
            }
        }
        let present: Vec<_> = self.found.iter().filter_map(|path| Identity::of(path)).collect();
        // A file under a folder that this launch does not show is not forgotten.
        let roots = &self.roots;
        self.known
            .retain(|_, (it, origin, _)| present.contains(it) || !is_under(origin.as_ref(), roots));
        self.store()?;
        Ok(self.found.iter().cloned().collect())
    }

    fn store(&mut self) -> io::Result<()> {
        let mut records: Vec<_> = self.known.values().collect();
        records.sort_by_key(|record| record.0.inode);
        let bytes = postcard::to_stdvec(&records).map_err(io::Error::other)?;
        if bytes != self.stored {
            let draft = self.ledger.with_extension(std::process::id().to_string());
            fs::write(&draft, &bytes)?;
            fs::rename(draft, &self.ledger)?;
            self.stored = bytes;
        }
        Ok(())
    }
}

fn digest(path: &Path, content: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (path, content).hash(&mut hasher);
    hasher.finish()
}
