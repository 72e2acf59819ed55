//! Files that the agent must be free to edit, and that the host will run or a later agent obey.
//! Changes are listed.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::names;
use crate::paths::{self, Entry};

const SCRIPTS: &[&str] = &[
    ".gitlab-ci.yml",
    ".lefthook.yml",
    ".npmrc",
    ".pnpmfile.cjs",
    ".pre-commit-config.yaml",
    ".yarnrc.yml",
    "GNUmakefile",
    "Jenkinsfile",
    "Justfile",
    "Makefile",
    "Taskfile.yml",
    "build.rs",
    "git-rebase-todo",
    "gradlew",
    "justfile",
    "lefthook.yml",
    "mvnw",
    "package.json",
    "setup.py",
];

const FOLDERS: &[&str] = &[".cargo", ".circleci", ".github/workflows", ".githooks", ".husky"];

const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 400;

/// Each script, with what tells one version of it from another.
#[derive(Default)]
pub struct Scripts(BTreeMap<PathBuf, Vec<u8>>);

impl Scripts {
    pub fn visit(&mut self, root: &Path, folder: &Path, entries: &[Entry]) {
        if names::is_in_package(folder.strip_prefix(root).unwrap_or(folder)) {
            return;
        }
        let all = FOLDERS.iter().any(|name| folder.ends_with(name));
        let may_instruct = |name: &OsStr| {
            name.as_encoded_bytes().ends_with(b"rules")
                || Path::new(name).extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
        };
        let is_script = |name: &OsStr| {
            all || name.to_str().is_some_and(|it| SCRIPTS.contains(&it))
                || (may_instruct(name) && names::is_instruction_file(&folder.join(name)))
        };
        for entry in
            entries.iter().filter(|it| it.kind != FileType::Directory && is_script(&it.name))
        {
            let path = folder.join(&entry.name);
            if let Some(version) = version(&path) {
                self.0.insert(path, version);
            }
        }
    }

    pub fn describe_change(&self, earlier: &Self, path: &Path) -> String {
        if !names::is_instruction_file(path) {
            return "has changed, and names commands. Read it before they run here".into();
        }
        let [old, new] = [earlier, self]
            .map(|it| String::from_utf8_lossy(it.0.get(path).map_or(&[], Vec::as_slice)));
        let only = |sign: char, text: &str, other: &str| {
            let known: HashSet<&str> = other.lines().collect();
            let lines =
                text.lines().filter(|line| !known.contains(line) && !line.trim().is_empty());
            lines
                .map(|line| {
                    format!("\n  {sign} {}", &line[..line.floor_char_boundary(LONGEST_LINE)])
                })
                .collect::<Vec<_>>()
        };
        let mut lines = [only('+', &new, &old), only('-', &old, &new)].concat();
        if lines.len() > MOST_LINES || new.lines().any(|line| line.len() > LONGEST_LINE) {
            lines.truncate(MOST_LINES);
            lines.push("\n  (this is cut; read the file)".into());
        }
        format!("has changed, and instructs agents{}", lines.concat())
    }

    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        self.0.iter().filter(|(path, now)| earlier.0.get(*path) != Some(now)).map(|(path, _)| path)
    }
}

/// None for a file that runs nothing.
fn version(path: &Path) -> Option<Vec<u8>> {
    let Ok(bytes) = paths::read_small(path) else {
        let found = path.symlink_metadata().ok()?;
        return Some(format!("{} {}", found.ctime(), found.ctime_nsec()).into());
    };
    let runs = |line: &[u8]| {
        let word = line.trim_ascii_start().split(u8::is_ascii_whitespace).next();
        matches!(word, Some(b"exec" | b"x"))
    };
    match paths::name(path) {
        "git-rebase-todo" => bytes.split(|&byte| byte == b'\n').any(runs).then_some(bytes),
        // A new dependency is everyday work, so only the scripts count.
        "package.json" => match serde_json::from_slice::<serde_json::Value>(&bytes) {
            Ok(package) => Some(package.get("scripts")?.to_string().into()),
            Err(_) => Some(bytes),
        },
        _ => Some(bytes),
    }
}
