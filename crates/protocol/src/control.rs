//! The messages between a command and the daemon.

use std::{
    net::SocketAddrV4,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Answer, Authority, Card, Class, Digest, Target,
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

/// What a person asked for when they typed `run`.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    pub process: String,
    pub workspace: PathBuf,
    /// What the workspace is a checkout of, as `host/owner/name` in lower case.
    pub remotes: Vec<String>,
    pub task: Option<String>,
    pub unattended: bool,
    pub allow: Vec<String>,
    pub openings: Openings,
    /// `HOST` or `HOST/START-OF-PATH`, for calls that this agent makes and does not need.
    pub unneeded: Vec<String>,
    /// Logins in the person's own environment that are handed to the agent.
    pub logins: Vec<Zeroizing<String>>,
    /// The text of the workspace's `.esclusa.toml`.
    pub project_policy: Option<String>,
    /// Logins that the agent has saved, which may not be sent elsewhere.
    pub saved_logins: Vec<String>,
    pub parent_proxy: Option<InheritedProxy>,
    /// No helper of the session may see it either.
    pub passphrase_file: Option<PathBuf>,
    /// The person's own, for the commands that give secrets.
    pub environment: std::collections::BTreeMap<String, String>,
}

/// The first message to a helper's launcher. It carries the command's two streams; a [`Plan`] follows.
#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub name: String,
    pub command: Vec<String>,
    /// `None` for an empty folder of its own.
    pub workspace: Option<PathBuf>,
    /// The workspace of the session that it serves.
    pub project: PathBuf,
}

/// The person's `HTTPS_PROXY` and `NO_PROXY`.
pub type InheritedProxy = (String, String);

/// What may not leave, from the files that a sandbox hides. Each follows its file's name.
#[derive(Default, Serialize, Deserialize)]
pub struct Hidden {
    pub values: Vec<(String, String)>,
    /// Text that the agent may also have met elsewhere, and may therefore show its model.
    pub passages: Vec<(String, String)>,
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

/// What a sandbox gets beyond the default: the `[sandbox]` table, and the flags of the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Openings {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub show: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    pub socket: Vec<PathBuf>,
    pub env: Vec<String>,
    pub publish: Vec<u16>,
    pub host_port: Vec<u16>,
}

impl Openings {
    /// A path starts at the workspace, or with `~` at the person's home folder.
    pub fn locate(path: &Path, workspace: &Path, home: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| workspace.join(path), |rest| home.join(rest))
    }

    /// One line for each thing opened.
    pub fn describe(&self) -> Vec<String> {
        let paths = [
            ("read", &self.read),
            ("write", &self.write),
            ("show", &self.show),
            ("socket", &self.socket),
        ];
        let paths = paths.into_iter().flat_map(|(key, paths)| {
            paths.iter().map(move |path| format!("{key} {}", path.display()))
        });
        let ports = self.publish.iter().map(|port| format!("publish {port}"));
        paths
            .chain(ports)
            .chain(
                self.env
                    .iter()
                    .map(|entry| format!("env {}", entry.split('=').next().unwrap_or_default())),
            )
            .collect()
    }

    pub fn add(&mut self, other: Self) {
        self.read.extend(other.read);
        self.write.extend(other.write);
        self.show.extend(other.show);
        self.hide.extend(other.hide);
        self.socket.extend(other.socket);
        self.env.extend(other.env);
        self.publish.extend(other.publish);
        self.host_port.extend(other.host_port);
    }
}

/// What the launcher needs to build a session's sandbox.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub session: String,
    pub ca_pem: String,
    /// Variables and the placeholders that they hold.
    pub placeholders: Vec<(String, String)>,
    /// Read-only files that hold placeholders, by their path inside.
    pub files: Vec<(String, String)>,
    pub notices: Vec<String>,
    /// The key of the gateway as an SSH server.
    pub ssh_host_key: String,
    pub has_ssh_hosts: bool,
    pub signs_commits: bool,
    pub openings: Openings,
    pub listeners: Vec<Listener>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Listener {
    pub address: SocketAddrV4,
    pub role: Role,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Role {
    /// For clients that honour `HTTPS_PROXY`.
    Proxy,
    /// For clients that dial a name themselves.
    Capture,
    Tcp(Authority),
    /// For `esclusa` itself, inside.
    Inside,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "there are few, and most are cards")]
pub enum Event {
    Show(Card),
    Withdraw(String),
    /// An unattended session was refused something that this `--allow` would have covered.
    Lacked(Target),
    /// Before the end: the untrusted sources that the session read last, each after the time of it.
    Read(Vec<(u64, String)>),
    /// The session is over. There is a reason if its process had not ended by itself.
    Ended(Option<String>),
}

/// Whether `text` can name a secret, credential or service.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl std::fmt::Display for Explanation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {} ({})", self.subject, self.effect, self.origin)
    }
}
