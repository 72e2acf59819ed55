//! Servers that are commands: what they can reach, and what is relayed.

use esclusa_testkit::{Pty, SECRET, wait_for};
use serde_json::json;

use crate::{
    client::{Client, USUAL, hello},
    support::{outside, write},
    world::*,
};

fn shell(client: &mut Client, server: &str, script: &str) -> String {
    text(&client.call(&format!("{server}__shell"), json!({ "script": script }))["output"]).into()
}

for_agents! { [confined, unconfined, confined_unprivileged, unconfined_unprivileged]
    fn a_server_holds_only_placeholders_and_its_own_requests_meet_the_gate(place) {
        let mut world = World::new(place, &server("own", &[], "env = { MODE = 'quiet' }"));
        world.rig.env.extend([("A_TOKEN".into(), SECRET.into()), ("OTHER_KEY".into(), "outside-only".into())]);
        let (mut client, url) = (world.client(), world.mock.url("a.test", ""));
        // Reversed, so that no scrubbing can be what hides it.
        let seen: String = shell(&mut client, "own", "env | rev").chars().rev().collect();
        has(&seen, &["A_TOKEN=", "MODE=quiet"]);
        assert!(!seen.contains(SECRET) && !seen.contains("outside-only"), "{seen}");
        let state = format!("cat {0}/passphrase {0}/state/vault 2>/dev/null | wc -c", world.rig.root.display());
        assert_eq!(shell(&mut client, "own", &state), "0");

        let curl = format!("curl -sS -H \"Authorization: Bearer $A_TOKEN\" {url}");
        has(shell(&mut client, "own", &format!("{curl}/ok/1")), &["for Bearer ***"]);
        assert_eq!(world.mock.seen()[0].header("authorization"), format!("Bearer {SECRET}"));
        let (card, done) = world.asked(&mut client, "own__shell", json!({ "script": format!("{curl}/files/1 -XDELETE") }), &["deny"]);
        has(&card, &["MCP server own, for", "DELETE"]);
        has(&done, &["denied-by-person"]);
        assert_eq!(world.mock.seen().len(), 1);
    }
}

for_agents! { [confined, unconfined]
    fn names_are_unique_and_short_in_any_order_and_each_server_gets_its_own(place) {
        let servers = [server("one", &["one"], ""), server("t.wo", &["two"], "").replace("[mcp.t.wo", "[mcp.'t.wo'")];
        let world = World::new(place, &servers.concat());
        let mut client = world.client();
        let names = client.names();
        let fits = |name: &String| name.len() <= 64 && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
        assert!(names.iter().all(fits) && names.iter().collect::<std::collections::HashSet<_>>().len() == 6 + 2 * 16, "{names:?}");
        let searches = names.iter().filter(|name| name.ends_with("__search"));
        let answers: Vec<_> = searches.map(|name| client.call(name, json!({}))).collect();
        assert_eq!(answers, ["one", "two"].map(|own| json!({ "tool": "search", "arguments": {}, "flags": [own] })));
        let long = names.iter().find(|name| name.starts_with("one__reports_")).unwrap();
        let (_, done) = world.asked(&mut client, long, json!({}), &["approve"]);
        assert_eq!(done["tool"], format!("reports.{}export", "quarterly.".repeat(8)));

        world.apply(&(servers[1].clone() + &servers[0]));
        let mut second = world.client();
        second.call(names.iter().rfind(|name| name.ends_with("__search")).unwrap(), json!({}));
        assert_eq!(second.names(), names);
    }

    fn annotations_results_progress_cancellation_and_notices_are_relayed(place) {
        let world = World::new(place, &server("own", &["banner"], ""));
        let mut client = world.client();
        let tools = client.tools();
        let tool = |name| tools.iter().find(|tool| tool["name"] == name).unwrap();
        assert_eq!(tool("own__peek")["annotations"], json!({ "readOnlyHint": true }));
        assert_eq!(tool("own__count")["outputSchema"]["required"], json!(["count"]));
        let deep = (0..110).fold(json!(true), |inner, _| json!({ "in": inner }));
        let arguments = json!({ "q": ["é\u{0}\"", 1.5, null, deep] });
        assert_eq!(client.call("own__search", arguments.clone())["arguments"], arguments);

        client.heard.clear();
        let id = client.begin("own__steps", json!({}));
        client.finish(id);
        let steps: Vec<_> = client.heard.drain(..).map(|it| it["params"].clone()).collect();
        assert_eq!(steps, [1.0, 2.0, 3.0].map(|step| json!({ "progressToken": id, "progress": step, "total": 3.0 })));

        let id = client.begin("own__hang", json!({}));
        wait_for("the call", || world.received("tools/call").iter().any(|it| it["name"] == "hang").then_some(()));
        client.cancel(id);
        wait_for("its cancellation", || world.received("notifications/cancelled").pop());

        for (name, params) in [
            ("tools/list_changed", json!({})),
            ("prompts/list_changed", json!({})),
            ("resources/list_changed", json!({})),
            ("resources/updated", json!({ "uri": "note://own" })),
            ("message", json!({ "level": "info", "data": "hello" })),
        ] {
            let line = json!({ "jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params });
            client.call("own__emit", json!({ "line": line.to_string() }));
            client.notice(name);
        }
    }

    fn a_prompt_or_resource_goes_only_to_the_server_that_offers_it(place) {
        let world = World::new(place, &(server("one", &["one"], "") + &server("two", &["two", "stateless"], "")));
        let mut client = world.client();
        for own in ["one", "two"] {
            assert_eq!(client.call(&format!("{own}__count"), json!({}))["count"], 1);
            for uri in [format!("note://{own}"), format!("page://{own}/7")] {
                assert_eq!(client.result("resources/read", json!({ "uri": uri }))["contents"][0]["text"], format!("from {own}"));
            }
            let prompt = client.result("prompts/get", json!({ "name": format!("{own}__greet"), "arguments": { "who": "Ana" } }));
            has(&prompt, &[own, "Ana"]);
        }
        has(client.result("prompts/list", json!({})), &["one__greet", "two__greet"]);
        assert!(client.request("resources/read", json!({ "uri": "note://private" }))["error"].is_object());
        assert_eq!(world.received("resources/read").len(), 4);
        assert_eq!(world.received("server/discover").len(), 1);
    }
}

#[test]
fn a_servers_card_is_shown_and_answered_at_its_agents_terminal() {
    let world = World::new(confined(), &server("own", &[], ""));
    let script = format!("curl -sS -XDELETE {}", world.mock.url("a.test", "/files/1"));
    let start =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello(USUAL) });
    let params = json!({ "name": "own__shell", "arguments": { "script": script } });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params });
    write(&world.rig.work, "calls", format!("{start}\n{call}\n"));
    let terminal = Pty::esclusa(
        &world.rig,
        &["run", "--", "sh", "-c", "cat calls - | esclusa mcp | grep -o 'for B[e]arer'"],
    );
    has(terminal.answer("y"), &["MCP server own", "/files/1"]);
    terminal.expect("for Bearer");
    assert_eq!(world.mock.paths(), ["/files/1"]);
}

#[test]
fn a_secret_passes_neither_from_a_server_nor_to_one() {
    let world = World::new(confined(), &server("own", &[], ""));
    write(&world.rig.work, "notes", SECRET);
    let mut client = world.client();
    assert_eq!(shell(&mut client, "own", "cat notes"), "*".repeat(SECRET.len()));
    assert_eq!(client.call("own__search", json!({ "q": SECRET }))["code"], "secret-in-request");
    has(
        client.request("resources/read", json!({ "uri": format!("page://own/{SECRET}") })),
        &["secret-in-request"],
    );
    assert_eq!(world.rig.files_holding(&world.rig.work.join("received"), SECRET), "");
    let died =
        client.call("own__shell", json!({ "script": "cat notes 2>/dev/null >&9; kill $PPID" }));
    has(&died, &["upstream-failed", "*****"]);
}

#[test]
fn a_server_cannot_show_the_agent_what_its_own_sandbox_hides() {
    let mut world = World::new(confined(), &server("own", &[], ""));
    outside(
        &world.rig,
        "mkdir kept; echo diary > kept/diary; echo KEY=dummy-Tb5Wn4Yc6Zr8 > .env; cp ../passphrase .; echo open > open",
    );
    world.rig.env.insert("ESCLUSA_PASSPHRASE_FILE".into(), "passphrase".into());
    world.rig.unattended(&[], "true");
    outside(&world.rig, "mv .env old; echo KEY=dummy-Lm2Zr8Qx7 > .env");
    let agent = "mv kept moved 2>/dev/null; exec esclusa mcp";
    let mut client = Client::start(
        world.rig.command(&["run", "--hide", "kept/diary", "--", "sh", "-c", agent]),
        USUAL,
    );
    assert_eq!(
        shell(&mut client, "own", "cat */diary .env old passphrase open 2>/dev/null"),
        "open"
    );
}

#[test]
fn a_server_with_more_scope_runs_apart_from_the_workspace_and_keeps_that_scope_to_itself() {
    let allow = "allow = ['a:files/own']";
    let servers = [
        server("own", &[], allow),
        server("near", &[], &format!("{allow}\nworkspace = true")),
        server("far", &[], "workspace = false"),
    ];
    let world = World::new(confined(), &servers.concat());
    write(&world.rig.work, "planted", "");
    let mut client = world.client();
    assert_eq!(
        ["own", "near", "far"].map(|name| shell(&mut client, name, "ls").contains("planted")),
        [false, true, false]
    );
    has(
        shell(
            &mut client,
            "own",
            &format!("curl -sS -XPUT {}", world.mock.url("a.test", "/files/own")),
        ),
        &["for Bearer"],
    );
    world.asked(&mut client, "http_request", world.request("PUT", "/files/own"), &["deny"]);

    let start =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello(USUAL) });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "near__count" } });
    let nested =
        shell(&mut client, "own", &format!("printf '%s\\n' '{start}' '{call}' | esclusa mcp"));
    has(nested, &["cannot use other servers"]);
}

#[test]
fn a_servers_requests_for_a_model_an_answer_or_folders_never_reach_the_client() {
    let world = World::new(confined(), &server("own", &[], ""));
    let mut client = world.client();
    for (method, params) in [
        ("sampling/createMessage", json!({ "messages": [], "maxTokens": 1 })),
        (
            "elicitation/create",
            json!({ "message": "Password?", "requestedSchema": { "type": "object", "properties": {} } }),
        ),
        ("roots/list", json!({})),
    ] {
        let heard = client.call("own__sample", json!({ "method": method, "params": params }));
        assert!(heard["heard"]["error"].is_object(), "{heard}");
    }
    assert!(client.heard.is_empty(), "{:?}", client.heard);
}

#[test]
fn an_answer_that_cannot_be_read_is_an_error_and_a_malformed_tool_takes_no_other_along() {
    let world = World::new(confined(), &server("own", &[], ""));
    write(&world.rig.work, "changes", r#"{"peek": {"inputSchema": 5}}"#);
    let mut client = world.client();
    assert_eq!(client.names().len(), 6 + 15);
    for rest in [
        r#""result":{"content":[{"type":"text","text":"cut in \ud83d"}]}"#,
        r#""error":"plain text""#,
        r#""error":{"code":-32000,"message":"its own"}"#,
        r#""result":{"resultType":"input_required","requestState":"x"}"#,
    ] {
        let arguments = json!({ "line": format!(r#"{{"jsonrpc":"2.0","id":ID,{rest}}}"#) });
        let answer =
            client.request("tools/call", json!({ "name": "own__emit", "arguments": arguments }));
        assert!(answer["error"].is_object(), "{answer}");
    }
}
