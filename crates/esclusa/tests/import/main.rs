//! `esclusa import`, through the real binary, in a scratch home with an empty environment.

#![expect(clippy::unwrap_used, reason = "tests")]

mod asking;
mod fuzz;
mod install;
mod logins;
mod mcp;
mod project;
mod review;
mod ssh;
mod variables;

use std::{fs, path::Path};

use esclusa_testkit::{Done, Rig};
use serde_json::Value;

fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

/// The same for the same seed, and in every token's middle.
fn random(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let rest: String = (6..length).map(|_| random.alphanumeric()).collect();
    format!("{MARK}{rest}")
}

const MARK: &str = "q7Z3k9";

fn token(seed: u64) -> String {
    random(seed, 32)
}

fn github_token(seed: u64) -> String {
    format!("ghp_{}", random(seed, 36))
}

fn set(rig: &mut Rig, variables: &[(&str, &str)]) {
    rig.env.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
}

fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Every import of these tests is checked for a value in its output.
#[track_caller]
fn import(rig: &Rig, flags: &[&str]) -> Done {
    let done = rig.esclusa(&[&["import"], flags].concat());
    assert!(!done.out.contains(MARK) && !done.err.contains(MARK), "{done:?}");
    done
}

#[track_caller]
fn report(rig: &Rig, flags: &[&str]) -> Value {
    let done = import(rig, &[flags, &["--json"]].concat());
    assert_eq!(done.status, 0, "{done:?}");
    serde_json::from_str(&done.out).unwrap()
}

/// `NAME OUTCOME HOST...` for each finding, in order of name.
#[track_caller]
fn outcomes(rig: &Rig, flags: &[&str]) -> Vec<String> {
    let line = |finding: &Value| {
        let hosts = finding["hosts"].as_array().unwrap();
        let words = [&finding["name"], &finding["outcome"]].into_iter().chain(hosts.first());
        words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let report = report(rig, flags);
    let mut lines: Vec<_> = report["findings"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn secrets(rig: &Rig) -> Vec<String> {
    rig.ok(&["secret", "list"]).lines().map(str::to_owned).collect()
}

/// The vault refuses to rotate a secret to the value that it has.
fn holds(rig: &Rig, name: &str, value: &str) -> bool {
    rig.feed(&["secret", "rotate", name], value).err.contains("that is the value it has")
}

/// Runs a real agent, `gh` or `aws` in the scratch home, with no network.
#[track_caller]
fn peer(rig: &Rig, words: &[&str]) -> String {
    let peers = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers");
    let [agents, python] = ["agents/node_modules/.bin", "python/bin"].map(|it| peers.join(it));
    let path = format!("{}:{}:{}", agents.display(), python.display(), env!("PATH"));
    let mut command = rig.program("unshare");
    let output = command.env("PATH", path).arg("-rn").args(words).output().unwrap();
    assert!(
        output.status.success(),
        "{words:?} failed; is it installed by scripts/test? {output:?}"
    );
    String::from_utf8(output.stdout).unwrap()
}
