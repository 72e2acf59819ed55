//! What goes wrong around esclusa: crowds, stalls, resets, a full disk, the clock, kills, and time.

#![expect(clippy::unwrap_used, clippy::expect_used, clippy::disallowed_methods, reason = "tests")]

mod clock;
mod crowds;
mod endings;
mod held;
#[expect(dead_code, reason = "shared with other suites")]
#[path = "../serve/world.rs"]
mod served;
mod soak;
#[expect(dead_code, reason = "shared with other suites")]
#[path = "../remote/sshd.rs"]
mod sshd;
#[expect(dead_code, reason = "shared with other suites")]
#[path = "../tools/support.rs"]
mod support;

use std::{
    io::Read,
    process::{Child, Stdio},
};

use esclusa_testkit::{Mock, Rig, Shell};
use rustix::process::{Pid, Signal, kill_process};

/// `a.test` takes the credential, and `b.test` takes plain HTTP too.
fn policy(mock: &Mock, more: &str) -> String {
    let routes = [("GET /**", "private-read"), ("* /admin", "deny"), ("POST /**", "disclose")];
    let plain = support::open_service("b", "b.test", mock, &[("* /**", "private-read")]);
    format!("{}{plain}{more}", support::service(mock, &routes))
}

/// Its shell has `a`, which is curl with the placeholder, and the mock's address in `$A`.
fn session(rig: &Rig, mock: &Mock, flags: &[&str]) -> Shell {
    let mut shell = rig.shell(flags);
    let curl = r#"a() { curl -sS -H "Authorization: Bearer $A_TOKEN" "$@"; }"#;
    shell.run(&format!("{curl}; A={}", mock.url("a.test", "")));
    shell
}

/// A daemon that a test started itself, to give it other limits or another clock.
struct Daemon(Child);

impl Daemon {
    /// `first` is shell text that runs before it.
    fn start(rig: &Rig, first: &str) -> Self {
        let mut command = rig.program("sh");
        command.args(["-ec", &format!("{first}\nexec \"$0\" daemon")]).arg(&rig.binary);
        let (mut process, mut said) =
            (command.stderr(Stdio::piped()).spawn().unwrap(), String::new());
        process.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert_eq!(said, "");
        Self(process)
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
