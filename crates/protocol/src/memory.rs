//! What agents remember between sessions.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

/// The broker sets all but `claim`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub claim: String,
    /// The untrusted sources that its session had read, with those that it repeats first.
    pub source: Vec<String>,
    pub session: String,
    /// Milliseconds since 1970, as is `expires_at`.
    pub collected_at: u64,
    pub trust: Trust,
    pub expires_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trust {
    /// It reads as an instruction, and no agent gets it back until a person has reviewed it.
    Held,
    Unreviewed,
    Reviewed,
}

#[derive(Debug)]
pub enum MemoryStep {
    Save(String),
    Recall(String),
}

/// A claim meets every part that is set.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Selection {
    /// With none, every project.
    pub project: Option<PathBuf>,
    pub ids: Vec<String>,
    /// Part of a source's name, or a session's id.
    pub source: Option<String>,
    /// Only those that no person has reviewed.
    pub unreviewed: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MemoryChange {
    Review,
    /// After this many milliseconds from now.
    Expire(u64),
    Forget,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Remembered {
    pub project: PathBuf,
    #[serde(flatten)]
    pub claim: Claim,
}

impl fmt::Display for Trust {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
