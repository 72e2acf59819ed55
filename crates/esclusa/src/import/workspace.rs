//! The workspace's files: those that the sandbox hides, and those that the agent can read.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::files::{self, LARGEST_IN_WORKSPACE, LARGEST_OWN};

const MOST_ENTRIES: usize = 50_000;
const MOST_BYTES: usize = 256 << 20;
const SKIPPED: [&str; 3] = [".git", "node_modules", "site-packages"];
const EXAMPLES: [&str; 7] = ["defaults", "dist", "example", "sample", "schema", "template", "tpl"];

pub struct Workspace {
    pub root: PathBuf,
    /// The nearest to the top come first.
    pub files: Vec<PathBuf>,
    pub complete: bool,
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

    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// For each text, the files in which the agent can read it; and whether all were searched.
    pub fn holders<'a>(
        &self,
        texts: &[&'a str],
        shown: &[PathBuf],
    ) -> Result<(BTreeMap<&'a str, Vec<&Path>>, bool)> {
        let mut holders: BTreeMap<_, Vec<_>> = BTreeMap::new();
        if texts.is_empty() {
            return Ok((holders, true));
        }
        let (search, index, mut searched) = (AhoCorasick::new(texts)?, self.git_index(), 0);
        for path in &self.files {
            let is_shown = shown.iter().any(|it| self.root.join(it) == *path);
            if is_env_file(path) && !is_shown && !is_listed(&index, self.relative(path)) {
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

    /// Git is not run: the repository's settings can name commands.
    fn git_index(&self) -> Vec<u8> {
        let git = self.root.join(".git");
        let pointer = files::read(&git, LARGEST_IN_WORKSPACE).unwrap_or_default();
        let pointer = String::from_utf8_lossy(&pointer);
        let folder = pointer.strip_prefix("gitdir:").map_or(git, |to| self.root.join(to.trim()));
        let index = fs::canonicalize(folder).map(|folder| folder.join("index"));
        index.and_then(|index| files::read(&index, LARGEST_OWN)).unwrap_or_default()
    }
}

/// The agent reads the staged version of a tracked file. An entry's name follows its length.
fn is_listed(index: &[u8], path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    let entry = [&name.len().to_le_bytes()[..1], name, &[0]].concat();
    index.windows(entry.len()).any(|it| it == entry)
}

/// Each of these is hidden by the sandbox.
pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let begins = |stem: &&str| {
        name.strip_prefix(stem).is_some_and(|it| it.is_empty() || it.starts_with(['.', '-', '_']))
    };
    let mut words = name.rsplit(['.', '-', '_']).take_while(|word| *word != "local");
    ([".env", ".dev.vars", ".flaskenv"].iter().any(begins)
        || name.ends_with(".env") && name != "go.env")
        && !words.any(|word| EXAMPLES.contains(&word))
}
