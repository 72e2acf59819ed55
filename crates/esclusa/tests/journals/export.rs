use std::{
    fs,
    time::{Duration, SystemTime},
};

use esclusa_testkit::wait_for;

use crate::{
    Follower,
    filled::user_with_records,
    world::{has, lines},
};

const EXPORT: [&str; 4] = ["audit", "export", "--cursor", "cursor"];

#[test]
fn an_export_goes_on_from_its_cursor_which_moves_only_past_what_was_written() {
    let rig = user_with_records(50);
    let cursor = rig.work.join("cursor");
    let mut full = rig.command(&EXPORT);
    assert!(!full.stdout(fs::File::create("/dev/full").unwrap()).status().unwrap().success());
    assert!(!cursor.exists());

    fs::write(&cursor, "").unwrap();
    let first = rig.ok(&EXPORT);
    assert_eq!(first, rig.ok(&["audit", "export"]));
    let first = lines(&first);
    assert!(first.iter().zip(1..).all(|(line, number)| line["v"] == 1 && line["record"] == number));
    assert_eq!(
        (&first[1]["kind"], &first[1]["event"]["verdict"]),
        (&"action".into(), &"allow".into())
    );
    let saved = fs::read_to_string(&cursor).unwrap();
    fs::write(&cursor, format!("\u{feff}{}\r\n\r\n", saved.trim())).unwrap();
    assert_eq!(rig.ok(&EXPORT), "");

    let follower = Follower::start(&rig, &EXPORT[1..]);
    rig.ok(&["unlock"]);
    assert_eq!(follower.until(|_| true)["record"], first.len() + 1);
    rig.ok(&["lock"]);
    let id = follower.until(|line| line["kind"] == "locked")["id"].to_string();
    wait_for("the cursor", || fs::read_to_string(&cursor).unwrap().contains(&id).then_some(()));
}

#[test]
fn a_cursor_of_another_log_or_a_file_that_is_none_is_refused_and_kept() {
    let rig = user_with_records(50);
    for (text, status, next) in [
        (r#"{"record":7,"id":"other"}"#, 1, "another log"),
        (r#"{"record":7000,"id":"other"}"#, 1, "another log"),
        ("my notes", 2, "is no cursor"),
    ] {
        fs::write(rig.work.join("cursor"), text).unwrap();
        let done = rig.esclusa(&EXPORT);
        assert!(done.status == status && done.out.is_empty(), "{done:?}");
        has(done.err, &[next]);
        assert_eq!(fs::read_to_string(rig.work.join("cursor")).unwrap(), text);
    }
    has(rig.esclusa(&["audit", "export", "--cursor", "no/cursor"]).err, &["make it first"]);
}

#[test]
fn pruning_past_the_cursor_is_told_once_and_pruning_up_to_it_is_no_loss() {
    let rig = user_with_records(50);
    let end = lines(&rig.ok(&EXPORT)).len();
    fs::copy(rig.work.join("cursor"), rig.work.join("behind")).unwrap();
    rig.ok(&["unlock"]);
    rig.ok(&["stop"]);
    let pruned = end + lines(&rig.ok(&EXPORT)).len();
    let segment = fs::read_dir(rig.state.join("audit")).unwrap().next().unwrap().unwrap().path();
    let long_ago = SystemTime::now() - Duration::from_hours(240);
    fs::File::open(segment).unwrap().set_modified(long_ago).unwrap();
    rig.ok(&["unlock"]);
    assert_eq!(rig.json(&["audit", "prune", "--older-than", "5d"])["pruned"]["through"], pruned);

    assert_eq!(lines(&rig.ok(&EXPORT))[0]["record"], pruned + 1);
    let behind = ["audit", "export", "--cursor", "behind"];
    let done = rig.esclusa(&behind);
    assert!(done.status == 1 && done.err.contains("pruned before they were exported"), "{done:?}");
    let given = lines(&done.out);
    assert_eq!(given[0]["event"], serde_json::json!({ "first": end + 1, "last": pruned }));
    assert!(given[0]["kind"] == "gap" && given[1]["record"] == pruned + 1);
    rig.ok(&behind);
    assert_eq!(rig.ok(&["audit", "activity", "--last", "5"]), "");
}
