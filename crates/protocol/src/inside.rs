//! What `esclusa` says to the gateway from inside a sandbox: one line of JSON, then the rest.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, SocketAddrV4},
};

use serde::{Deserialize, Serialize};

pub const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 19372);
/// Stands for the policy's user, where the agent named none.
pub const ANY_USER: &str = "the-policys-user";

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// SSH follows, which says nothing of whom the client meant to reach.
    Ssh { host: String, port: u16 },
    /// The bytes to sign follow. The answer is the signature or a refusal, as JSON.
    Sign { namespace: String },
    /// MCP follows.
    Mcp,
    /// The answer is a [`Done`] or a refusal, as JSON. With no name, it lists the actions.
    Do { name: Option<String>, arguments: Vec<(String, String)> },
    /// The document follows, whose `name` tells its kind. The answer is JSON that fits, or a refusal.
    Extract { schema: serde_json::Value, instructions: String, name: String },
    /// Asks the planner. The answer is its words or a refusal, as JSON.
    Plan { system: String, turns: Vec<Turn> },
}

/// The key in MCP's `_meta` under which a plan sends a [`Label`], and gets a [`Labelled`].
pub const LABEL: &str = "esclusa/label";

#[derive(Default, Serialize, Deserialize)]
pub struct Label {
    pub sources: BTreeSet<String>,
    /// The targets that may read it, beside the person. `None` is anyone.
    pub readers: Option<BTreeSet<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct Labelled {
    pub label: Label,
    /// The call is known to have changed nothing.
    pub only_read: bool,
}

/// One message of a conversation with a model.
#[derive(Clone, Serialize, Deserialize)]
pub enum Turn {
    User(String),
    Model(String),
}

/// What came of a request or a command.
#[derive(Default, Serialize, Deserialize)]
pub struct Done {
    /// An HTTP status, or an exit status.
    pub status: Option<u32>,
    pub succeeded: bool,
    #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub headers: std::collections::BTreeMap<String, String>,
    pub output: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub errors: String,
    /// What was left out, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}
