//! The one path from an action to the world: gate, person, log, [`Permit`], executor.

mod admin;
mod approval;
mod body;
mod brief;
mod broker;
mod budget;
mod claims;
mod clock;
mod ends;
mod entry;
mod events;
mod evidence;
mod execute;
mod git;
mod grants;
mod journal;
mod launch;
mod material;
mod mcp;
mod nodes;
mod notify;
mod obtain;
mod outbound;
mod pace;
mod passkeys;
mod permit;
mod placeholders;
mod reading;
mod rules;
mod sanitized;
mod scrub;
mod secrets;
mod session;
mod spool;
mod ssh;
mod submit;
mod team;
mod watch;

pub use body::{BoxError, Stream, whole};
pub use brief::{Brief, Waiting};
pub use broker::{Broker, Folders};
pub use budget::Charge;
use clock::Deadline;
pub use clock::steady;
pub use ends::{Ends, Helper};
pub use execute::{Exit, Printed, SSH_QUEUE, Socket, Tunnel, strip_hop_headers};
pub use launch::{CAPTURE_ADDRESS, Origin};
pub use material::{is_locked_key, unlock_key};
pub use mcp::{Answer, Lent, Lines, Progress, Upstream, Verdict, helper_name};
pub use permit::Permit;

pub use session::Session;
pub use ssh::SshCall;
pub use team::{Connection, Opened, Opening, Seat, SignIn, Team, checkpoints};

/// Letters and digits from the system's generator.
fn random_text(bytes: usize) -> std::io::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(hex::encode(random))
}

fn invalid(error: impl std::fmt::Display) -> esclusa_protocol::control::Failure {
    esclusa_protocol::control::Failure::Invalid(error.to_string())
}
