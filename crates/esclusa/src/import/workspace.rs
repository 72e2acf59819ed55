//! The workspace's files: those that the sandbox hides, and those that the agent can read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use esclusa_sandbox::{is_env_path, is_tracked};
use walkdir::{DirEntry, WalkDir};

use super::files::{self, LARGEST_IN_WORKSPACE};

const MOST_ENTRIES: usize = 50_000;
const MOST_BYTES: usize = 256 << 20;
const SKIPPED: [&str; 3] = [".git", "node_modules", "site-packages"];

/// For each text, the files in which the agent can read it.
pub type Holders<'a> = BTreeMap<&'a str, Vec<&'a Path>>;

pub struct Workspace {
    pub root: PathBuf,
    /// The nearest to the top come first.
    pub files: Vec<PathBuf>,
    complete: bool,
}

impl Workspace {
    pub fn survey(root: &Path) -> Self {
        let is_skipped = |entry: &DirEntry| {
            entry.depth() > 0
                && entry.file_type().is_dir()
                && (SKIPPED.iter().any(|name| entry.file_name() == *name)
                    || entry.path().join("CACHEDIR.TAG").exists())
        };
        // Files before folders, so that a huge folder cannot use up the limit first.
        let walk = WalkDir::new(root).sort_by_key(|entry| entry.file_type().is_dir());
        let mut entries = walk.into_iter().filter_entry(|entry| !is_skipped(entry)).flatten();
        let plain = entries.by_ref().take(MOST_ENTRIES).filter(|it| it.file_type().is_file());
        let mut files: Vec<_> = plain.map(DirEntry::into_path).collect();
        files.sort_by_cached_key(|path| (path.iter().count(), path.clone()));
        Self { root: root.to_owned(), files, complete: entries.next().is_none() }
    }

    /// With whether all files were searched.
    pub fn holders<'a>(
        &'a self,
        texts: &[&'a str],
        shown: &[PathBuf],
    ) -> Result<(Holders<'a>, bool)> {
        let mut holders = Holders::new();
        if texts.is_empty() {
            return Ok((holders, true));
        }
        let (search, mut searched) = (AhoCorasick::new(texts)?, 0);
        for path in &self.files {
            let is_shown = shown.iter().any(|it| self.root.join(it) == *path);
            // The agent reads the staged version of a tracked file.
            if is_env_path(path) && !is_shown && !is_tracked(path) {
                continue;
            }
            let Ok(bytes) = files::read(path, LARGEST_IN_WORKSPACE) else { continue };
            for found in search.find_overlapping_iter(&bytes) {
                let paths = holders.entry(texts[found.pattern().as_usize()]).or_default();
                if paths.last() != Some(&path.as_path()) {
                    paths.push(path.as_path());
                }
            }
            searched += bytes.len();
            if searched > MOST_BYTES {
                return Ok((holders, false));
            }
        }
        Ok((holders, self.complete))
    }
}
