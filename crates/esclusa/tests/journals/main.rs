//! The journals, traces and exports, through the real binary.

#![expect(clippy::unwrap_used, clippy::panic, clippy::disallowed_methods, reason = "tests")]
#![allow(dead_code, reason = "other tests use the rest of what is shared")]

#[path = "../tools/backend.rs"]
mod backend;
#[path = "../mcp/client.rs"]
mod client;
mod collector;
mod export;
mod filled;
mod listings;
#[path = "../remote/sshd.rs"]
mod sshd;
#[path = "../tools/support.rs"]
mod support;
mod trace;
mod transports;
mod websocket;
#[path = "../provenance/world.rs"]
mod world;

use std::{
    io::{BufRead, BufReader},
    process::Child,
    sync::mpsc,
    time::Duration,
};

use esclusa_testkit::Rig;
use serde_json::Value;

/// A command that follows the log, until this is dropped.
struct Follower(Child, mpsc::Receiver<Value>);

impl Follower {
    fn start(rig: &Rig, args: &[&str]) -> Self {
        let mut child =
            rig.command(&[&["audit"], args, &["--follow", "--json"]].concat()).spawn().unwrap();
        let (lines, (tell, heard)) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| tell.send(serde_json::from_str(&line).unwrap()))
        });
        Self(child, heard)
    }

    #[track_caller]
    fn until(&self, is_it: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.1.recv_timeout(Duration::from_secs(30)).unwrap())
            .find(is_it)
            .unwrap()
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
