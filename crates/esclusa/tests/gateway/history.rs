//! One history, through rotation, pruning and kills.

use std::{
    collections::HashSet,
    fs::{self, File},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use esclusa_testkit::{Mock, Rig, wait_for};
use rustix::process::{Pid, Signal, kill_process};

use crate::{policy, rig_for, session};

fn segments(rig: &Rig) -> Vec<PathBuf> {
    let files = fs::read_dir(rig.state.join("audit")).unwrap().map(|it| it.unwrap().path());
    let mut found: Vec<_> =
        files.filter(|it| it.extension().is_some_and(|it| it == "log")).collect();
    found.sort();
    found
}

/// The next daemon then starts a new segment.
fn let_days_pass(rig: &Rig, days: u64) {
    let then = SystemTime::now() - Duration::from_hours(24 * days);
    File::open(segments(rig).last().unwrap()).unwrap().set_modified(then).unwrap();
}

fn recorded(rig: &Rig) -> HashSet<String> {
    let rows = rig.journal("activity");
    rows.iter().map(|row| row["request"]["url"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn parallel_sessions_rotation_and_kills_under_load_leave_one_history_with_every_request() {
    let kills: usize = std::env::var("ESCLUSA_TEST_KILLS").map_or(6, |it| it.parse().unwrap());
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    for round in 0..kills {
        let mut agents = [session(&rig, &mock, &[]), session(&rig, &mock, &[])];
        let daemon = Pid::from_raw(rig.json(&["status"])["pid"].as_i64().unwrap() as i32).unwrap();
        let goal = mock.seen().len() + 10 + round * 37 % 60;
        for (index, agent) in agents.iter_mut().enumerate() {
            agent
                .begin(&format!("a -Z --parallel-max 8 $A/ok/{round}/{index}/[1-9999] >/dev/null"));
        }
        wait_for("the load", || (mock.seen().len() >= goal).then_some(()));
        kill_process(daemon, Signal::KILL).unwrap();
        agents.iter_mut().for_each(|agent| drop(agent.launcher.wait()));
        if round % 3 == 1 {
            let_days_pass(&rig, 2);
        }
    }
    rig.ok(&["unlock"]);
    let (recorded, sent) = (recorded(&rig), mock.paths());
    for path in &sent {
        assert!(recorded.contains(&mock.url("a.test", path)), "{path} has no record");
    }
    let report = rig.json(&["audit", "verify"]);
    assert!(report["status"] == "intact" && segments(&rig).len() > kills / 3, "{report}");
    println!("{kills} kills, {} requests, {report}", sent.len());
}

#[test]
fn only_a_person_or_their_policy_prunes_and_the_log_says_so() {
    let mock = Mock::ok();
    let mut rig = rig_for(&mock, "");
    for days in [100, 40, 2] {
        session(&rig, &mock, &[]).run(&format!("a $A/ok/{days}"));
        rig.ok(&["stop"]);
        let_days_pass(&rig, days);
    }
    rig.ok(&["unlock"]);
    let passphrase = rig.env.remove_entry("ESCLUSA_PASSPHRASE_FILE");
    assert_ne!(rig.esclusa(&["audit", "prune", "--older-than", "90d"]).status, 0);
    rig.env.extend(passphrase);
    assert_eq!(rig.esclusa(&["audit", "prune", "--older-than", "3m"]).status, 2);
    assert!(rig.ok(&["audit", "prune", "--older-than", "1y"]).contains("nothing"));
    assert_eq!(recorded(&rig).len(), 3);

    let through = rig.json(&["audit", "prune", "--older-than", "90d"])["pruned"]["through"].clone();
    let said = rig.ok(&["audit", "verify"]);
    assert!(said.contains(&format!("records 1 to {through} were pruned")), "{said}");
    assert!(rig.ok(&["audit", "events"]).contains("pruned"));
    assert_eq!(recorded(&rig).len(), 2);

    rig.apply(&policy(&mock, "[audit]\nkeep = \"30d\""));
    wait_for("the policy's pruning", || (segments(&rig).len() == 2).then_some(()));
    assert_eq!(recorded(&rig), [mock.url("a.test", "/ok/2")].into());
    fs::remove_file(&segments(&rig)[0]).unwrap();
    assert!(rig.esclusa(&["audit", "verify"]).out.starts_with("tampered"));
}
