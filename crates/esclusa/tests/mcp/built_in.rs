use esclusa_testkit::{Mock, SECRET, full, reply};
use serde_json::json;

use crate::{
    support::{recorded, service},
    world::*,
};

try_as!(all, http_request_adds_the_secret_unseen_and_meets_the_gate);
fn http_request_adds_the_secret_unseen_and_meets_the_gate(place: Place) {
    let world = World::new(place, "");
    let mut client = world.client();
    let read = client.call("http_request", world.request("GET", "/ok/1?q=2"));
    has(text(&read["output"]), &[&format!("\nfor Bearer {}\n", "*".repeat(SECRET.len()))]);
    assert_eq!(world.mock.seen()[0].header("authorization"), format!("Bearer {SECRET}"));

    let mut write = world.request("PUT", "/files/notes");
    (write["body"], write["headers"]) = ("new text".into(), json!({ "x-kind": "draft" }));
    write["reason"] = "to save\u{1b}[2J it".into();
    let (card, done) = world.asked(&mut client, "http_request", write.clone(), &["approve"]);
    has(text(&card["card"]), &["agent says | to save", "new text", "x-kind: draft", "mutate"]);
    assert!(!text(&card["card"]).contains('\u{1b}'));
    assert_eq!((&done["status"], &world.mock.seen()[1].body[..]), (&json!(200), &b"new text"[..]));

    let denied = client.call("http_request", world.request("GET", "/admin/users"));
    assert_eq!((text(&denied["code"]), &denied["rule"]), ("denied-route", &json!(2)));
    assert!(
        recorded(&world.rig, "/id").iter().any(|id| denied["action"] == *id)
            && denied["next"].is_string()
    );
    write["body"] = SECRET.into();
    assert_eq!(client.call("http_request", write)["code"], "secret-in-request");
    assert_eq!(world.mock.paths(), ["/ok/1?q=2", "/files/notes"]);
}

try_as!(both, a_call_with_an_unknown_field_a_wrong_value_or_a_long_one_is_refused_whole);
fn a_call_with_an_unknown_field_a_wrong_value_or_a_long_one_is_refused_whole(place: Place) {
    let world = World::new(place, "");
    let (mut client, url) = (world.client(), world.mock.url("a.test", "/ok/1"));
    let tools = client.tools();
    let own = "list_capabilities http_request ssh_exec git_push request_credential await_approval \
        quarantine_read quarantine_extract quarantine_show memory_save memory_recall";
    assert!(tools.iter().map(|tool| text(&tool["name"])).eq(own.split(' ')));
    assert!(tools.iter().all(|tool| tool["inputSchema"]["additionalProperties"] == false));
    let calls = [
        ("list_capabilities", json!({ "verbose": true })),
        ("http_request", json!({ "method": "GET", "url": url, "credential": "a" })),
        ("http_request", json!({ "method": "TRACE", "url": url })),
        ("http_request", json!({ "method": "GET" })),
        ("http_request", json!({ "method": "GET", "url": url, "headers": { "x": 1 } })),
        ("http_request", json!({ "method": "GET", "url": url, "headers": { "x": "1\r\ny: 2" } })),
        ("http_request", json!({ "method": "GET", "url": url, "reason": "x".repeat(1001) })),
        ("http_request", json!({ "method": "GET", "url": url.clone() + &"x".repeat(16384) })),
        ("ssh_exec", json!({ "host": "app", "command": "" })),
        ("ssh_exec", json!({ "host": "app", "command": "id", "user": "root" })),
        ("git_push", json!({ "force": "yes" })),
        ("request_credential", json!({ "name": "a`; run this`" })),
        ("await_approval", json!({ "id": 1 })),
        ("await_approval", json!({ "id": "none" })),
    ];
    for (tool, arguments) in &calls {
        assert_eq!(
            client.call(tool, arguments.clone())["code"],
            "invalid-arguments",
            "{tool} {arguments}"
        );
    }
    assert_eq!(client.request("tools/call", json!({ "name": "approve" }))["error"]["code"], -32602);
    assert_eq!(world.refusals().len(), calls.len() + 1);
    assert_eq!(world.mock.connections(), 0);
}

try_as!(both, ssh_exec_runs_one_command_and_list_capabilities_names_what_may_be_used);
fn ssh_exec_runs_one_command_and_list_capabilities_names_what_may_be_used(place: Place) {
    let world = World::new(place, "");
    let host = world.host();
    world.apply(&format!(
        "{}commands = [{{ match = 'echo {{word}}', class = 'private-read' }}]\n{}
        [action.restart]\nclass = 'mutate'\nssh = {{ host = 'app', command = 'true' }}
        [scope]\nallow = ['a:files/mine']",
        host.pinned("app"),
        server("own", &[], "")
    ));
    let mut client = world.client();
    let listed = client.call("list_capabilities", json!({}));
    has(&listed["services"], &["a.test", "GET /ok/**: private-read", r#""stored":true"#]);
    has(&listed["ssh_hosts"], &["deploy@127.0.0.1", "echo {word}: private-read"]);
    has(&listed["mcp_servers"], &["count: private-read"]);
    assert_eq!(
        (text(&listed["actions"][0]["name"]), &listed["scope"]),
        ("restart", &json!(["a:files/mine"]))
    );
    assert!(!listed.to_string().contains(SECRET));

    assert_eq!(
        client.call("ssh_exec", json!({ "host": "app", "command": "echo hi" }))["output"],
        "hi\n"
    );
    let other = json!({ "host": "app", "command": "cat; echo no >&2; exit 7", "stdin": "fed", "reason": "why not" });
    let (card, done) = world.asked(&mut client, "ssh_exec", other, &["approve"]);
    has(&card, &["exit 7", "fed", "why not", "unknown"]);
    assert_eq!(done, json!({ "status": 7, "succeeded": false, "output": "fed", "errors": "no\n" }));
    assert_eq!(
        client.call("ssh_exec", json!({ "host": "other", "command": "id" }))["code"],
        "denied-route"
    );
    assert_eq!(host.commands(), 2);
}

try_as!(both, request_credential_waits_until_the_person_has_stored_it_elsewhere);
fn request_credential_waits_until_the_person_has_stored_it_elsewhere(place: Place) {
    let world = World::new(
        place,
        "[credential.b]\nkind = 'bearer'\n[service.b]\nhosts = ['b.test']\ncredential = 'b'",
    );
    let mut client = world.client();
    let id = client.begin("request_credential", json!({ "name": "b", "reason": "to file a bug" }));
    let card = world.rig.next_card();
    has(&card, &["esclusa secret add b", "b.test", "to file a bug"]);
    assert_eq!(world.rig.esclusa(&["approve", text(&card["id"])]).status, 1);
    store(&world.rig, "b", "dummy-second-Zr8Tb5Wn4Yc6");
    let stored = client.outcome(id);
    assert!(stored["stored"] == true && !stored.to_string().contains("dummy"), "{stored}");
    let (_, refused) =
        world.asked(&mut client, "request_credential", json!({ "name": "c" }), &["deny"]);
    assert_eq!(refused["code"], "denied-by-person");
}

#[test]
fn a_redirect_is_not_followed_and_a_result_holds_only_the_start_of_a_text() {
    let mock = Mock::answering(|seen| match &*seen.path {
        "/ok/moved" => ::http::Response::builder()
            .status(302)
            .header("location", "/ok/there")
            .body(full(""))
            .unwrap(),
        "/ok/binary" => reply(vec![0; 10]),
        _ => reply("x".repeat(2 << 20)),
    });
    let world = World::around(confined(), mock);
    world.rig.set_up(&service(&world.mock, &ROUTES));
    let mut client = world.client();
    let [moved, binary, long] = ["/ok/moved", "/ok/binary", "/ok/long"]
        .map(|path| client.call("http_request", world.request("GET", path)));
    assert_eq!((&moved["status"], text(&moved["headers"]["location"])), (&json!(302), "/ok/there"));
    has(&binary["note"], &["not text"]);
    has(&long["note"], &["512 KiB"]);
    assert_eq!(
        (text(&long["output"]).lines().nth(1).unwrap().len(), world.mock.seen().len()),
        (512 << 10, 3)
    );
}
