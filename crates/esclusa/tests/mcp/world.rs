//! A user, a service and the kinds of agent that the tests play.

use std::{fs, process::Command};

use esclusa_testkit::{Mock, Rig, reply, wait_for};
use serde_json::{Value, json};

use crate::{
    client::{Client, USUAL},
    sshd::Sshd,
    support::{outside, service, user_with},
};

#[derive(Clone, Copy)]
pub struct Place {
    pub confined: bool,
    unprivileged: bool,
}

pub fn confined() -> Place {
    Place { confined: true, unprivileged: false }
}

pub fn unconfined() -> Place {
    Place { confined: false, unprivileged: false }
}

pub fn confined_unprivileged() -> Place {
    Place { confined: true, unprivileged: true }
}

pub fn unconfined_unprivileged() -> Place {
    Place { confined: false, unprivileged: true }
}

pub const AT_ONCE: &str = "[timers]\nmcp_wait = '0s'\n";
pub const ROUTES: [(&str, &str); 4] = [
    ("GET /ok/**", "private-read"),
    ("PUT /files/*", "mutate"),
    ("DELETE /files/*", "irreversible"),
    ("* /admin/**", "deny"),
];

pub struct World {
    pub rig: Rig,
    /// The service `a`, which echoes the token that it was sent.
    pub mock: Mock,
    place: Place,
}

impl World {
    pub fn new(place: Place, policy: &str) -> Self {
        let echo = Mock::answering(|seen| reply(format!("for {}", seen.header("authorization"))));
        let world = Self::around(place, echo);
        world.rig.set_up(&(service(&world.mock, &ROUTES) + policy));
        world
    }

    /// With no vault yet.
    pub fn around(place: Place, mock: Mock) -> Self {
        let rig = user_with(&["curl", "git", "python3"]);
        Self { rig: if place.unprivileged { rig.unprivileged() } else { rig }, mock, place }
    }

    pub fn apply(&self, policy: &str) {
        self.rig.apply(&(service(&self.mock, &ROUTES) + policy));
    }

    /// Outside a sandbox the agent is a shell of its own, since a card can kill it.
    pub fn command(&self, flags: &[&str]) -> Command {
        if self.place.confined {
            return self.rig.command(&[&["run"], flags, &["--", "esclusa", "mcp"]].concat());
        }
        let mut command = self.rig.program("setsid");
        command.args(["sh", "-c", "\"$0\" mcp; exit $?"]).arg(&self.rig.binary);
        command
    }

    /// Not yet authorised, if it needs that.
    pub fn stranger(&self) -> Client {
        Client::start(self.command(&[]), USUAL)
    }

    pub fn client(&self) -> Client {
        self.authorised(self.stranger())
    }

    pub fn authorised(&self, mut client: Client) -> Client {
        if !self.place.confined {
            let id = client.begin("list_capabilities", json!({}));
            self.rig.answer(&["approve"]);
            client.finish(id);
        }
        client
    }

    /// Answers the call's card, and returns that card and the outcome.
    #[track_caller]
    pub fn asked(
        &self,
        client: &mut Client,
        tool: &str,
        arguments: Value,
        answer: &[&str],
    ) -> (Value, Value) {
        let id = client.begin(tool, arguments);
        (self.rig.answer(answer), client.outcome(id))
    }

    /// The arguments of `http_request`.
    pub fn request(&self, method: &str, path: &str) -> Value {
        json!({ "method": method, "url": self.mock.url("a.test", path) })
    }

    /// What servers in the workspace were sent by this method.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.rig.work.join("received")).unwrap_or_default();
        let messages = log.lines().flat_map(serde_json::from_str::<Value>);
        messages.filter(|it| it["method"] == method).map(|mut it| it["params"].take()).collect()
    }

    /// A host that takes the vault's `key`.
    pub fn host(&self) -> Sshd {
        outside(&self.rig, "cd ..; ssh-keygen -q -N '' -t ed25519 -f key; cp key.pub authorized");
        store(&self.rig, "key", &fs::read_to_string(self.rig.root.join("key")).unwrap());
        Sshd::start(&self.rig, "host")
    }

    pub fn refusals(&self) -> Vec<String> {
        self.rig
            .journal("activity")
            .iter()
            .filter_map(|row| Some(row["code"].as_str()?.into()))
            .collect()
    }

    pub fn wait_for_sessions(&self, count: usize) {
        wait_for("sessions to end", || {
            (self.rig.json(&["status"])["sessions"] == count).then_some(())
        });
    }
}

/// Policy: the server of `programs/upstream.py`, whose harmless tools are reads. It ends within `tools`.
pub fn server(name: &str, flags: &[&str], keys: &str) -> String {
    let command = json!([&["python3", "-c", include_str!("programs/upstream.py")], flags].concat());
    let reads = ["count", "search", "shell", "steps", "hang", "crash", "emit", "reword", "sample"]
        .map(|tool| format!("{tool} = {{ class = 'private-read' }}\n"));
    format!("[mcp.{name}]\ncommand = {command}\n{keys}\n[mcp.{name}.tools]\n{}", reads.concat())
}

#[track_caller]
pub fn store(rig: &Rig, name: &str, value: &str) {
    let done = rig.feed(&["secret", "add", name], value);
    assert_eq!(done.status, 0, "{done:?}");
}

#[track_caller]
pub fn has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}
