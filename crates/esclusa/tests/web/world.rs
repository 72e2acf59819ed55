//! A service, a console, and a client for each.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Child,
};

use esclusa_testkit::{Mock, PASSPHRASE, Rig, Shell, reply};
use serde_json::{Value, json};

const POLICY: &str = r#"
[credential.a]
kind = "bearer"
CONFIRM

[credential.b]
kind = "bearer"

[service.a]
hosts = ["a.test:PORT"]
credential = "a"
routes = [
  { match = "GET /issues/*", class = "private-read" },
  { match = "POST /issues/{id}", class = "disclose", target = "issue/{id}" },
]
"#;

pub struct World {
    console: Child,
    pub port: u16,
    pub rig: Rig,
    pub mock: Mock,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl World {
    /// `confirm` is a line of the credential's table, and `page` what the service says to a read.
    pub fn new(confirm: &str, page: &str) -> Self {
        let page = page.to_owned();
        let mock = Mock::answering(move |seen| {
            reply(if seen.method == "GET" { page.clone() } else { "sent".into() })
        });
        let rig = Rig::new(env!("CARGO_BIN_EXE_esclusa"));
        rig.set_up(&POLICY.replace("CONFIRM", confirm).replace("PORT", &mock.port.to_string()));
        let mut console = rig.command(&["console", "--web", "--port=0", "--json"]).spawn().unwrap();
        let line = BufReader::new(console.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let started: Value = serde_json::from_str(&line).unwrap();
        let port = started["url"].as_str().unwrap().rsplit(':').next().unwrap().parse().unwrap();
        Self { console, port, rig, mock }
    }

    pub fn origin(&self) -> String {
        format!("http://localhost:{}", self.port)
    }

    /// Begins a write, and returns its card's id.
    pub fn ask(&self, agent: &mut Shell, issue: u32) -> String {
        let url = self.mock.url("a.test", &format!("/issues/{issue}"));
        agent.begin(&format!("curl -sS -d text=hello {url}"));
        self.card_for(&format!("a:issue/{issue}"))
    }

    pub fn card_for(&self, target: &str) -> String {
        let is_it = |card: &Value| card["targets"][0].as_str().unwrap().starts_with(target);
        let card = esclusa_testkit::wait_for(target, || self.rig.cards().into_iter().find(is_it));
        card["id"].as_str().unwrap().to_owned()
    }

    /// The headers that the page itself sends.
    pub fn headers(&self, token: &str) -> String {
        let (port, origin) = (self.port, self.origin());
        format!("Host: localhost:{port}\r\nOrigin: {origin}\r\nAuthorization: Bearer {token}\r\n")
    }

    pub fn send(&self, line: &str, headers: &str, body: impl ToString) -> Reply {
        let (mut stream, body) =
            (TcpStream::connect(("127.0.0.1", self.port)).unwrap(), body.to_string());
        let framing = format!("Connection: close\r\nContent-Length: {}", body.len());
        write!(stream, "{line} HTTP/1.1\r\n{headers}{framing}\r\n\r\n{body}").unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub fn try_passphrase(&self, passphrase: &str) -> Reply {
        self.send("POST /sign-in", &self.headers(""), json!({ "passphrase": passphrase }))
    }

    pub fn sign_in(&self) -> String {
        self.try_passphrase(PASSPHRASE).json()["token"].as_str().unwrap().to_owned()
    }

    pub fn call(&self, token: &str, call: Value) -> Reply {
        self.send("POST /api", &self.headers(token), call)
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.console.kill();
        let _ = self.console.wait();
    }
}

pub fn ask_for_secret(agent: &mut Shell, reason: &str) {
    call_tool(agent, "request_credential", json!({ "name": "b", "reason": reason }));
}

/// Begins a call. The client stays until the session ends.
pub fn call_tool(agent: &mut Shell, name: &str, arguments: Value) {
    let hello = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });
    let call = json!({ "name": name, "arguments": arguments });
    let messages = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ];
    let quoted = messages.map(|it| shlex::try_quote(&it.to_string()).unwrap().into_owned());
    let input = format!("printf '%s\\n' {}; sleep 600", quoted.join(" "));
    agent.run(&format!("({input}) | esclusa mcp >/dev/null 2>&1 &"));
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
