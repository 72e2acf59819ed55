//! Looking after the vault, through the real binary.

#![expect(clippy::unwrap_used, reason = "tests")]

mod backup;
mod keychain;
mod keys;
mod kills;
mod rollback;
mod silence;

use std::fs;

use esclusa_protocol::record::{Event, Record};
use esclusa_testkit::{Done, Mock, Pty, Rig, Shell};

const NEW: &str = "quite another passphrase";

fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

/// With the secret `a` and a service for it.
fn rig_for(mock: &Mock) -> Rig {
    let rig = rig();
    rig.set_up(&format!(
        r#"
[credential.a]
kind = "bearer"
env = "A_TOKEN"

[service.a]
hosts = ["a.test:{}"]
credential = "a"
routes = [{{ match = "GET /status", class = "observe" }}]
"#,
        mock.port
    ));
    rig
}

fn fetch(mock: &Mock) -> String {
    format!("curl -sS -H \"Authorization: Bearer $A_TOKEN\" {}", mock.url("a.test", "/status"))
}

/// The token that the service gets.
#[track_caller]
fn injected(agent: &mut Shell, mock: &Mock) -> String {
    assert_eq!(agent.run(&fetch(mock)), "ok");
    mock.seen().pop().unwrap().header("authorization").replace("Bearer ", "")
}

/// Saves a file outside the workspace, and gives its path.
fn save(rig: &Rig, name: &str, bytes: impl AsRef<[u8]>) -> String {
    fs::write(rig.root.join(name), bytes).unwrap();
    path(rig, name)
}

fn path(rig: &Rig, name: &str) -> String {
    rig.root.join(name).display().to_string()
}

/// What the person answers from now on.
fn answer_with(rig: &Rig, passphrase: &str) {
    save(rig, "passphrase", passphrase);
}

#[track_caller]
fn add(rig: &Rig, name: &str, value: &str) {
    let done = rig.feed(&["secret", "add", name], value);
    assert_eq!(done.status, 0, "{done:?}");
}

#[track_caller]
fn change_passphrase(rig: &Rig, new: &str) {
    rig.ok(&["vault", "passphrase", "--new-passphrase-file", &save(rig, "new", new)]);
    answer_with(rig, new);
}

fn recover(rig: &Rig, key: impl AsRef<[u8]>, new: &str) -> Done {
    let (key, new) = (save(rig, "key", key), save(rig, "new", new));
    rig.esclusa(&["vault", "recover", "--recovery-key-file", &key, "--new-passphrase-file", &new])
}

#[track_caller]
fn fails(done: Done, status: i32, words: &str) {
    assert!(done.status == status && done.err.contains(words), "not {words:?}: {done:?}");
}

/// What the log says was done to the vault, one line each.
fn recorded(rig: &Rig) -> String {
    rig.ok(&["stop"]);
    let passphrase = fs::read_to_string(rig.root.join("passphrase")).unwrap();
    let key = esclusa_vault::unwrap_seed(&rig.state, passphrase.trim()).unwrap().log_reading_key();
    let (log, checkpoints) = (rig.state.join("audit"), rig.state.join("checkpoints"));
    let records = esclusa_audit::read(&esclusa_audit::Paths { log, checkpoints }, &key).unwrap();
    let what = |record: &[u8]| match serde_json::from_slice::<Record>(record).unwrap().event {
        Event::VaultChanged { what } => Some(what + "\n"),
        _ => None,
    };
    records.filter_map(|record| what(&record.unwrap())).collect()
}

/// Waits as a person would: the prompt is written a moment before the echo is turned off.
#[track_caller]
fn type_at(terminal: &Pty, prompt: &str, answer: &str) {
    terminal.expect(prompt);
    std::thread::sleep(std::time::Duration::from_millis(150));
    terminal.send(&format!("{answer}\r"));
}
