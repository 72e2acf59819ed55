//! What the tests share. Everything here is a scratch folder or a server on loopback.

#![expect(clippy::unwrap_used, clippy::panic, clippy::disallowed_methods, reason = "test support")]

mod fuzz;
mod mock;
mod pty;
mod rig;
mod shell;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use fuzz::{fuzz, fuzz_text};
pub use mock::{Body, Mock, Seen, full, reply, streamed, test_root};
pub use pty::Pty;
pub use rig::{Done, PASSPHRASE, Rig, SECRET};
pub use shell::Shell;

/// Long enough for a loaded machine; no test waits this long unless it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(15));
    }
}

/// The `code` of a refusal, or else the whole text, which then fails the comparison legibly.
pub fn code(reply: &str) -> String {
    let refusal: Option<serde_json::Value> =
        reply.find('{').and_then(|start| serde_json::from_str(&reply[start..]).ok());
    refusal
        .and_then(|refusal| Some(refusal["code"].as_str()?.to_owned()))
        .unwrap_or_else(|| reply.to_owned())
}
