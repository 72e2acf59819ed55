//! The ways in. A door only translates: it parses once, and refuses what is ambiguous.

mod api;
mod ca;
mod inside;
mod mcp;
mod names;
mod proxy;
mod ssh;

pub use api::{Front, Pages};
pub use ca::{Ca, CaError};
pub use mcp::{FindSession, serve_mcp};
pub use names::serve_names;
pub use proxy::{Proxy, parse::whole_request};
pub use ssh::SshServer;
