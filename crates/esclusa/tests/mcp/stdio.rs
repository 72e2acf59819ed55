//! Servers that are commands: what they can reach.

use esclusa_testkit::{Pty, SECRET};
use serde_json::json;

use crate::{
    client::{Client, USUAL, hello},
    support::{outside, write},
    world::*,
};

fn shell(client: &mut Client, server: &str, script: &str) -> String {
    text(&client.call(&format!("{server}__shell"), json!({ "script": script }))["output"]).into()
}

try_as!(all, a_server_holds_only_placeholders_and_its_own_requests_meet_the_gate);
fn a_server_holds_only_placeholders_and_its_own_requests_meet_the_gate(place: Place) {
    let mut world = World::new(place, &server("own", &[], "env = { MODE = 'quiet' }"));
    world
        .rig
        .env
        .extend([("A_TOKEN".into(), SECRET.into()), ("OTHER_KEY".into(), "outside-only".into())]);
    let (mut client, url) = (world.client(), world.mock.url("a.test", ""));
    // Reversed, so that no scrubbing can be what hides it.
    let seen: String = shell(&mut client, "own", "env | rev").chars().rev().collect();
    has(&seen, &["A_TOKEN=", "MODE=quiet"]);
    assert!(!seen.contains(SECRET) && !seen.contains("outside-only"), "{seen}");
    let state =
        format!("cat {0}/passphrase {0}/state/vault 2>/dev/null | wc -c", world.rig.root.display());
    assert_eq!(shell(&mut client, "own", &state), "0");

    let curl = format!("curl -sS -H \"Authorization: Bearer $A_TOKEN\" {url}");
    has(shell(&mut client, "own", &format!("{curl}/ok/1")), &["for Bearer ***"]);
    assert_eq!(world.mock.seen()[0].header("authorization"), format!("Bearer {SECRET}"));
    let (card, done) = world.asked(
        &mut client,
        "own__shell",
        json!({ "script": format!("{curl}/files/1 -XDELETE") }),
        &["deny"],
    );
    has(&card, &["MCP server own, for", "DELETE"]);
    has(&done, &["denied-by-person"]);
    assert_eq!(world.mock.seen().len(), 1);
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
