//! Named actions, over MCP and as `esclusa do`.

use esclusa_testkit::{Pty, SECRET};
use serde_json::{Value, json};

use crate::{support::recorded, world::*};

fn with_actions(place: Place, more: &str) -> (World, String) {
    let world = World::new(place, "");
    let url = world.mock.url("a.test", "");
    let policy = format!(
        r#"[action.deploy]
        description = "Deploys a release"
        class = "mutate"
        target = "{{env}}"
        params.env = ["staging", "production"]
        params.version = {{ pattern = 'v[0-9]+(\.[0-9]+)*', max = 8, description = "The tag" }}
        params.count = {{ type = "number", default = 2 }}
        params.dry = {{ type = "boolean", default = false }}
        http = {{ method = "POST", url = "{url}/deploy/{{env}}", json = {{ version = "{{version}}", count = "{{count}}", dry = "{{dry}}" }} }}
        [action.remove]
        class = "private-read"
        params.path = {{ values = ["files", "admin"] }}
        http = {{ method = "DELETE", url = "{url}/{{path}}/1" }}
        [scope]
        allow = ["action:deploy/staging", "action:remove"]
        {more}"#
    );
    world.apply(&policy);
    (world, policy)
}

fn bodies(world: &World) -> Vec<Value> {
    world.mock.seen().iter().map(|seen| serde_json::from_slice(&seen.body).unwrap()).collect()
}

try_as!(both, an_action_is_a_tool_with_a_strict_schema_and_its_own_class_and_target);
fn an_action_is_a_tool_with_a_strict_schema_and_its_own_class_and_target(place: Place) {
    let (world, _) = with_actions(place, "");
    let mut client = world.client();
    let tool = client.tools().into_iter().find(|tool| tool["name"] == "deploy").unwrap();
    has(
        &tool,
        &[
            "Deploys a release",
            r#""enum":["staging","production"]"#,
            r#""maxLength":8"#,
            "The tag",
            r#""additionalProperties":false"#,
        ],
    );
    assert_eq!(tool["inputSchema"]["required"], json!(["env", "version"]));

    let good = json!({ "env": "staging", "version": "v1.2" });
    assert_eq!(client.call("deploy", good.clone())["status"], 200);
    for (key, value) in [
        ("env", json!("Staging")),
        ("env", Value::Null),
        ("version", json!("v1; id")),
        ("version", json!("v1\n")),
        ("version", json!("v1.2.3.45")),
        ("count", json!("2")),
        ("count", json!(-1)),
        ("dry", json!("yes")),
        ("url", json!("x")),
    ] {
        let mut bad = good.clone();
        bad[key] = value;
        assert_eq!(client.call("deploy", bad.clone())["code"], "invalid-arguments", "{bad}");
    }
    let live = json!({ "env": "production", "version": "v2", "count": 5, "dry": true });
    let (card, _) = world.asked(&mut client, "deploy", live, &["approve"]);
    has(
        text(&card["card"]),
        &[
            "action | deploy",
            "action:deploy/production",
            "POST https://a.test",
            r#""version":"v2""#,
        ],
    );
    assert_eq!(
        bodies(&world),
        [
            json!({ "version": "v1.2", "count": 2, "dry": false }),
            json!({ "version": "v2", "count": 5, "dry": true })
        ]
    );
    assert_eq!(world.mock.seen()[0].header("authorization"), format!("Bearer {SECRET}"));
    assert_eq!(recorded(&world.rig, "/named").iter().filter(|name| *name == "deploy").count(), 2);
}

try_as!(confined, do_lists_and_calls_actions_inside_a_sandbox_and_out);
fn do_lists_and_calls_actions_inside_a_sandbox_and_out(place: Place) {
    let (world, _) = with_actions(place, "");
    let rig = &world.rig;
    let inside = |words: &str| rig.unattended(&[], &format!("esclusa do {words}"));
    let outside = |words: &str| {
        rig.esclusa(&["do"].into_iter().chain(words.split_whitespace()).collect::<Vec<_>>())
    };
    for run in [&inside as &dyn Fn(&str) -> _, &outside] {
        has(
            run("").out,
            &[
                "deploy [count=…] [dry=…] env=staging|production version=…",
                "Deploys a release (mutate)",
            ],
        );
        let done = run("deploy env=staging version=v3 count=7 dry=true");
        assert_eq!(
            (done.status, done.out),
            (0, format!("for Bearer {}", "*".repeat(SECRET.len())))
        );
        let refused = run("--json remove path=admin");
        assert_eq!(
            (refused.status, &*esclusa_testkit::code(&refused.out)),
            (1, "denied-route"),
            "{refused:?}"
        );
        for (words, why) in [
            ("deploy env=staging", "`version`"),
            ("deploy staging", "PARAMETER=VALUE"),
            ("none", "no action"),
            ("remove path=files path=admin", "twice"),
        ] {
            let done = run(words);
            assert!(done.status == 2 && done.err.contains(why), "{words}: {done:?}");
        }
    }
    assert_eq!(bodies(&world), vec![json!({ "version": "v3", "count": 7, "dry": true }); 2]);
    has(inside("deploy env=production version=v3").err, &["--allow action:deploy/production"]);
}

#[test]
fn a_persons_own_call_shows_its_card_at_their_terminal() {
    let (world, _) = with_actions(confined(), "");
    let mut terminal = Pty::esclusa(&world.rig, &["do", "deploy", "env=production", "version=v4"]);
    has(terminal.answer("y"), &["deploy", "/deploy/production"]);
    assert_eq!((terminal.status(), world.mock.seen().len()), (Some(0), 1));
}

#[test]
fn do_outside_a_sandbox_needs_the_passphrase_and_says_so() {
    let (mut world, _) = with_actions(confined(), "");
    world.rig.env.remove("ESCLUSA_PASSPHRASE_FILE");
    let done = world.rig.esclusa(&["do", "deploy", "env=staging", "version=v1"]);
    assert!(done.status != 0 && done.err.contains("passphrase"), "{done:?}");
    assert_eq!(world.mock.connections(), 0);
}

#[test]
fn a_route_makes_an_action_stricter_and_a_new_policy_voids_one_that_waits() {
    let (world, policy) = with_actions(confined(), AT_ONCE);
    let mut client = world.client();
    let id = json!({ "id": client.call("remove", json!({ "path": "files" }))["id"] });
    assert_eq!(world.rig.answer(&["approve"])["class"], "irreversible");
    world.apply(&policy.replace("/1\"", "/2\""));
    assert_eq!(client.call("await_approval", id)["code"], "needs-retry");
    assert_eq!(world.mock.connections(), 0);
}
