//! What every other crate speaks: actions, cards, log records and the daemon's control messages.

mod action;
mod card;
mod class;
mod consoles;
pub mod control;
mod host;
pub mod inside;
mod mcp;
pub mod memory;
pub mod passkey;
mod push;
pub mod record;
mod refusal;
mod ssh;
mod visible;
mod wire;

pub use action::{Action, Body, Digest, HttpRequest, Scheme, Signable, Target};
pub use card::{Answer, Card, Choice, Field};
pub use class::Class;
pub use consoles::Consoles;
pub use host::{Authority, BadHost, Host, split_port};
pub use mcp::{AgentProcess, McpRequest, Plea, ToolReview};
pub use push::{ChangedFile, Push, PushedCommit, RefChange, RefUpdate, Workflows};
pub use refusal::{Code, Refusal};
pub use ssh::{Account, Input, SshRequest, SshStep};
pub use visible::Visible;
pub use wire::Wire;
