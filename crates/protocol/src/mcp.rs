//! What an agent asks of an MCP server, and of the person.

use serde::{Deserialize, Serialize};

use crate::{Body, Class};

#[derive(Debug)]
pub struct McpRequest {
    /// The policy's name for it.
    pub server: String,
    pub method: String,
    /// The parameters, as JSON.
    pub body: Body,
}

/// Something that only a person can give.
#[derive(Debug)]
pub enum Plea {
    /// Authority, for an agent that no `run` started.
    Process(AgentProcess),
    /// The secret of this name.
    Secret(String),
    /// A look at this text.
    Show(String),
}

/// As the kernel reports it.
#[derive(Clone, Debug)]
pub struct AgentProcess {
    pub executable: String,
    /// In hexadecimal; `None` if the file cannot be read.
    pub sha256: Option<String>,
    /// The nearest first.
    pub parents: Vec<String>,
}

/// A server's tool, for a person to give a class.
#[derive(Serialize, Deserialize)]
pub struct ToolReview {
    pub name: String,
    pub description: String,
    pub class: Option<String>,
    /// From the server's own annotations.
    pub suggested: Option<Class>,
    /// Against the pinned definition.
    pub diff: Option<String>,
    /// Why its definition looks like an injection.
    pub warning: Option<String>,
    pub definition: serde_json::Value,
}
