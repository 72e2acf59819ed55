//! Secrets that come from a command, and secrets that are replaced.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use esclusa_testkit::{Mock, SECRET, code, reply, wait_for};

use crate::{rig_for, session};

fn script(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn echo() -> Mock {
    Mock::answering(|seen| reply(seen.header("authorization").to_owned()))
}

#[test]
fn a_commands_output_is_cached_then_fetched_again_and_never_while_locked() {
    let mock = echo();
    let mut rig =
        rig_for(&mock, "kind = 'bearer'\ncommand = ['~/bin/manager', 'get']\ncache = '1h'");
    rig.env.insert("MANAGER_SESSION".into(), "open".into());
    script(
        &rig.home.join("bin/manager"),
        "echo $1 $MANAGER_SESSION >>runs; cat value; echo a note; sleep 5 &",
    );
    let runs = || fs::read_to_string(rig.home.join("runs")).unwrap_or_default();
    let last = || mock.seen().pop().unwrap().header("authorization").to_owned();
    fs::write(rig.home.join("value"), "the-first-value\r\n").unwrap();

    let mut shell = session(&rig, &mock, &["--unattended"]);
    assert_eq!(code(&shell.run("c -X DELETE $A/x")), "needs-approval");
    assert_eq!(runs(), "", "only an allowed action runs it");
    let replies = shell.run("for i in $(seq 10); do c $A/x & done; wait");
    assert_eq!(replies, "Bearer ***************".repeat(10));
    assert_eq!((&*last(), &*runs()), ("Bearer the-first-value", "get open\n"));
    assert_eq!(code(&shell.run("c $B/?the-first-value")), "secret-in-request");

    let policy = rig.ok(&["policy", "show"]).replace("1h", "300ms");
    fs::write(rig.root.join("policy.toml"), policy).unwrap();
    rig.ok(&["policy", "apply", "../policy.toml"]);
    shell.run("c $A/x");
    fs::write(rig.home.join("value"), "the-second-value\n").unwrap();
    wait_for("the new value", || {
        (!shell.run("c $A/x").is_empty() && last().contains("second")).then_some(())
    });

    rig.ok(&["lock"]);
    let before = (runs(), mock.seen().len());
    assert_eq!(code(&shell.run("sleep 0.4; c $A/x")), "vault-locked");
    assert_eq!((runs(), mock.seen().len()), before);
    assert_eq!(rig.files_holding(&rig.state, "-value"), "");
}

#[test]
fn a_command_that_fails_sends_nothing_and_shows_nothing_that_it_printed() {
    let cases = [
        ("echo half-a-secret; echo half-a-secret >&2; exit 3", "failed"),
        ("true", "printed nothing"),
        ("yes half-a-secret", "more than 64 KiB"),
    ];
    for (text, words) in cases {
        let mock = echo();
        let rig = rig_for(&mock, "kind = 'bearer'\ncommand = ['~/manager']");
        script(&rig.home.join("manager"), text);
        let refusal = session(&rig, &mock, &[]).run("c $A/x");
        assert_eq!(code(&refusal), "secret-unavailable");
        assert!(
            refusal.contains(words) && !refusal.contains("half-a") && mock.seen().is_empty(),
            "{refusal}"
        );
    }
}

#[test]
fn an_agent_cannot_choose_what_runs_outside() {
    let mock = echo();
    let mut rig = rig_for(&mock, "kind = 'bearer'\ncommand = ['manager']");
    let (work, home, marker) = (rig.work.clone(), rig.home.clone(), rig.root.join("ran"));
    let path = format!(
        "{0}/bin:{1}/link:bin:{1}/bin:{2}",
        work.display(),
        home.display(),
        rig.env["PATH"]
    );
    rig.env.extend([("PATH".into(), path), ("BASH_ENV".into(), format!("{}/rc", work.display()))]);
    std::os::unix::fs::symlink(work.join("bin"), home.join("link")).unwrap();
    script(&home.join("bin/manager"), "bash -c 'helper 2>/dev/null; echo the-real-value'");
    for planted in ["bin/manager", "bin/helper", "rc"] {
        script(&work.join(planted), &format!("touch {}", marker.display()));
    }
    session(&rig, &mock, &[]).run("c $A/x");
    assert_eq!(mock.seen()[0].header("authorization"), "Bearer the-real-value");

    for command in [format!("['{}/rc']", work.display()), "['sh', '~/link/helper']".into()] {
        rig.apply(&crate::service(
            &mock,
            "'a'",
            &format!("[credential.a]\nkind = 'bearer'\ncommand = {command}"),
        ));
        assert!(
            session(&rig, &mock, &[]).run("c $A/x").contains("an agent can write"),
            "{command}"
        );
    }
    assert!(!marker.exists());
}

#[test]
fn a_rotated_secret_is_used_at_once_and_its_old_value_stays_guarded() {
    let mock = Mock::answering(|_| reply(SECRET));
    let rig = rig_for(&mock, "kind = 'bearer'");
    let mut shell = session(&rig, &mock, &[]);
    assert_eq!(rig.feed(&["secret", "rotate", "typo"], "the-next-secret").status, 2);
    assert_eq!(rig.feed(&["secret", "rotate", "a"], SECRET).status, 2);
    assert_eq!(rig.feed(&["secret", "rotate", "a"], "the-next-secret").status, 0);
    rig.ok(&["lock"]);
    assert_eq!(rig.ok(&["secret", "list"]), "a\n");
    assert_eq!(shell.run("c $A/x"), "*".repeat(SECRET.len()));
    assert_eq!(mock.seen()[0].header("authorization"), "Bearer the-next-secret");
    assert_eq!(code(&shell.run(&format!("c $B/?{SECRET}"))), "secret-in-request");
}

#[test]
fn an_old_policy_file_that_is_put_back_has_no_effect_and_is_noticed() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "kind = 'bearer'");
    let (copy, read) =
        (rig.state.join("policy.toml"), format!("curl -sS {}", mock.url("b.test", "/")));
    let old = fs::read(&copy).unwrap();
    rig.apply("");
    assert!(!rig.ok(&["status"]).contains("not the policy in force"));
    fs::write(&copy, old).unwrap();
    let done = rig.unattended(&[], &read);
    assert_eq!(code(&done.out), "needs-approval");
    assert!(
        [done.err, rig.ok(&["status"])].iter().all(|said| said.contains("not the policy in force"))
    );
}
