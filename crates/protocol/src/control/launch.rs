//! What a launcher and the daemon tell each other about one session.

use std::{
    net::SocketAddrV4,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Authority, Card, Target};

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
