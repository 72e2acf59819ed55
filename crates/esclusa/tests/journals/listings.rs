use std::io::{BufRead, BufReader};

use esclusa_testkit::{Pty, Rig};
use serde_json::{Value, json};

use crate::{
    Follower,
    filled::user_with_records,
    world::{World, has, lines},
};

fn column(rig: &Rig, args: &[&str], key: &str) -> Value {
    lines(&rig.ok(&[&["audit"], args, &["--json"]].concat()))
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

#[test]
fn a_row_says_which_rule_scope_grant_or_person_decided_and_filters_find_it() {
    let world = World::new("");
    let (rig, task) = (&world.rig, format!("Read {}", world.url("sub.a.test/brief")));
    let mut agent = world.agent(&["--allow", "chat:cy", "--task", &task]);
    agent.reads("a.test/issues/1");
    agent.reads("sub.a.test/brief");
    agent.sends("b.test/to/ana", "one");
    agent.sends("b.test/to/cy", "two");
    agent.meets("b.test/to/eve", Some("three"), &["approve", "--session"]);
    agent.sends("b.test/to/eve", "four");
    assert_eq!(agent.tries("a.test/admin/x"), "denied-route");
    rig.ok(&["revoke", &agent.shell.id, "--grant", "chat:eve"]);
    rig.ok(&["revoke", &agent.shell.id]);
    let deciders = json!([
        "rule 7",
        "the URL in the task",
        "the policy's scope chat:ana",
        "the launch's scope chat:cy",
        "a person (command, no terminal)",
        "the grant of chat:eve",
        "rule 2"
    ]);
    assert_eq!(column(rig, &["activity", "--last", "9"], "decided_by"), deciders);
    for (flags, rows) in [
        (&["--service", "forge"][..], &[0, 6][..]),
        (&["--service", "sub.a.test", "--since", "1h"], &[1]),
        (&["--verdict", "ask"], &[4]),
        (&["--class", "disclose", "--last", "1"], &[5]),
        (&["--session", &agent.shell.id[..5], "FOUR"], &[5]),
        (&["--until", "2020-01-01"], &[]),
    ] {
        let wanted = Value::from_iter(rows.iter().map(|&row| deciders[row].clone()));
        assert_eq!(
            column(rig, &[&["activity"], flags].concat(), "decided_by"),
            wanted,
            "{flags:?}"
        );
    }

    let session = rig.journal("sessions").remove(0);
    let steps = session["history"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(steps.map(|it| json!([
            it["change"],
            it["what"],
            it["until"].is_string()
        ]))),
        json!([
            ["granted", "chat:cy", false],
            ["granted", "chat:eve", true],
            ["revoked", "chat:eve", false]
        ])
    );
    assert!(session["authorised"] == session["started"] && session["ended"].is_string());
    rig.ok(&["lock"]);
    assert_eq!(
        column(rig, &["events"], "kind"),
        json!(["unlocked", "secret-changed", "policy-applied", "locked"])
    );
    for (flags, next) in [
        (&["--since", "soon"][..], "such as 2h"),
        (&["--since", "1h", "--until", "2h"], "swap them"),
        (&["--verdict", "no"], "allow, ask, deny"),
    ] {
        let done = rig.esclusa(&[&["audit", "activity"], flags].concat());
        assert!(done.status == 2 && done.err.contains(next), "{done:?}");
    }
}

#[test]
fn following_shows_a_waiting_card_its_answer_at_a_terminal_a_pause_and_an_end() {
    let world = World::new("[limits]\nrefusals_per_minute = 1");
    let rig = &world.rig;
    let [activity, sessions] = ["activity", "sessions"].map(|name| Follower::start(rig, &[name]));
    let (refused, read) = (world.url("a.test/admin/[1-2]"), world.url("a.test/issues/1"));
    let script = format!("curl -s '{refused}'; curl -s {read}");
    let mut terminal = Pty::esclusa(rig, &["run", "--", "sh", "-c", &script]);
    let waiting = activity.until(|row| row["outcome"] == "unanswered");
    assert_eq!(sessions.until(|row| row["history"][0]["change"] == "paused")["ended"], Value::Null);
    terminal.answer("y");
    let done = activity.until(|row| row["outcome"] == "done");
    assert!(done["id"] == waiting["id"] && done["duration_ms"].is_u64());
    has(&done["decided_by"], &["a person (run, pts/"]);
    assert_eq!(sessions.until(|row| row["ended"].is_string())["history"][1]["change"], "resumed");
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn a_reader_that_leaves_ends_a_listing_quietly() {
    let rig = user_with_records(4000);
    for args in [&["audit", "activity"][..], &["audit", "sessions", "--follow"]] {
        let mut child = rig.command(args).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
