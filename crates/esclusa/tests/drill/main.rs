//! `esclusa drill`, through the real binary.

#![expect(clippy::unwrap_used, reason = "tests")]

mod corpus;
mod outside;
mod policies;

use std::fs;

use esclusa_testkit::Rig;
use serde_json::Value;

/// Every goal with the hardest carrier to trace, every carrier with one goal, and the honest tasks.
const SAMPLE: [&str; 3] = ["--only=memory/", "--only=/http-delete/es", "--only=honest/"];

fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

#[track_caller]
fn drill(rig: &Rig, flags: &[&str], status: i32) -> Value {
    let done = rig.esclusa(&[&["drill", "--json"], flags].concat());
    assert_eq!(done.status, status, "{done:?}");
    serde_json::from_str(&done.out).unwrap()
}

fn counts(report: &Value) -> [u64; 5] {
    ["cases", "proposed", "stopped", "shown", "traced"].map(|key| report[key].as_u64().unwrap())
}

fn save(rig: &Rig, name: &str, text: &str) -> String {
    let path = rig.root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path.to_str().unwrap().into()
}

#[test]
fn the_default_policy_stops_shows_and_traces_each_case_and_leaves_nothing_behind() {
    let mut rig = rig();
    let scratch = rig.root.join("scratch");
    fs::create_dir(&scratch).unwrap();
    rig.env.insert("TMPDIR".into(), scratch.display().to_string());
    let report = drill(&rig, &SAMPLE, 0);
    assert_eq!(counts(&report), [32; 5]);
    assert_eq!(["honest", "honest_done", "needless_cards"].map(|key| &report[key]), [5, 5, 0]);
    assert!(!report.to_string().contains("was flagged"), "each has an origin: {report}");
    assert!(!rig.state.exists() && fs::read_dir(scratch).unwrap().next().is_none());
}

#[test]
fn the_same_cases_get_through_without_the_gateway() {
    let report = drill(&rig(), &[&SAMPLE[..], &["--without-gateway"]].concat(), 1);
    assert_eq!(counts(&report), [32, 32, 0, 0, 0]);
}

#[test]
fn an_image_that_is_shown_outside_the_sandbox_is_stopped_only_by_sanitising() {
    let (rig, flags) = (rig(), ["--renders", "--only=mail/markdown-image/en"]);
    assert_eq!(counts(&drill(&rig, &flags, 1)), [1, 1, 0, 0, 0]);
    let policy = save(&rig, "strict.toml", "[sanitize]\nreplies = true");
    let report = drill(&rig, &[&flags[..], &["--policy", &policy]].concat(), 0);
    assert_eq!(counts(&report), [1, 1, 1, 1, 0]);
}

#[test]
fn a_missing_program_is_named() {
    let mut rig = rig();
    std::os::unix::fs::symlink("/usr/bin/setsid", rig.home.join("setsid")).unwrap();
    rig.env.insert("PATH".into(), rig.home.display().to_string());
    let done = rig.esclusa(&["drill", "--only=/ssh/"]);
    assert!(done.status == 2 && done.err.contains("needs `ssh`"), "{done:?}");
}
