//! A disk that knows what was never synced. The real files play the part of the page cache.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use crate::writing::disk::{Disk, Real};

const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// That step and all later ones fail.
    PowerCut,
    /// That step fails alone. If it is a sync, no later one writes what it should have.
    Error,
}

#[derive(Default)]
pub struct Simulated(pub Mutex<State>);

#[derive(Default)]
pub struct State {
    pub steps: usize,
    pub fault: Option<(usize, Fault)>,
    /// Each is held open, so that its inode's number is not used again.
    files: HashMap<u64, (File, Content)>,
    names: BTreeMap<PathBuf, u64>,
    unsynced_names: Vec<(PathBuf, Option<u64>)>,
}

#[derive(Default)]
struct Content {
    synced: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    Sector(usize, Vec<u8>),
    Length(usize),
}

impl Change {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Length(length) => bytes.resize(*length, 0),
            Self::Sector(at, new) => {
                bytes.resize(bytes.len().max(at + new.len()), 0);
                bytes[*at..at + new.len()].copy_from_slice(new);
            }
        }
    }
}

impl State {
    fn content(&mut self, file: &File) -> &mut Content {
        let entry = self.files.entry(file.metadata().unwrap().ino());
        &mut entry.or_insert_with(|| (file.try_clone().unwrap(), Content::default())).1
    }
}

impl Simulated {
    fn step(&self) -> (MutexGuard<'_, State>, io::Result<()>) {
        let mut state = self.0.lock();
        state.steps += 1;
        let fails = state.fault.is_some_and(|(step, fault)| {
            state.steps == step || (state.steps > step && fault == Fault::PowerCut)
        });
        (state, if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) })
    }

    fn allowed(&self) -> io::Result<MutexGuard<'_, State>> {
        let (state, verdict) = self.step();
        verdict.map(|()| state)
    }

    /// Writes into `to` what might be found in `from` after a power cut: all that was synced, and
    /// of the rest each sector, length and name with a chance of `kept` in four, in any order.
    pub fn remains(&self, from: &Path, to: &Path, kept: u8, rng: &mut Rng) {
        let state = self.0.lock();
        let mut names = state.names.clone();
        for (path, inode) in state.unsynced_names.iter().filter(|_| rng.u8(..4) < kept) {
            set(&mut names, path, *inode);
        }
        for (path, inode) in names {
            let Content { synced, unsynced } = &state.files[&inode].1;
            let mut landed: Vec<_> = unsynced.iter().filter(|_| rng.u8(..4) < kept).collect();
            rng.shuffle(&mut landed);
            let (mut bytes, path) = (synced.clone(), to.join(path.strip_prefix(from).unwrap()));
            landed.into_iter().for_each(|change| change.apply(&mut bytes));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }
}

fn set(names: &mut BTreeMap<PathBuf, u64>, path: &Path, inode: Option<u64>) {
    names.remove(path);
    names.extend(inode.map(|inode| (path.to_owned(), inode)));
}

impl Disk for Simulated {
    fn create(&self, path: &Path) -> io::Result<File> {
        let (mut state, file) = (self.allowed()?, Real.create(path)?);
        *state.content(&file) = Content::default();
        state.unsynced_names.push((path.to_owned(), Some(file.metadata()?.ino())));
        Ok(file)
    }

    /// The first that fails lands by half.
    fn write_at(&self, file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (mut state, verdict) = self.step();
        if state.fault.is_some_and(|(step, _)| state.steps > step) && verdict.is_err() {
            return verdict;
        }
        let mut bytes = &bytes[..if verdict.is_ok() { bytes.len() } else { bytes.len() / 2 }];
        Real.write_at(file, bytes, offset)?;
        let (changes, mut at) = (&mut state.content(file).unsynced, offset as usize);
        while !bytes.is_empty() {
            let part = bytes.split_off(..bytes.len().min(SECTOR - at % SECTOR)).unwrap();
            changes.push(Change::Sector(at, part.to_vec()));
            at += part.len();
        }
        changes.push(Change::Sector(at, Vec::new()));
        verdict
    }

    fn truncate(&self, file: &File, length: u64) -> io::Result<()> {
        self.allowed()?.content(file).unsynced.push(Change::Length(length as usize));
        Real.truncate(file, length)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        let (mut state, verdict) = self.step();
        if verdict.is_ok() {
            let Content { synced, unsynced } = state.content(file);
            unsynced.drain(..).for_each(|change| change.apply(synced));
        } else if matches!(state.fault, Some((_, Fault::Error))) {
            state.content(file).unsynced.clear();
        }
        verdict
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (mut state, inode) = (self.allowed()?, from.metadata()?.ino());
        state.unsynced_names.extend([(to.to_owned(), Some(inode)), (from.to_owned(), None)]);
        Real.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.allowed()?.unsynced_names.push((path.to_owned(), None));
        Real.remove(path)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let State { names, unsynced_names, .. } = &mut *self.allowed()?;
        let synced = unsynced_names.extract_if(.., |(path, _)| path.parent() == Some(folder));
        synced.for_each(|(path, inode)| set(names, &path, inode));
        Ok(())
    }
}
