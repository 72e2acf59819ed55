//! A waiting card is announced once, and an announcement answers nothing.

use std::{fs, os::unix::fs::PermissionsExt};

use esclusa_testkit::{Mock, code, full, reply, wait_for};
use serde_json::Value;

use crate::World;

fn with_webhook(hook: &Mock, keys: &str) -> World {
    let world = World::new(&format!("[notify]\nafter = '0s'\nwebhook = 'hook'\n{keys}"));
    assert_eq!(
        world
            .rig
            .feed(&["secret", "add", "hook"], &hook.url("b.test", "/topic-K3v9Qx7?auth=a"))
            .status,
        0
    );
    world
}

/// What the webhook gets for one card that is denied from elsewhere, and that card's id.
fn announced(format: &str, count: usize) -> (Vec<esclusa_testkit::Seen>, String) {
    let hook = Mock::answering(|_| reply(r#"{"approve": true, "answer": "once"}"#));
    let world = with_webhook(&hook, &format!("format = '{format}'"));
    let mut agent = world.rig.shell(&["--task", "private task"]);
    world.write(&mut agent, "private-name", "private body");
    wait_for("the announcement", || hook.seen().pop());
    let id = world.rig.answer(&["deny"])["id"].as_str().unwrap().to_owned();
    assert_eq!(code(&agent.result()), "denied-by-person");
    let seen = wait_for("the withdrawal", || Some(hook.seen()).filter(|it| it.len() >= count));
    assert!(!format!("{seen:?}").contains("private") && seen.len() == count, "{seen:?}");
    assert!(!world.rig.ok(&["audit", "export"]).contains("K3v9Qx7"));
    (seen, id)
}

#[test]
fn a_webhook_gets_one_message_that_leads_to_the_card_and_is_then_withdrawn() {
    let (seen, id) = announced("JSON", 2);
    let [first, second] =
        [0, 1].map(|index| serde_json::from_slice::<Value>(&seen[index].body).unwrap());
    assert_eq!(
        [&first["event"], &first["service"], &second["event"], &second["card"]],
        ["waiting", "chat", "withdrawn", &id]
    );
    assert_eq!(first["link"], format!("http://localhost:7373/#card={id}"));

    let (seen, id) = announced("ntfy", 2);
    assert_eq!((seen[0].header("x-sequence-id"), &*seen[1].method), (&*id, "DELETE"));
    assert_eq!(seen[1].path, format!("/topic-K3v9Qx7/{id}?auth=a"));

    let (seen, id) = announced("slack", 1);
    assert!(
        serde_json::from_slice::<Value>(&seen[0].body).unwrap()["text"]
            .as_str()
            .unwrap()
            .contains(&id)
    );
}

#[test]
fn a_notifier_that_fails_is_reported_and_silence_is_a_no() {
    let hook = Mock::answering(|_| http::Response::builder().status(500).body(full("")).unwrap());
    let world = with_webhook(&hook, "[timers]\ncard = '2s'");
    let mut agent = world.rig.shell(&[]);
    world.write(&mut agent, "ana", "one");
    assert_eq!(code(&agent.result()), "no-answer");
    wait_for("the notice", || {
        world.rig.json(&["status"])["notices"][0].as_str().filter(|it| it.contains("500")).map(drop)
    });
    assert!(world.mock.seen().is_empty());
}

#[test]
fn a_command_and_the_desktop_are_told_and_neither_is_taken_from_the_workspace() {
    let mut world = World::new("[notify]\nafter = '0s'\ncommand = ['tell']");
    let (own, log) = (world.rig.root.join("bin"), world.rig.root.join("told"));
    fs::create_dir(&own).unwrap();
    let waits = "trap 'echo closed; exit' INT; echo \"$@\"; while sleep 0.05; do :; done";
    for (name, script) in [("tell", "echo $ESCLUSA_EVENT $ESCLUSA_CLASS"), ("notify-send", waits)] {
        for (folder, script) in [(&own, script), (&world.rig.work, "echo planted")] {
            fs::write(folder.join(name), format!("#!/bin/sh\nexec >>{}\n{script}", log.display()))
                .unwrap();
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
    let path = format!("{}:{}:/usr/bin:/bin", world.rig.work.display(), own.display());
    world.rig.env.extend([
        ("PATH".into(), path),
        ("DBUS_SESSION_BUS_ADDRESS".into(), "unix:path=none".into()),
    ]);
    let told = |parts: &[&str]| {
        wait_for("the notifiers", || {
            fs::read_to_string(&log).ok().filter(|it| parts.iter().all(|part| it.contains(part)))
        })
    };
    let mut agent = world.rig.shell(&[]);
    world.write(&mut agent, "ana", "one");
    told(&["waiting disclose", "--wait", "approval needed"]);
    world.rig.answer(&["approve"]);
    assert!(!told(&["withdrawn disclose", "closed"]).contains("planted"));
}

#[test]
fn a_card_that_is_answered_soon_or_never_raised_tells_nobody() {
    let hook = Mock::ok();
    let world = with_webhook(&hook, "");
    let mut unattended = world.rig.shell(&["--unattended"]);
    world.write(&mut unattended, "ana", "one");
    assert!(unattended.result().contains(&format!("{}-1", unattended.id)));
    let patient =
        fs::read_to_string(world.rig.root.join("policy.toml")).unwrap().replace("'0s'", "'1h'");
    fs::write(world.rig.root.join("policy.toml"), patient).unwrap();
    world.rig.ok(&["policy", "apply", "../policy.toml"]);
    let mut agent = world.rig.shell(&[]);
    world.write(&mut agent, "ana", "one");
    world.rig.answer(&["approve"]);
    assert_eq!((agent.result().trim(), hook.connections()), ("ok", 0));
}
