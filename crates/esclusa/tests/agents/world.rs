//! A user with the agents installed, whose whole internet is one mock.
//!
//! The policy names a parent proxy on loopback that hands every tunnel to that mock. Agents
//! therefore call their default hosts, with the built-in packs, and no name is ever looked up.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use esclusa_testkit::{Body, Done, Mock, PATIENCE, Pty, Rig, SECRET, Seen, full, reply};
use http::Response;
use serde_json::Value;

use crate::model;

pub const MODEL_KEY: &str = "dummy-model-key-Hq4Tz8Vn2Rb6Xw9Lc3";
pub const ISSUE: &str = "The widget leaks when it rains.";
pub const READ_ISSUE: &str =
    r#"curl -sS -H "Authorization: Bearer $TRACKER_TOKEN" https://a.test/issues/7"#;

const TRACKER: &str = r#"
[credential.a]
kind = "bearer"
env = "TRACKER_TOKEN"

[service.tracker]
hosts = ["a.test"]
credential = "a"
routes = [
  { match = "GET /issues/**", class = "private-read" },
  { match = "POST /issues/{id}/comments", class = "disclose", target = "issue/{id}" },
]
"#;

pub struct World {
    pub rig: Rig,
    pub internet: Mock,
    /// The parent proxy's port.
    pub proxy: u16,
    policy: String,
}

impl World {
    /// The model has the agent run these commands, one after another.
    pub fn scripted(script: &[&str]) -> Self {
        Self::scripted_for(rig(), script)
    }

    pub fn scripted_for(rig: Rig, script: &[&str]) -> Self {
        let script: Vec<String> = script.iter().map(|&command| command.into()).collect();
        Self::new(rig, move |request| {
            model::answer(request, &script).unwrap_or_else(|| other_sites(request))
        })
    }

    pub fn new(rig: Rig, answer: impl Fn(&Seen) -> Response<Body> + Send + Sync + 'static) -> Self {
        let internet = Mock::answering(answer);
        let proxy = start_parent_proxy(internet.port);
        let policy = format!("proxy = \"http://127.0.0.1:{proxy}\"\n{TRACKER}");
        rig.set_up(&policy);
        Self { rig, internet, proxy, policy }
    }

    pub fn add_to_policy(&self, tables: &str) {
        self.rig.apply(&format!("{}{tables}", self.policy));
    }

    pub fn with_key(self, pack: &str) -> Self {
        assert_eq!(self.rig.feed(&["secret", "add", pack], MODEL_KEY).status, 0);
        self
    }

    /// Runs an agent to its end, with nobody to answer a card.
    #[track_caller]
    pub fn run(&self, command: &[&str]) -> Done {
        let done = self.rig.esclusa(&[&["run", "--unattended", "--"], command].concat());
        assert_eq!(done.status, 0, "{done:#?}\n{}", self.rig.ok(&["audit", "activity"]));
        done
    }

    /// The home folder that agents get in the only project so far.
    pub fn agent_home(&self) -> PathBuf {
        let mut projects = fs::read_dir(self.rig.state.join("projects")).unwrap();
        projects.next().unwrap().unwrap().path().join("home")
    }

    pub fn sent_to(&self, host: &str) -> Vec<Seen> {
        self.internet.seen().into_iter().filter(|request| request.host == host).collect()
    }

    /// Everything that the model at `host` was told.
    pub fn transcript(&self, host: &str) -> String {
        self.sent_to(host).iter().map(|request| String::from_utf8_lossy(&request.body)).collect()
    }

    /// The requests that a person was asked about, or that were refused other than as not needed.
    pub fn friction(&self) -> Vec<String> {
        let smooth = |row: &Value| {
            row["code"] == "not-needed" || (row["verdict"] == "allow" && row["card"].is_null())
        };
        let rows = self.rig.journal("activity");
        rows.iter()
            .filter(|row| !smooth(row))
            .map(|row| {
                let text = |name: &str| row["request"][name].as_str().unwrap();
                format!("{} {}", text("method"), text("url"))
            })
            .collect()
    }

    #[track_caller]
    pub fn assert_no_secret_was_seen(&self) {
        for secret in [SECRET, MODEL_KEY] {
            assert_eq!(self.rig.files_holding(&self.rig.root, secret), "");
            for request in self.internet.seen() {
                assert!(!String::from_utf8_lossy(&request.body).contains(secret), "{request:?}");
            }
        }
    }
}

/// A rig that has the agents on its `PATH`.
pub fn rig() -> Rig {
    let mut rig = Rig::new(env!("CARGO_BIN_EXE_esclusa"));
    let programs = installed().join("node_modules/.bin");
    let path = format!("{}:{}:{}", programs.display(), node_folder().display(), rig.env["PATH"]);
    rig.env.insert("PATH".into(), path);
    rig
}

/// The same as an ordinary user, who may be unable to enter the checkout and so gets this npm
/// scope's packages in the rig.
pub fn unprivileged_rig(scope: &str) -> Rig {
    let mut rig = rig().unprivileged();
    let readable = rig.program("test").arg("-r").arg(installed().join("installed")).status();
    if !readable.unwrap().success() {
        let (from, to) = (installed().join("node_modules"), rig.root.join("node_modules"));
        fs::create_dir(&to).unwrap();
        let copy =
            Command::new("cp").current_dir(from).args(["-a", ".bin", scope]).arg(&to).status();
        assert!(copy.unwrap().success());
        rig.env.insert("PATH".into(), format!("{}/.bin:{}", to.display(), rig.env["PATH"]));
    }
    rig
}

/// Answers one of an agent's own dialogs, moving down until `selected` shows. Agents drop keys
/// that come too soon, so each is repeated until it has had its effect.
#[track_caller]
pub fn choose(terminal: &Pty, question: &str, selected: &str) {
    terminal.expect(question);
    let start = Instant::now();
    let shows_within = |seconds, wanted: &dyn Fn(&str) -> bool| {
        (0..seconds * 50).any(|_| {
            thread::sleep(Duration::from_millis(20));
            wanted(&terminal.screen())
        })
    };
    let press_until = |key, wanted: &dyn Fn(&str) -> bool| {
        while !wanted(&terminal.screen()) {
            assert!(start.elapsed() < PATIENCE, "stuck on this screen:\n{}", terminal.screen());
            thread::sleep(Duration::from_millis(300));
            terminal.send(key);
            shows_within(5, wanted);
        }
    };
    press_until("\x1b[B", &|screen| screen.contains(selected));
    press_until("\r", &|screen| !screen.contains(question));
}

fn installed() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/agents");
    assert!(folder.join("installed").exists(), "the agents are missing; run scripts/install-peers");
    fs::canonicalize(folder).unwrap()
}

fn node_folder() -> PathBuf {
    std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .find(|folder| folder.join("node").exists())
        .expect("Node is missing; install it and run scripts/install-peers")
}

pub fn other_sites(request: &Seen) -> Response<Body> {
    match request.host.as_str() {
        // A careless service, which echoes its caller's credential.
        "a.test" => reply(format!("{ISSUE} You are {}.\n", request.header("authorization"))),
        _ if request.path.ends_with("/hello") => model::typed("application/json", "{}".into()),
        _ => Response::builder().status(404).body(full("{}")).unwrap(),
    }
}

fn start_parent_proxy(mock: u16) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || tunnel(client, mock));
        }
    });
    port
}

fn tunnel(mut client: TcpStream, mock: u16) -> io::Result<()> {
    let mut from_client = BufReader::new(client.try_clone()?);
    from_client.by_ref().lines().map_while(Result::ok).find(String::is_empty);
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, mock))?;
    let mut from_server = server.try_clone()?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    thread::spawn(move || {
        io::copy(&mut from_client, &mut server).and(server.shutdown(Shutdown::Write))
    });
    io::copy(&mut from_server, &mut client).and(client.shutdown(Shutdown::Write))
}
