//! A PostgreSQL of the test's own.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Stdio},
};

use esclusa_testkit::{Rig, wait_for};
use rustix::process::{Pid, Signal, kill_process};

use crate::{support::free_port, world::rig};

pub struct Postgres {
    process: Option<Child>,
    port: u16,
    /// It does not run as root.
    owner: Rig,
}

fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let found = versions.map(|it| it.path().join("bin").join(name)).filter(|it| it.exists()).max();
    found.expect("PostgreSQL is missing: run scripts/install-peers")
}

impl Postgres {
    pub fn new() -> Self {
        let owner = rig().unprivileged();
        let made = owner
            .program(program("initdb"))
            .args(["-D", "data", "-U", "esclusa", "-A", "trust", "--no-sync"])
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        let mut database = Self { process: None, port: free_port(), owner };
        database.start();
        database
    }

    pub fn url(&self) -> String {
        format!("postgres://esclusa@127.0.0.1:{}/postgres", self.port)
    }

    pub fn start(&mut self) {
        let mut command = self.owner.program(program("postgres"));
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        self.process = Some(command.stderr(Stdio::null()).spawn().unwrap());
        wait_for("PostgreSQL", || self.sql("SELECT 1"));
    }

    pub fn sql(&self, statement: &str) -> Option<String> {
        let output = self
            .owner
            .program(program("psql"))
            .args([&self.url(), "-Atc", statement])
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    /// As in a crash.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), Signal::QUIT).unwrap();
            process.wait().unwrap();
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
