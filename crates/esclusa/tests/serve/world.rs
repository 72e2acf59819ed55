//! A mail service, a server, and two users who each have their own secret there.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread::{self, JoinHandle},
};

use esclusa_testkit::{Mock, Rig, reply, wait_for};
use serde_json::{Value, json};

const POLICY: &str = r#"
[credential.a]
kind = "bearer"
env = "A_TOKEN"

[service.mail]
hosts = ["a.test:PORT"]
credential = "a"
routes = [
  { match = "GET /**", class = "private-read" },
  { match = "POST /to/{who}", class = "disclose", target = "{who}" },
]

[mcp.app]
application = true
tools = { look = { class = "private-read" }, peek = { class = "private-read" }, send = { class = "disclose", target = "to" } }
"#;
pub const ANAS: &str = "dummy-anas-Qx7Lm2Zr8Tb5Wn4Yc6";
pub const BENS: &str = "dummy-bens-Hq4Tz8Vn2Rb6Kd3Jp9";

pub struct World {
    pub server: Server,
    pub rig: Rig,
    pub mock: Mock,
    pub ana: Holder,
    pub ben: Holder,
}

pub struct Server {
    pub url: String,
    pub process: Child,
}

/// Someone with a token, at one replica.
#[derive(Clone)]
pub struct Holder {
    pub url: String,
    pub token: String,
    /// For a session, all that came with its token.
    pub opened: Value,
}

pub fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

/// It shows each caller their own credential.
pub fn careless_service() -> Mock {
    Mock::answering(|seen| reply(format!("{} for {}", seen.path, seen.header("authorization"))))
}

pub fn policy(mock: &Mock, more: &str) -> String {
    format!("{POLICY}\n{more}").replace("PORT", &mock.port.to_string())
}

impl World {
    pub fn new(more: &str) -> Self {
        Self::of(rig(), careless_service(), more)
    }

    /// The operator has a secret of the credential's name too, which no user may fall back to.
    pub fn of(rig: Rig, mock: Mock, more: &str) -> Self {
        rig.set_up(&policy(&mock, more));
        let server = Server::start(&rig, &[]);
        let [ana, ben] = [("ana", ANAS), ("ben", BENS)].map(|(name, secret)| {
            let user = server.user(&rig, name);
            user.ok("PUT /v1/credentials/a", json!({ "value": secret }));
            user
        });
        Self { server, rig, mock, ana, ben }
    }

    pub fn read(&self, path: &str) -> Value {
        json!({ "tool": "http_request", "arguments": { "method": "GET", "url": self.mock.url("a.test", path) } })
    }

    pub fn write(&self, who: &str, text: &str) -> Value {
        let url = self.mock.url("a.test", &format!("/to/{who}"));
        json!({ "tool": "http_request", "arguments": { "method": "POST", "url": url, "body": text } })
    }

    pub fn sent(&self) -> Vec<String> {
        let writes = self.mock.seen().into_iter().filter(|seen| seen.method == "POST");
        writes.map(|seen| String::from_utf8_lossy(&seen.body).into()).collect()
    }
}

impl Server {
    pub fn start(rig: &Rig, flags: &[&str]) -> Self {
        Self::of(rig.program(&rig.binary).args(["serve", "--listen=127.0.0.1:0"]).args(flags))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut process = command.arg("--json").stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let started: Value = serde_json::from_str(&line.expect("serve to start").unwrap()).unwrap();
        Self { url: text(&started["url"]), process }
    }

    pub fn holder(&self, token: &str) -> Holder {
        Holder { url: self.url.clone(), token: token.into(), opened: Value::Null }
    }

    pub fn user(&self, rig: &Rig, name: &str) -> Holder {
        self.holder(&text(&rig.json(&["user", "add", name])["key"]))
    }

    pub fn health(&self) -> u16 {
        self.holder("").send("GET /healthz", Value::Null).0
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Holder {
    /// Status 0 if the connection broke.
    pub fn send(&self, line: &str, body: Value) -> (u16, Value) {
        self.send_text(line, &if body.is_null() { String::new() } else { body.to_string() })
    }

    pub fn send_text(&self, line: &str, body: &str) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token))
            .header("origin", &self.url)
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json");
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
        let Ok(mut reply) = config.new_agent().run(request.body(body).unwrap()) else {
            return (0, Value::Null);
        };
        let body = reply.body_mut().read_to_string().unwrap();
        (reply.status().as_u16(), serde_json::from_str(&body).unwrap_or(body.into()))
    }

    #[track_caller]
    pub fn ok(&self, line: &str, body: Value) -> Value {
        let (status, reply) = self.send(line, body);
        assert!([200, 201, 204].contains(&status), "{line}: {status} {reply}");
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)
    }

    pub fn at(&self, server: &Server) -> Self {
        Self { url: server.url.clone(), ..self.clone() }
    }

    #[track_caller]
    pub fn open(&self, terms: Value) -> Self {
        let opened = self.ok("POST /v1/sessions", terms);
        Self { url: self.url.clone(), token: text(&opened["token"]), opened }
    }

    pub fn id(&self) -> String {
        text(&self.opened["id"])
    }

    #[track_caller]
    pub fn act(&self, call: Value) -> Value {
        self.ok("POST /v1/actions", call)["result"].take()
    }

    /// The status and code of a refusal.
    pub fn refusal(&self, call: Value) -> (u16, String) {
        let (status, reply) = self.send("POST /v1/actions", call);
        (status, text(&reply["code"]))
    }

    pub fn begin(&self, line: &'static str, body: Value) -> JoinHandle<(u16, Value)> {
        let holder = self.clone();
        thread::spawn(move || holder.send(line, body))
    }

    #[track_caller]
    pub fn card(&self) -> Value {
        wait_for("a card", || self.get("/v1/cards?wait=1")["cards"].get(0).cloned())
    }

    pub fn answer(&self, card: &Value, answer: &str) -> u16 {
        self.send(
            &format!("POST /v1/cards/{}/answer", text(&card["id"])),
            json!({ "answer": answer }),
        )
        .0
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn tool(name: &str, arguments: Value) -> Value {
    json!({ "tool": name, "arguments": arguments })
}
