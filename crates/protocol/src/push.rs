//! What a Git push does, as read from the wire. All of its text is the agent's.

use bytes::Bytes;

use crate::Digest;

#[derive(Clone, Debug)]
pub struct Push {
    pub updates: Vec<RefUpdate>,
    pub options: Vec<String>,
    /// Newest first, at most 1,000.
    pub commits: Vec<PushedCommit>,
    pub more_commits: usize,
    /// The union over `commits`, by path, at most 1,000.
    pub files: Vec<ChangedFile>,
    pub more_files: usize,
    /// As `git log -p`, with merges against their first parent, at most 8 MiB.
    pub diff: Bytes,
    /// Sentences on whatever could not be shown or was cut.
    pub gaps: Vec<String>,
    /// Objects in the pack that no pushed commit or tag accounts for. Git itself sends none.
    pub stray: usize,
    /// Of the pack, in bytes.
    pub length: u64,
    /// Of the commands and the ids of the pack's objects, so a retry has the same one.
    pub digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefUpdate {
    pub name: String,
    pub old: String,
    pub new: String,
    pub change: RefChange,
    pub workflows: Workflows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefChange {
    Create,
    FastForward,
    Delete,
    /// Forced, a moved tag, or ancestry that cannot be shown.
    Unproved,
}

/// The files that tell a CI service what to run, before and after.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Workflows {
    Same,
    Changed(Vec<String>),
    Unproved,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PushedCommit {
    pub id: String,
    pub author: String,
    pub subject: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedFile {
    pub path: String,
    /// Git's `A`, `M`, `D` or `T`, or `?` if what was there before is unknown.
    pub status: char,
    pub added: usize,
    pub removed: usize,
}

/// As the log keeps it.
impl std::fmt::Display for Push {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for RefUpdate { name, old, new, .. } in &self.updates {
            writeln!(out, "{old} {new} {name}")?;
        }
        self.commits
            .iter()
            .take(10)
            .try_for_each(|it| writeln!(out, "{} {}", it.id, it.subject))?;
        self.files.iter().try_for_each(|it| writeln!(out, "{} {}", it.status, it.path))
    }
}
