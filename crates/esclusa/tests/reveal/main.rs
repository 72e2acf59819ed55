//! `esclusa reveal`, through the real binary and against the programs that show documents.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests")]

mod browser;
mod command;
mod limits;
mod office;
mod pdf;
mod pixels;

use std::{
    io::Write,
    process::{Command, Output, Stdio},
};

use esclusa_content::reveal::Revealed;

/// With no home and no environment, as the daemon runs it.
fn run(args: &[&str], input: &[u8]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_esclusa"));
    command.arg("reveal").args(args).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // It may refuse before it has read everything.
    let _ = child.stdin.take().unwrap().write_all(input);
    child.wait_with_output().unwrap()
}

#[track_caller]
fn reveal(media_type: &str, input: impl AsRef<[u8]>) -> Revealed {
    let output = run(&["-", "--json", "--type", media_type], input.as_ref());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn refusal(args: &[&str], input: impl AsRef<[u8]>) -> String {
    let output = run(args, input.as_ref());
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{message}");
    message
}

/// Each finding as `how: text`.
fn findings(revealed: &Revealed) -> Vec<String> {
    revealed.hidden.iter().map(|found| format!("{}: {}", found.how, found.text)).collect()
}
