use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use esclusa_testkit::{Mock, Rig, code, full, reply, wait_for};
use http::Response;
use serde_json::Value;

use crate::{rig_for, session};

fn table(witnesses: &str) -> String {
    format!("[audit]\nwitness_every = \"100ms\"\nwitness = [{witnesses}]")
}

fn verify(rig: &Rig, args: &[&str], input: &str) -> Value {
    let done = rig.feed(&[&["audit", "verify", "--json"], args].concat(), input);
    let report: Value = serde_json::from_str(&done.out).unwrap();
    assert_eq!(done.status, i32::from(report["status"] != "intact"));
    report
}

fn copy_log(rig: &Rig, from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    let folders = ["audit", "checkpoints"];
    folders.iter().for_each(|name| drop(fs::remove_dir_all(to.join(name))));
    let copied = rig.program("cp").arg("-r").args(folders.map(|it| from.join(it))).arg(to).status();
    assert!(copied.unwrap().success());
}

fn folder(rig: &Rig) -> PathBuf {
    let folder = rig.home.join("seen");
    fs::create_dir(&folder).unwrap();
    folder
}

fn bodies(witness: &Mock) -> String {
    witness.seen().iter().map(|seen| String::from_utf8_lossy(&seen.body)).collect()
}

fn complaint(rig: &Rig) -> Option<String> {
    rig.ok(&["status"]).lines().find(|line| line.contains("is behind")).map(str::to_owned)
}

#[test]
fn each_kind_of_witness_finds_a_log_that_was_put_back_or_replaced() {
    let (mock, remote) = (Mock::ok(), Mock::ok());
    let witnesses = format!(
        r#"{{ folder = "~/seen" }}, {{ command = ["tee", "-a", "~/notes"] }}, {{ url = "{}" }}"#,
        remote.url("b.test", "/notes")
    );
    // So long a pause leaves it to `stop` to send the last checkpoint.
    let rig = rig_for(&mock, &table(&witnesses).replace("100ms", "1h"));
    let (seen, notes, early) = (folder(&rig), rig.home.join("notes"), rig.root.join("early"));
    rig.ok(&["stop"]);
    copy_log(&rig, &rig.state, &early);
    session(&rig, &mock, &[]).run("a $A/ok/[1-3]");
    rig.ok(&["stop"]);
    let posted = bodies(&remote);
    let by_each = |args: &[&str]| {
        [seen.to_str().unwrap(), notes.to_str().unwrap(), "-"]
            .map(|witness| verify(&rig, &[args, &["--witness", witness]].concat(), &posted))
    };
    for report in by_each(&[]) {
        assert_eq!(
            (&report["status"], &report["witnessed"]),
            (&"intact".into(), &report["records"])
        );
    }

    copy_log(&rig, &early, &rig.state);
    let alone = verify(&rig, &[], "");
    assert_eq!(alone["status"], "intact");
    for report in by_each(&[]) {
        assert_eq!(report["first_bad_record"], alone["records"].as_u64().unwrap() + 1);
    }
    ["audit", "checkpoints"]
        .map(|it| rig.state.join(it))
        .iter()
        .for_each(|it| fs::remove_dir_all(it).unwrap());
    session(&rig, &mock, &[]).run("a $A/ok/[1-30]");
    assert_eq!(verify(&rig, &[], "")["key"], alone["key"]);
    let stranger = rig_for(&mock, "");
    for report in by_each(&[]).into_iter().chain(by_each(&[stranger.state.to_str().unwrap()])) {
        assert_eq!(report["first_bad_record"], 1, "{report}");
    }
}

#[test]
fn a_witness_that_fails_or_hangs_holds_up_nothing_and_catches_up_even_while_locked() {
    let is_up = Arc::new(AtomicBool::new(false));
    let (mock, hanging, up) =
        (Mock::ok(), Mock::raw(false, |_| std::future::pending()), is_up.clone());
    let remote = Mock::answering(move |_| match up.load(SeqCst) {
        true => reply(""),
        false => Response::builder().status(503).body(full("")).unwrap(),
    });
    let (url, stuck) = (remote.url("b.test", "/private-path"), hanging.url("x.test", "/"));
    let rig = rig_for(&mock, &table(&format!(r#"{{ url = "{url}" }}, {{ url = "{stuck}" }}"#)));
    let said = wait_for("the lag to show", || complaint(&rig));
    assert!(said.contains("b.test") && said.contains("503") && !said.contains("private"), "{said}");
    let doctor = rig.esclusa(&["doctor"]);
    assert!(doctor.status == 1 && doctor.out.contains(&said), "{doctor:?}");
    wait_for("the other to be called", || (hanging.connections() == 1).then_some(()));
    assert_eq!(session(&rig, &mock, &[]).run("a $A/status"), "ok");

    rig.ok(&["lock"]);
    is_up.store(true, SeqCst);
    wait_for("the witness to catch up", || {
        let (state, report) = (&rig.json(&["status"])["witnesses"][0], verify(&rig, &[], ""));
        (state["records"] == report["records"] && state["problem"].is_null()).then_some(())
    });
    assert_eq!(verify(&rig, &["--witness", "-"], &bodies(&remote))["status"], "intact");
}

#[test]
fn an_agent_can_neither_call_a_witness_nor_be_given_its_folder_or_script() {
    let (mock, remote) = (Mock::ok(), Mock::ok());
    let url = remote.url("b.test", "/notes");
    let witnesses = format!(
        r#"{{ folder = "~/seen" }}, {{ command = ["sh", "~/tools/send"] }}, {{ url = "{url}" }}"#
    );
    let rig = rig_for(&mock, &table(&witnesses));
    let said = wait_for("the missing folder to show", || complaint(&rig));
    assert!(said.contains("no such folder"), "{said}");
    let (seen, tools) = (folder(&rig), rig.home.join("tools"));
    fs::create_dir(&tools).unwrap();
    fs::write(tools.join("send"), "").unwrap();
    for opened in [seen, tools] {
        let done = rig.unattended(&["--write", opened.to_str().unwrap()], "echo ran");
        assert!(done.out.is_empty() && done.err.contains("the log's witness"), "{done:?}");
    }
    let mut agent = session(&rig, &mock, &["--unattended"]);
    assert_eq!(code(&agent.run(&format!("c -d x {url}"))), "denied-route");

    agent.run("echo 'touch ~/ran' > send");
    drop(agent);
    wait_for("the session to end", || (rig.json(&["status"])["sessions"] == 0).then_some(()));
    rig.apply(&table(&format!(r#"{{ command = ["sh", "{}/send"] }}"#, rig.work.display())));
    let said = wait_for("the refusal to show", || complaint(&rig));
    assert!(said.contains("an agent could write") && !rig.home.join("ran").exists(), "{said}");
}

#[test]
fn a_copy_verifies_against_a_pinned_key_and_bad_input_is_no_verdict() {
    let mock = Mock::ok();
    let (rig, stranger) = (rig_for(&mock, ""), rig_for(&mock, ""));
    rig.ok(&["stop"]);
    let copy = rig.root.join("copy");
    copy_log(&rig, &rig.state, &copy);
    let [own, other] =
        [&rig, &stranger].map(|it| it.state.join("checkpoints/key").display().to_string());
    for folder in [copy.clone(), copy.join("audit")] {
        let status = |key: &str| {
            verify(&stranger, &[folder.to_str().unwrap(), "--key", key], "")["status"].clone()
        };
        assert_eq!([status(&own), status(&other)], ["intact", "tampered"]);
    }
    for args in [["nowhere", "--json"], ["--witness", "."], ["--witness", "https://b.test/"]] {
        assert_eq!(rig.esclusa(&[&["audit", "verify"], &args[..]].concat()).status, 2, "{args:?}");
    }
    for (line, why) in [
        ("witness = [{ folder = \"here\" }]", "full path"),
        ("witness = [{ url = \"http://b.test/\" }]", "https://"),
        ("witness = [{}]", "exactly one"),
        ("keep = \"6m\"", "at least a day"),
    ] {
        fs::write(rig.work.join("bad.toml"), format!("[audit]\n{line}")).unwrap();
        let done = rig.esclusa(&["policy", "apply", "bad.toml"]);
        assert!(done.status == 2 && done.err.contains(why), "{done:?}");
    }
}
