//! The messages between a command and the daemon.

mod launch;
mod reports;

use std::path::PathBuf;

pub use launch::*;
pub use reports::*;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Answer, Class, Digest,
    memory::{MemoryChange, Selection},
    passkey::{Assertion, Passkey},
};

/// Raised with every change to these messages, since a daemon can outlive its binary.
pub const VERSION: u32 = 6;

pub type Key = Zeroizing<[u8; 32]>;

/// The daemon's first line on every connection.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub pid: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    Unlock(Keys),
    /// The same, for a person who is not at this process's terminal.
    UnlockFromAfar(Keys),
    /// Shows that a person is here, for this connection and its terminal.
    Prove(Key),
    /// Fails unless this very connection has shown that, since the last lock.
    StillProven,
    Lock,
    /// Lifts the lock of `esclusa serve`, at every replica. Opening the vault does not.
    Resume,
    AddSecret {
        name: String,
        value: Zeroizing<String>,
        /// The secret must exist, and its old value stays guarded.
        rotates: bool,
    },
    /// What to ask for, if this secret is typed in several parts.
    SecretParts {
        name: String,
    },
    /// For each value, the name of the secret that already holds it.
    FindSecrets(Vec<Zeroizing<String>>),
    /// Stores secrets under names that are free, then replaces the policy's text.
    Import {
        secrets: Vec<(String, Zeroizing<String>)>,
        /// The text that it was made from, and the new text.
        policy: Option<(String, String)>,
    },
    /// Records a change to how the vault opens, and forgets every other terminal.
    VaultChanging {
        what: String,
    },
    RemoveSecret {
        name: String,
    },
    ListSecrets,
    /// The name of the secret that this variable stands for, if the vault lacks it.
    MissingSecret {
        env: String,
    },
    ApplyPolicy(PolicySource),
    ShowPolicy,
    /// Its source, and the names of the services that are on.
    PolicyInForce,
    /// Makes a project's own policy count while its text is exactly this.
    Trust {
        workspace: PathBuf,
        text: String,
    },
    IsTrusted {
        workspace: PathBuf,
        text: String,
    },
    /// Answered with the user's key. With `rotates`, the user must exist, and keeps all that is theirs.
    IssueKey {
        user: String,
        rotates: bool,
    },
    RemoveUser {
        user: String,
    },
    ListUsers,
    ForgetLogins,
    ForgetHostKey {
        name: String,
    },
    /// Answered with a [`LoginPrompt`], and once more when the person has signed in.
    Login {
        name: String,
        parent_proxy: Option<InheritedProxy>,
    },
    /// Answered with a [`LoginOffer`], which is carried out if it is the agreed one.
    McpLogin(Box<McpLogin>),
    Explain,
    Pending,
    /// One piece of a waiting action's body; empty past the end.
    PendingBody {
        id: String,
        piece: u64,
    },
    Answer {
        id: String,
        answer: Answer,
    },
    AnswerWithPasskey {
        id: String,
        answer: Answer,
        assertion: Assertion,
    },
    /// What a passkey must sign to approve this card.
    Challenge {
        id: String,
    },
    AddPasskey(Passkey),
    ListPasskeys,
    RemovePasskey {
        id: String,
    },
    Sessions,
    Revoke {
        session: String,
        grant: Option<String>,
    },
    Claims {
        selection: Selection,
        most: usize,
    },
    ChangeClaims {
        selection: Selection,
        change: MemoryChange,
    },
    /// Names the surface that this connection's answers come from, for the log.
    Introduce {
        surface: String,
    },
    /// Revokes a session, and ends its agent with all that it started.
    Stop {
        session: String,
    },
    /// Answered with an [`Overview`] once it is no longer the one with this digest, or after a while.
    Watch {
        seen: Option<Digest>,
    },
    /// Waits until everything recorded so far is on disk.
    Flush,
    /// Answered with what was [`Pruned`], if anything.
    Prune {
        older_than: std::time::Duration,
    },
    OpenSession(Box<Launch>),
    /// Carries a socket on which MCP is then served, for the caller's parent, until it closes.
    ServeMcp(Box<Launch>),
    /// Starts a server in a session of its own, and lists its tools.
    ReviewTools {
        server: String,
        launch: Box<Launch>,
    },
    /// Pins each definition, and gives its tool any class.
    ConfirmTools {
        server: String,
        tools: Vec<(serde_json::Value, Option<Class>)>,
    },
    /// Carries the sandbox's first process, its name server's socket, then its listeners in the
    /// plan's order. From here on the daemon sends [`Event`]s, and takes only answers.
    Attach(Hidden),
}

pub type Reply<T> = Result<T, Failure>;

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("the vault is locked; run `esclusa unlock`")]
    Locked,
    #[error("this needs the passphrase")]
    NeedsProof,
    /// A negative answer to a well-formed request.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Invalid(String),
    /// It may work later, or at another replica.
    #[error("{0}")]
    Unavailable(String),
}

impl Failure {
    pub fn no_card(id: &str) -> Self {
        Self::Refused(format!("no card {id:?} is waiting; see `esclusa pending`"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Keys {
    pub vault: Key,
    pub log_signing: Key,
    pub log_reader_public: [u8; 32],
    pub proof: Key,
}

/// A policy's text, with the contents of the files that it names as they were when it was applied.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PolicySource {
    pub text: String,
    pub ca_pems: Vec<String>,
    #[serde(default)]
    pub packs: std::collections::BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct LoginPrompt {
    pub url: String,
    pub code: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct McpLogin {
    pub server: String,
    /// With none, a client is registered.
    pub client_id: Option<String>,
    /// The vault entry that holds it.
    pub client_secret: Option<String>,
    pub redirect_port: u16,
    pub parent_proxy: Option<InheritedProxy>,
    pub agreed: Option<LoginOffer>,
}

/// The credential that an MCP server's metadata calls for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LoginOffer {
    pub credential: String,
    pub issuer: String,
    /// Where the table's client would be registered.
    pub registration_url: Option<String>,
    pub table: String,
}

/// Whether `text` can name a secret, credential or service.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
