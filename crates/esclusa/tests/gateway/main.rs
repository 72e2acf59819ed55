//! The gateway's promises, through the real binary.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests")]

mod approval;
mod audit;
mod daemon;
mod grants;
mod guards;
mod history;
mod limits;
mod names;
mod openapi;
mod packs;
mod policy;
mod replies;
mod rough;
mod shape;
mod streams;
mod terminal;
mod vault;
mod witnesses;

use esclusa_testkit::{Mock, Rig};

/// `a` is curl with the placeholder, and `c` is curl alone.
const TOOLS: &str =
    r#"c() { curl -sS --path-as-is "$@"; }; a() { c -H "Authorization: Bearer $A_TOKEN" "$@"; }"#;

fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

/// A service `a` on the mock, with a route of every class.
fn policy(mock: &Mock, more: &str) -> String {
    format!(
        r#"
[credential.a]
kind = "bearer"
env = "A_TOKEN"

[service.a]
hosts = ["a.test:{}"]
credential = "a"
routes = [
  {{ match = "GET /status", class = "observe" }},
  {{ match = "GET /ok/**", class = "private-read" }},
  {{ match = "POST /search", class = "private-read" }},
  {{ match = "PUT /files/{{name}}", class = "mutate", target = "file/{{name}}" }},
  {{ match = "POST /issues/{{id}}/comments", class = "disclose", target = "issue/{{id}}" }},
  {{ match = "DELETE /issues/{{id}}", class = "irreversible", target = "issue/{{id}}" }},
  {{ match = "* /ok/admin/**", class = "deny" }},
  {{ match = "POST /tokens", class = "mint" }},
]
{more}"#,
        mock.port
    )
}

fn rig_for(mock: &Mock, more: &str) -> Rig {
    let rig = rig();
    rig.set_up(&policy(mock, more));
    rig
}

/// A session whose shell has the tools above, and `$A`, `$B` and `$X` for the mock's three names.
fn session(rig: &Rig, mock: &Mock, flags: &[&str]) -> esclusa_testkit::Shell {
    let mut shell = rig.shell(flags);
    let [a, b, x] = ["a.test", "b.test", "x.test"].map(|host| mock.url(host, ""));
    shell.run(&format!("{TOOLS}; A={a} B={b} X={x} PORT={}", mock.port));
    shell
}
