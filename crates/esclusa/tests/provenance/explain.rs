//! `esclusa explain`, for one action.

use std::fs;

use crate::world::{World, has};

#[test]
fn it_gives_the_class_the_verdict_the_rule_and_the_route_and_sends_nothing() {
    let world = World::new(
        "[mcp.mail]\ncommand = ['true']\ntools.send = { class = 'disclose', target = 'to' }",
    );
    let comment = world.url("a.test/issues/7/comments");
    has(
        world.rig.ok(&["explain", "post", &comment, "--body", "hello"]),
        &[
            "ask, by rule 5",
            "disclose",
            "forge:issue/7",
            "POST /issues/{id}/comments: disclose (policy)",
            "--allow forge:issue/7",
        ],
    );
    assert_eq!(
        world.rig.json(&["explain", "POST", &comment, "--allow", "forge:issue/7"])["verdict"],
        "allow"
    );
    assert_eq!(
        world.rig.json(&["explain", "mcp", "mail", "send", r#"{"to": ["ana"]}"#])["targets"][0],
        "mail:ana"
    );
    assert_eq!(world.rig.json(&["explain", "api.github.com/user"])["class"], "observe");
    assert_eq!(world.rig.esclusa(&["explain", &world.url("a.test/admin/a")]).status, 1);
    assert_eq!(world.rig.esclusa(&["explain", "ssh", "nowhere", "ls"]).status, 2);
    assert_eq!((world.mock.connections(), world.rig.journal("activity").len()), (0, 0));
}

#[test]
fn a_policy_file_can_be_tried_before_it_is_applied() {
    let rig = esclusa_testkit::Rig::new(env!("CARGO_BIN_EXE_esclusa"));
    let policy = "[service.github]\npack = 'github'\n[ssh.app]\naddress = 'a.test'\nuser = 'u'\ncredential = 'k'\n\
                  commands = [{ exact = 'uptime -p', class = 'private-read' }]";
    fs::write(rig.work.join("p.toml"), policy).unwrap();
    let explain = |action: &[&str]| rig.ok(&[&["explain", "--policy", "p.toml"], action].concat());
    has(
        explain(&["api.github.com/repos/acme/widget/issues"]),
        &["allow, by rule 7", "(pack github)"],
    );
    has(explain(&["ssh", "app", "uptime -p"]), &["allow, by rule 7"]);
    has(explain(&[]), &["app uptime -p: private-read (policy)"]);
    assert!(!rig.state.exists());
}
