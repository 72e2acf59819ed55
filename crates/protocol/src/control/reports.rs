//! What the daemon says of its state.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Card, Digest, Target};

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub pid: Option<u32>,
    pub locked: bool,
    /// It is `esclusa serve`.
    pub serves: bool,
    pub sessions: usize,
    pub pending: usize,
    pub log_writable: Option<bool>,
    pub witnesses: Vec<WitnessState>,
    /// What a person should know.
    pub notices: Vec<String>,
}

/// All that a console shows of the present.
#[derive(Serialize, Deserialize)]
pub struct Overview {
    pub digest: Digest,
    pub status: Status,
    pub cards: Vec<Card>,
    pub sessions: Vec<SessionInfo>,
}

#[derive(Serialize, Deserialize)]
pub struct WitnessState {
    pub witness: String,
    /// Of the last checkpoint that it took from this daemon.
    pub records: Option<u64>,
    pub problem: Option<String>,
}

impl WitnessState {
    pub fn complaint(&self) -> Option<String> {
        let (witness, problem) = (&self.witness, self.problem.as_ref()?);
        Some(format!("the log's witness {witness} is behind, and will be tried again: {problem}"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Pruned {
    pub through: u64,
    pub bytes: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: String,
    pub process: String,
    pub workspace: PathBuf,
    pub task: Option<String>,
    pub revoked: bool,
    pub paused: bool,
    pub grants: Vec<GrantInfo>,
}

#[derive(Serialize, Deserialize)]
pub struct GrantInfo {
    pub target: Target,
    pub seconds_left: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    pub subject: String,
    pub effect: String,
    pub origin: String,
}

impl std::fmt::Display for Explanation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {} ({})", self.subject, self.effect, self.origin)
    }
}
