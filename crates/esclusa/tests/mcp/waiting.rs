use esclusa_testkit::wait_for;
use serde_json::{Value, json};

use crate::{client::Client, support::recorded, world::*};

fn pending(client: &mut Client, tool: &str, arguments: &Value) -> Value {
    let outcome = client.call(tool, arguments.clone());
    assert_eq!(outcome["status"], "pending", "{outcome}");
    json!({ "id": outcome["id"] })
}

try_as!(all, a_pending_call_does_nothing_until_it_is_awaited_and_then_runs_once);
fn a_pending_call_does_nothing_until_it_is_awaited_and_then_runs_once(place: Place) {
    let world = World::new(place, AT_ONCE);
    let (mut client, delete) = (world.client(), world.request("DELETE", "/files/1"));
    let id = pending(&mut client, "http_request", &delete);
    assert_eq!(pending(&mut client, "await_approval", &id), id);
    assert_eq!(pending(&mut client, "http_request", &delete), id);
    assert_eq!(world.rig.answer(&["approve"])["id"], id["id"]);
    client.call("http_request", world.request("GET", "/ok/1"));
    assert_eq!(world.mock.paths(), ["/ok/1"]);

    let waits = [(); 3].map(|()| client.begin("await_approval", id.clone()));
    let outcomes = waits.map(|wait| client.outcome(wait));
    assert_eq!(outcomes[0]["status"], 200);
    assert!(outcomes.iter().all(|it| *it == client.call("await_approval", id.clone())));
    assert_ne!(pending(&mut client, "http_request", &delete), id);
    assert_eq!(world.mock.paths(), ["/ok/1", "/files/1"]);
}

try_as!(both, an_identical_retry_completes_a_pending_call_and_no_other_call_or_client_does);
fn an_identical_retry_completes_a_pending_call_and_no_other_call_or_client_does(place: Place) {
    let world = World::new(place, &(server("own", &[], "") + AT_ONCE));
    let (mut client, mut other) = (world.client(), world.client());
    let id = pending(&mut client, "own__wipe", &json!({ "disk": 1, "fast": true }));
    world.rig.answer(&["approve"]);
    assert_eq!(other.call("await_approval", id.clone())["code"], "invalid-arguments");
    pending(&mut other, "own__wipe", &json!({ "disk": 1, "fast": true }));
    pending(&mut client, "own__wipe", &json!({ "disk": 2, "fast": true }));
    assert!(world.received("tools/call").is_empty());

    let retry = r#"{"arguments":{"fast":true,"disk":1},"name":"own__wipe"}"#;
    client.write(format!(r#"{{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{retry}}}"#));
    assert_eq!(client.outcome(99)["tool"], "wipe");
    assert_eq!(client.call("await_approval", id)["tool"], "wipe");
    assert_eq!(world.received("tools/call").len(), 1);
}

try_as!(both, a_pending_call_that_is_denied_or_not_answered_in_time_never_runs);
fn a_pending_call_that_is_denied_or_not_answered_in_time_never_runs(place: Place) {
    let world = World::new(place, AT_ONCE);
    let (mut client, delete) = (world.client(), world.request("DELETE", "/files/1"));
    let id = pending(&mut client, "http_request", &delete);
    world.rig.answer(&["deny"]);
    assert_eq!(client.call("http_request", delete.clone())["code"], "denied-by-person");
    assert_eq!(client.call("await_approval", id)["code"], "denied-by-person");

    world.apply(&format!("{AT_ONCE}approval = '0s'"));
    let id = pending(&mut client, "http_request", &delete);
    world.rig.answer(&["approve"]);
    pending(&mut client, "await_approval", &id);

    world.apply(&format!("{AT_ONCE}card = '1s'"));
    let unanswered = wait_for("the card to expire", || {
        Some(client.call("await_approval", id.clone())).filter(|it| it["status"] != "pending")
    });
    assert_eq!((text(&unanswered["code"]), world.mock.connections()), ("no-answer", 0));
}

try_as!(both, a_client_gets_progress_while_it_waits_and_a_yes_after_it_has_left_runs_nothing);
fn a_client_gets_progress_while_it_waits_and_a_yes_after_it_has_left_runs_nothing(place: Place) {
    let world = World::new(place, "");
    let mut client = world.client();
    client.heard.clear();
    let id = client.begin("http_request", world.request("DELETE", "/files/1"));
    let (progress, card) = (client.notice("progress"), world.rig.next_card());
    assert_eq!(progress["progressToken"], id);
    has(&progress["message"], &[text(&card["id"])]);
    client.hang_up();
    has(client.hear(|it| it["id"] == id), &["cancelled"]);
    world.rig.esclusa(&["approve", text(&card["id"])]);
    world.wait_for_sessions(0);
    assert_eq!(world.mock.connections(), 0);
}

#[test]
fn the_gate_decides_again_when_a_pending_call_is_awaited() {
    let policy = server("own", &[], "");
    let world = World::new(confined(), &(policy.clone() + AT_ONCE));
    let mut client = world.client();
    let id = pending(&mut client, "own__wipe", &json!({}));
    world.rig.answer(&["approve"]);
    world.apply(&format!("{policy}wipe = {{ class = 'deny' }}"));
    assert_eq!(client.call("await_approval", id)["code"], "denied-route");
    assert!(world.received("tools/call").is_empty());
}

#[test]
fn a_call_that_is_pending_on_a_servers_start_holds_up_no_other() {
    let world = World::new(confined(), "");
    world.apply(&(server("own", &["gated", &world.mock.url("a.test", "/files/1")], "") + AT_ONCE));
    let mut client = world.client();
    let id = pending(&mut client, "own__search", &json!({}));
    world.rig.answer(&["approve"]);
    assert_eq!(client.call("own__count", json!({}))["count"], 1);
    assert_eq!(world.received("tools/call").len(), 1);
    assert_eq!(client.call("await_approval", id)["tool"], "search");
    assert_eq!(world.mock.paths(), ["/files/1"], "it started once");
}

#[test]
fn a_call_that_is_pending_on_a_host_key_holds_up_no_other() {
    let world = World::new(confined(), "");
    let host = world.host();
    world.apply(&format!(
        "{}commands = [{{ match = 'echo {{word}}', class = 'private-read' }}]\n{AT_ONCE}",
        host.table("app")
    ));
    let (mut client, echo) =
        (world.client(), |word| json!({ "host": "app", "command": format!("echo {word}") }));
    pending(&mut client, "ssh_exec", &echo("one"));
    has(world.rig.answer(&["approve"]), &["SHA256:"]);
    assert_eq!(client.call("ssh_exec", echo("two"))["output"], "two\n");
    assert_eq!(host.commands(), 1);
}

#[test]
fn an_unattended_session_is_refused_at_once() {
    let world = World::new(confined(), &server("own", &[], ""));
    let mut client = Client::start(world.command(&["--unattended"]), crate::client::USUAL);
    assert_eq!(client.call("own__wipe", json!({}))["code"], "needs-approval");
    let script = format!("curl -sS -XDELETE {}", world.mock.url("a.test", "/files/1"));
    has(client.call("own__shell", json!({ "script": script })), &["needs-approval"]);
    assert!(!recorded(&world.rig, "/verdict").contains(&"ask".into()));
}

#[test]
fn the_calls_that_a_session_keeps_waiting_have_a_limit_together() {
    let world = World::new(confined(), &server("own", &[], ""));
    let mut client = world.client();
    let many = json!({ "values": vec![0; 900_000] });
    let first = client.begin("own__hang", many.clone());
    (0..2).for_each(|_| _ = client.begin("own__hang", many.clone()));
    wait_for("the calls to arrive", || (world.received("tools/call").len() == 3).then_some(()));
    assert_eq!(client.call("own__hang", many)["code"], "too-large");
    client.cancel(first);
    assert_eq!(client.call("own__count", json!({}))["count"], 1);
}
