//! Chromium, with a mock for all of its internet.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Stdio},
};

use esclusa_testkit::{Mock, PASSPHRASE, Rig};
use serde_json::{Value, json};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/driver.mjs");
const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/peers/web");

pub struct Browser {
    driver: Child,
    replies: Lines<BufReader<ChildStdout>>,
    _internet: Option<Mock>,
}

impl Browser {
    pub fn open(rig: &Rig, origin: &str) -> Self {
        let internet = Mock::ok();
        let mut browser = Self::at(rig, origin, internet.port);
        browser._internet = Some(internet);
        browser
    }

    /// Every other host is at the port `internet`.
    pub fn at(rig: &Rig, origin: &str, internet: u16) -> Self {
        let mut command = rig.program("node");
        command.args([DRIVER, PEERS, origin, &internet.to_string()]);
        let mut driver = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(driver.stdout.take().unwrap()).lines();
        let mut browser = Self { driver, replies, _internet: None };
        browser.tell(&["open", ""]);
        browser
    }

    #[track_caller]
    pub fn sign_in(&mut self) {
        self.tell(&["type", "#passphrase", &format!("{PASSPHRASE}\n")]);
        self.sees("Lock everything");
    }

    #[track_caller]
    pub fn tell(&mut self, command: &[&str]) -> Value {
        writeln!(self.driver.stdin.as_mut().unwrap(), "{}", json!(command)).unwrap();
        let line =
            self.replies.next().expect("the browser did not start; run scripts/install-peers");
        let mut reply: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if let Some(error) = reply["error"].as_str() {
            panic!("{command:?}: {error}");
        }
        reply["value"].take()
    }

    /// Waits for `text`, and returns all that is on show.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> String {
        self.tell(&["sees", text]).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn visit(&mut self, fragment: &str, text: &str) -> String {
        self.tell(&["go", fragment]);
        self.sees(text)
    }

    /// Clicks the first button or link that begins with `label`, once it takes clicks.
    #[track_caller]
    pub fn press(&mut self, label: &str) {
        self.tell(&["press", label]);
    }

    #[track_caller]
    pub fn evaluate(&mut self, source: &str) -> Value {
        self.tell(&["evaluate", source])
    }

    #[track_caller]
    pub fn finds_no_barrier(&mut self) {
        assert_eq!(self.tell(&["barriers"]), json!([]));
    }

    #[track_caller]
    pub fn had_no_fault(&mut self) {
        assert_eq!(self.tell(&["faults"]), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.driver.wait();
    }
}
