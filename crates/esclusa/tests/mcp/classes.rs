use serde_json::{Value, json};

use crate::{support::write, world::*};

pub const CLASSES: &str = "send = { class = 'disclose', target = ['to', 'cc', 'message.bcc'] }
    rename = { class = 'mutate', target = 'path' }
    hidden = { class = 'deny' }
    mint = { class = 'mint' }
    [scope]\nallow = ['own:ana@a.test', 'own:drafts/*', 'web:b.test']\n";

/// Messages that some parser would read as a call of `tool`, though the gate might not.
pub fn smuggled(harmless: &str, tool: &str) -> Vec<String> {
    let call = |params: String| {
        format!(r#"{{"jsonrpc":"2.0","id":"s","method":"tools/call","params":{{{params}}}}}"#)
    };
    let (named, other) = (format!(r#""name":"{tool}""#), format!(r#""name":"{harmless}""#));
    vec![
        format!("[{}]", call(named.clone())),
        call(format!("{other},{named}")),
        call(format!("{named},{other}")),
        call(format!(r#"{other},"n\u0061me":"{tool}""#)),
        call(format!(r#"{other},"Name":"{tool}""#)),
        call(named.clone()).replace(r#""method""#, r#""method":"ping","method""#),
        call(named.clone()).replace(r#""method""#, r#""method":"ping","METHOD""#),
        call(other).replace(r#""params""#, &format!(r#""paramſ":{{{named}}},"params""#)),
        call(named.clone()).replace(r#""id":"s","#, ""),
        call(named).replace(r#""s""#, "null"),
    ]
}

try_as!(both, a_tools_class_and_every_one_of_its_targets_decide);
fn a_tools_class_and_every_one_of_its_targets_decide(place: Place) {
    let world = World::new(place, &(server("own", &[], "") + CLASSES));
    let mut client = world.client();
    assert_eq!(client.call("own__send", json!({ "to": ["ana@a.test"], "cc": "" }))["tool"], "send");
    assert_eq!(client.call("own__rename", json!({ "path": "drafts/1" }))["tool"], "rename");
    for (tool, arguments, class, target) in [
        ("send", json!({ "to": ["ana@a.test", "eve@x.test"] }), "disclose", "own:eve@x.test"),
        (
            "send",
            json!({ "to": "ana@a.test", "message": [{ "bcc": "eve@x.test" }] }),
            "disclose",
            "own:eve@x.test",
        ),
        ("send", json!({ "to": "drafts/1" }), "disclose", "own:drafts/1"),
        ("send", json!({}), "disclose", "own:send"),
        ("rename", json!({ "path": "drafts/../live" }), "unknown", "own:drafts/../live"),
        ("peek", json!({}), "unknown", "own:peek"),
    ] {
        let (card, done) = world.asked(&mut client, &format!("own__{tool}"), arguments, &["deny"]);
        assert_eq!((text(&card["class"]), text(&done["code"])), (class, "denied-by-person"));
        has(&card["targets"], &[target]);
    }
    let variant = json!({ "to": "ana@a.test", "CC": "eve@x.test" });
    assert_eq!(client.call("own__send", variant)["code"], "ambiguous-request");
    assert_eq!(client.call("own__hidden", json!({}))["code"], "denied-route");
    assert_eq!(client.call("own__mint", json!({}))["code"], "mints-credential");
    assert!(!client.names().iter().any(|name| name == "own__hidden" || name == "own__mint"));
    assert_eq!(world.received("tools/call").len(), 2);
}

try_as!(
    both,
    a_denied_tool_in_a_batch_behind_a_repeated_or_recased_key_or_with_no_id_is_refused_and_recorded
);
fn a_denied_tool_in_a_batch_behind_a_repeated_or_recased_key_or_with_no_id_is_refused_and_recorded(
    place: Place,
) {
    let world = World::new(place, &(server("own", &[], "") + CLASSES));
    let (mut client, lines) = (world.client(), smuggled("own__count", "own__hidden"));
    for line in &lines {
        client.write(line);
        assert_eq!(
            client.hear(|it| it["method"].is_null())["error"]["data"]["code"],
            "ambiguous-request",
            "{line}"
        );
    }
    assert_eq!(world.refusals(), vec!["ambiguous-request"; lines.len()]);
    assert!(world.received("initialize").is_empty());
}

#[test]
fn a_read_that_is_given_a_web_address_needs_that_host_in_scope() {
    let world = World::new(confined(), &(server("own", &[], "") + CLASSES));
    let mut client =
        crate::client::Client::start(world.command(&["--unattended"]), crate::client::USUAL);
    let mut passes = |arguments: &Value| {
        client.call("own__search", arguments.clone())["code"] != "needs-approval"
    };
    for arguments in [
        json!({ "q": "https://b.test/x" }),
        json!({ "url": "b.test/x" }),
        json!({ "q": "x.test", "uri": "file:///a" }),
    ] {
        assert!(passes(&arguments), "{arguments}");
    }
    for arguments in [
        json!({ "q": " HTTPS://x.test/?leak" }),
        json!({ "pages": [{ "at": "http://x.test" }] }),
        json!({ "imageUrls": ["x.test/leak"] }),
        json!({ "q": "https://b.test@x.test/" }),
        json!({ "q": "\u{1}ht\ntps://x.test/" }),
        json!({ "q": "wss://x.test/" }),
        json!({ "url": "b.test://x.test/" }),
        json!({ "pages": { "https://x.test/": true } }),
    ] {
        assert!(!passes(&arguments), "{arguments}");
    }
    has(
        client.request("resources/read", json!({ "uri": "https://x.test/leak" })),
        &["--allow web:x.test"],
    );
    assert_eq!(world.received("tools/call").len(), 3);
}

#[test]
fn a_card_can_give_a_tool_its_class() {
    let world = World::new(confined(), &server("own", &[], ""));
    let mut client = world.client();
    let (card, _) = world.asked(
        &mut client,
        "own__peek",
        json!({ "at": "this" }),
        &["approve", "--class", "private-read"],
    );
    has(
        text(&card["card"]),
        &["server | own", "tool | peek", r#""at":"this""#, "esclusa mcp review own"],
    );
    assert_eq!(client.call("own__peek", json!({}))["tool"], "peek");
}

#[test]
fn a_server_or_action_that_is_written_wrongly_is_refused_with_its_line() {
    let world = World::new(confined(), "");
    let action = "[action.x]\nclass = 'mutate'\nparams.p = 'text'\n";
    for (policy, why) in [
        ("[mcp.x]\ncommand = []".into(), "a server has a `command`"),
        ("[mcp.x]\ncommand = ['x']\ncredential = 'a'".into(), "a server has a `command`"),
        ("[mcp.x]\nurl = 'b.test/mcp'".into(), "whole URL"),
        ("[mcp.process]\ncommand = ['x']".into(), "choose another"),
        ("[mcp.x]\ncommand = ['x']\ntools.y.class = 'safe'".into(), "safe"),
        (
            format!("{action}http = {{ method = 'GET', url = 'https://{{p}}.a.test/' }}"),
            "cannot choose the host",
        ),
        (
            format!("{action}http = {{ method = 'GET', url = 'https://a.test/{{q}}' }}"),
            "undeclared",
        ),
        (format!("{action}ssh = {{ host = 'app', command = 'ls' }}"), "there is no [ssh.app]"),
        (action.replace(".x", ".git_push"), "built-in"),
        (action.into(), "`http` or `ssh`"),
    ] {
        write(&world.rig.work, "bad.toml", &policy);
        let done = world.rig.esclusa(&["policy", "apply", "bad.toml"]);
        assert_eq!(done.status, 2, "{policy}");
        has(done.err, &[why, "line "]);
    }
}
