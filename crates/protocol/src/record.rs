//! What the log holds. Every text here has had secrets taken out.
//!
//! The journals skim a record by its first bytes, so a record about an action begins with its id.

mod action;

use std::borrow::Cow;

pub use action::*;
use serde::{Deserialize, Serialize};

use crate::{Answer, Digest, Target};

pub const VERSION: u8 = 1;
/// What a process outside any sandbox is granted when a person lets it use esclusa.
pub const AUTHORITY: &str = "authority";

#[derive(Debug, Serialize, Deserialize)]
pub struct Record<'a> {
    pub v: u8,
    /// Milliseconds since 1970.
    pub time: u64,
    #[serde(flatten)]
    pub event: Event<'a>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "it is written out at once, and never kept")]
pub enum Event<'a> {
    /// A verdict. An action that asks has one for the question and one for the answer.
    Action(Intent<'a>),
    Outcome {
        id: Cow<'a, str>,
        outcome: Outcome,
        /// As much of a streamed body as was sent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        body: Option<BodyView>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        recording: Option<Recording>,
    },
    SessionStarted {
        session: String,
        process: String,
        workspace: String,
        task: Option<String>,
        unattended: bool,
        /// The session that this one serves.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
        /// False if it can do nothing until it is granted [`AUTHORITY`]. Older logs do not say.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        authorised: Option<bool>,
        /// Whom `esclusa serve` opened it for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        user: Option<String>,
    },
    SessionEnded {
        session: String,
        why: String,
    },
    /// Something that a session was given: scope, a folder, a port or a socket.
    Granted {
        session: String,
        what: String,
        /// When it lapses, if the session lasts that long.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        until: Option<u64>,
    },
    GrantRevoked {
        session: String,
        what: String,
    },
    CardShown {
        id: String,
        session: String,
        card: Shown,
    },
    Answered {
        id: String,
        session: String,
        answer: Answer,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<Answerer>,
    },
    Unlocked {},
    Locked {
        why: String,
    },
    PolicyApplied {
        digest: Digest,
    },
    LoginsChanged {
        trusted: Vec<Target>,
        forgotten: bool,
    },
    ProjectTrusted {
        workspace: String,
        digest: Digest,
    },
    /// Written before the log is read, to bring every earlier record to disk.
    LogRead {},
    /// From here on the daemon sends checkpoints there.
    Witnessing {
        witness: String,
    },
    /// Written before the records up to this one are removed.
    Pruned {
        through: u64,
        older_than: String,
    },
    SecretChanged {
        name: String,
        removed: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        user: Option<String>,
    },
    /// A change of passphrase, a backup and the like.
    VaultChanged {
        what: String,
    },
    /// MCP tools were pinned: on first sight, or after a person saw them.
    ToolsPinned {
        server: String,
        tools: Vec<String>,
    },
    /// A server showed definitions other than the pinned ones.
    ToolsChanged {
        server: String,
        tools: Vec<String>,
    },
    /// A host's key was pinned, or forgotten.
    HostKeyChanged {
        place: String,
        key: Option<String>,
    },
    /// The reply to this action, or a tool's output in it, looks like an injection.
    Flagged {
        id: String,
        flag: Flag,
    },
    SessionPaused {
        session: String,
    },
    SessionResumed {
        session: String,
    },
    /// With the first of the claims' ids.
    MemoryChanged {
        project: String,
        change: crate::memory::MemoryChange,
        count: usize,
        ids: Vec<String>,
    },
    /// Written before a person is told of a card, and again if that fails.
    Notifying {
        id: String,
        to: String,
        failure: Option<String>,
    },
    /// The first addresses and tags that were taken out of a model's reply.
    Sanitized {
        id: String,
        removed: Vec<String>,
    },
    /// Written before esclusa runs a secret's command or calls a token endpoint.
    Obtaining {
        credential: String,
        from: String,
    },
}
