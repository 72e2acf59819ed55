//! Where secrets come from, where they go and where they may not, through the real binary.

#![expect(clippy::unwrap_used, reason = "tests")]

mod issued;
mod managers;
mod outbound;
mod placeholders;
mod places;

use esclusa_testkit::{Mock, Rig, Shell};

/// Each character here must be escaped in a path, a form or JSON.
const AWKWARD: &str = "dummy &=+/?#%\"\\:K3v9Qx7Lm2";

fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

#[track_caller]
fn add(rig: &Rig, name: &str, value: &str) {
    let added = rig.feed(&["secret", "add", name], value);
    assert_eq!(added.status, 0, "{added:?}");
}

/// The service `a` on the mock. Its `write` route is in scope, and so is reading `b.test`.
fn service(mock: &Mock, credentials: &str, more: &str) -> String {
    format!(
        r#"
[scope]
allow = ["web:b.test", "a:write"]
[service.a]
hosts = ["a.test:{}"]
credential = {credentials}
routes = [
  {{ match = "GET /**", class = "private-read" }},
  {{ match = "POST /search", class = "private-read" }},
  {{ match = "POST /write", class = "disclose" }},
]
{more}
"#,
        mock.port
    )
}

/// The service with one credential, whose placeholder is `$P`.
fn rig_for(mock: &Mock, credential: &str) -> Rig {
    let rig = rig();
    rig.set_up(&service(mock, "'a'", &format!("[credential.a]\nenv = 'P'\n{credential}")));
    rig
}

/// `c` is curl, and `$A` and `$B` are the mock under two names.
fn session(rig: &Rig, mock: &Mock, flags: &[&str]) -> Shell {
    let mut shell = rig.shell(flags);
    let [a, b] = ["a.test", "b.test"].map(|host| mock.url(host, ""));
    shell.run(&format!(r#"c() {{ curl -sS --path-as-is "$@"; }}; A={a} B={b}"#));
    shell
}

fn token(prefix: &str, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    prefix.chars().chain((0..length).map(|_| random.alphanumeric())).collect()
}
