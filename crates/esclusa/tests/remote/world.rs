//! A user with a key in the vault and a host that takes it, and ways to read what came of an action.

use std::fs;

use esclusa_testkit::{Rig, SECRET, wait_for};
use serde_json::Value;

use crate::{
    sshd::Sshd,
    support::{outside, user_with},
};

/// Follows a command, to show how it ended.
pub const STATUS: &str = "; echo \"status $?\"";

pub struct World {
    pub rig: Rig,
    pub host: Sshd,
}

pub fn user() -> Rig {
    user_with(&["bwrap", "curl", "git", "rsync", "scp", "ssh", "ssh-keygen"])
}

impl World {
    /// The host is `app`, with its key pinned. `more` goes on in its table.
    pub fn new(more: &str) -> Self {
        Self::of(user()).with(more)
    }

    /// With the secrets `key` and `a`, and no policy yet.
    pub fn of(rig: Rig) -> Self {
        outside(&rig, "cd ..; ssh-keygen -q -N '' -t ed25519 -f key; cp key.pub authorized");
        store(&rig, "key", &fs::read_to_string(rig.root.join("key")).unwrap());
        store(&rig, "a", SECRET);
        Self { host: Sshd::start(&rig, "host"), rig }
    }

    pub fn with(self, more: &str) -> Self {
        self.rig.apply(&(self.host.pinned("app") + more));
        self
    }
}

/// Lines of `commands` that make each of these a read.
pub fn reads(commands: &[&str]) -> String {
    let line = |command| format!("{{ exact = {command:?}, class = \"private-read\" }}");
    format!("commands = [{}]\n", commands.iter().map(line).collect::<Vec<_>>().join(", "))
}

#[track_caller]
pub fn store(rig: &Rig, name: &str, value: &str) {
    let done = rig.feed(&["secret", "add", name], value);
    assert_eq!(done.status, 0, "{done:?}");
}

/// What a script prints on both streams as an unattended agent, whatever fails.
pub fn tried(rig: &Rig, flags: &[&str], script: &str) -> String {
    let mut shell = rig.shell(&[&["--unattended"], flags].concat());
    shell.run(script)
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The lines of one field of a card.
pub fn field(card: &Value, label: &str) -> String {
    let lines = card["card"].as_str().unwrap().lines().filter_map(|line| line.split_once(" | "));
    let from_label = lines.skip_while(|(name, _)| name.trim() != label);
    let its = from_label.take_while(|(name, _)| ["", label].contains(&name.trim()));
    its.map(|(_, text)| text).collect::<Vec<_>>().join("\n")
}

pub fn id(card: &Value) -> &str {
    card["id"].as_str().unwrap()
}

/// The log's rows, once every action has ended.
pub fn rows(rig: &Rig) -> Vec<Value> {
    wait_for("every action to end", || {
        Some(rig.journal("activity")).filter(|all| all.iter().all(|it| it["outcome"] != "unknown"))
    })
}

pub fn peak_mib(rig: &Rig) -> u64 {
    let file = format!("/proc/{}/status", rig.json(&["status"])["pid"]);
    let status = fs::read_to_string(file).unwrap();
    let kib = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kib.parse::<u64>().unwrap() / 1024
}

/// Has the shape of a GitHub token, and is in no vault.
pub fn shaped_text() -> String {
    format!("ghp_{}", "Dummy7Tk4".repeat(4))
}
