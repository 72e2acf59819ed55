//! Two users, and nothing of one that the other can reach.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use esclusa_testkit::SECRET;
use serde_json::{Value, json};

use crate::world::{ANAS, BENS, World, text, tool};

#[test]
fn each_acts_with_their_own_secret_and_nobody_with_the_operators() {
    let commanded = "[credential.b]\nkind = 'bearer'\ncommand = ['echo', 'dummy-shared-Zr8Tb5Wn4Yc6']
        [service.b]\nhosts = ['b.test:PORT']\ncredential = 'b'\nroutes = [{ match = 'GET /**', class = 'private-read' }]";
    let world = World::new(commanded);
    for (user, secret) in [(&world.ana, ANAS), (&world.ben, BENS)] {
        let output = text(&user.open(json!({})).act(world.read("/inbox"))["output"]);
        assert!(output.contains("/inbox for Bearer ****") && !output.contains(secret), "{output}");
        assert_eq!(
            world.mock.seen().pop().unwrap().header("authorization"),
            format!("Bearer {secret}")
        );
    }
    let carla = world.server.user(&world.rig, "carla");
    let elsewhere =
        tool("http_request", json!({ "method": "GET", "url": world.mock.url("b.test", "/") }));
    for call in [world.read("/inbox"), elsewhere] {
        assert_eq!(carla.open(json!({})).refusal(call), (403, "missing-secret".into()));
    }
    assert_eq!(world.mock.seen().len(), 2);
    assert_eq!(
        carla.get("/v1/credentials")["credentials"][0],
        json!({ "name": "a", "connected": false, "oauth": false })
    );
    for secret in [ANAS, BENS, SECRET, &world.ana.token] {
        assert_eq!(world.rig.files_holding(&world.rig.state, secret), "");
    }
}

#[test]
fn a_secret_that_the_policy_later_takes_from_a_command_is_not_replaced_by_that_output() {
    let world = World::new("");
    let agent = world.ana.open(json!({}));
    let policy = crate::world::policy(&world.mock, "");
    world.rig.apply(
        &policy.replace("env =", "command = ['/bin/echo', 'dummy-shared-Zr8Tb5Wn4Yc6']\nenv ="),
    );
    assert_eq!(agent.refusal(world.read("/inbox")), (403, "missing-secret".into()));
}

#[test]
fn cards_sessions_grants_memory_handles_and_journals_are_one_users_alone() {
    let world = World::new("");
    let (ana, ben) = (&world.ana, &world.ben);
    let (hers, his) = (ana.open(json!({ "task": "zebra" })), ben.open(json!({})));
    let claim = text(&hers.act(tool("memory_save", json!({ "claim": "Ana keeps a zebra" })))["id"]);
    let handle = hers.act(tool("quarantine_read", json!({ "url": world.mock.url("a.test", "/zebra") })))["handle"].take();
    let permit =
        text(&hers.ok("POST /v1/permits", json!({ "server": "app", "tool": "look" }))["action"]);
    let sending = hers.begin("POST /v1/actions", world.write("dora", "zebra"));
    let card = ana.card();
    let id = text(&card["id"]);

    for (line, body) in [
        (format!("POST /v1/cards/{id}/answer"), json!({ "answer": "once" })),
        (format!("GET /v1/cards/{id}/body"), Value::Null),
        (format!("GET /v1/activity/{id}"), Value::Null),
        (format!("DELETE /v1/sessions/{}", hers.id()), Value::Null),
        (format!("POST /v1/memory/{claim}"), json!({ "change": "forget" })),
    ] {
        assert_eq!(ben.send(&line, body).0, 404, "{line}");
    }
    assert_eq!(his.send(&format!("POST /v1/permits/{permit}"), json!({ "result": "" })).0, 404);
    let console = [
        json!({ "watch": {} }),
        json!({ "claims": {} }),
        json!({ "history": {} }),
        json!({ "activity": { "limit": 50 } }),
    ];
    for (user, sees) in [(ana, true), (ben, false)] {
        let lists = ["cards", "sessions", "memory", "activity"]
            .map(|name| user.get(&format!("/v1/{name}")));
        for shown in
            lists.into_iter().chain(console.iter().map(|call| user.ok("POST /api", call.clone())))
        {
            assert_eq!(shown.to_string().contains("zebra"), sees, "{shown}");
        }
    }
    for call in [
        json!({ "answer": { "id": id, "answer": "once" } }),
        json!({ "stop": { "session": hers.id() } }),
    ] {
        assert!(ben.send("POST /api", call).0 >= 400);
    }
    assert_eq!(his.act(tool("memory_recall", json!({ "query": "zebra" })))["claims"], json!([]));
    let extraction =
        tool("quarantine_extract", json!({ "handle": handle, "schema": { "type": "object" } }));
    assert!(his.send("POST /v1/actions", extraction).1.to_string().contains("no such handle"));
    // Her session's name with his secret, and with his place in the store.
    let (her_parts, his_parts) =
        (Vec::from_iter(hers.token.split('_')), Vec::from_iter(his.token.split('_')));
    for swapped in [1, 3] {
        let mut parts = her_parts.clone();
        parts[swapped] = his_parts[swapped];
        assert_eq!(world.server.holder(&parts.join("_")).refusal(world.read("/")).0, 401);
    }

    assert_eq!(ana.answer(&card, "session"), 204);
    assert_eq!(sending.join().unwrap().0, 200);
    assert_eq!(
        ben.open(json!({ "unattended": true })).refusal(world.write("dora", "his")),
        (403, "needs-approval".into())
    );
    assert_eq!(world.sent(), ["zebra"]);
    assert_eq!(
        ana.get(&format!("/v1/activity/{id}"))["action"]["answered"]["by"]["surface"],
        "api"
    );
    assert_eq!(world.rig.files_holding(&world.rig.state, "zebra"), "");
    let users = Vec::from_iter(world.rig.journal("sessions").iter().map(|row| text(&row["user"])));
    assert_eq!(users, ["ana", "ben", "ben"]);
}

#[test]
fn a_sessions_token_never_approves_and_no_answer_changes_the_policy() {
    let world = World::new("");
    let agent = world.ana.open(json!({}));
    let sending = agent.begin("POST /v1/actions", world.write("dora", "hello"));
    let card = world.ana.card();
    assert_eq!(agent.answer(&card, "once"), 403);
    assert_eq!(agent.send("POST /v1/sessions", json!({ "allow": ["mail:dora"] })).0, 403);
    let by_console = |answer| json!({ "answer": { "id": card["id"], "answer": answer } });
    assert_eq!(agent.send("POST /api", by_console("once")).0, 401);
    assert_eq!(world.ana.send("POST /api", by_console("always")).0, 403);
    assert_eq!(world.ana.refusal(world.read("/")), (403, "wrong-token".into()));
    assert_eq!(world.ana.answer(&card, "stop"), 204);
    assert_eq!(sending.join().unwrap().1["code"], "session-revoked");
    assert_eq!((agent.refusal(world.read("/")).0, world.sent().len()), (401, 0));
}

#[test]
fn a_user_cannot_open_the_servers_own_network_or_files() {
    let world = World::new("");
    let port = world.mock.port;
    assert_eq!(
        world
            .ana
            .send("POST /v1/sessions", json!({ "allow": [format!("tcp:127.0.0.1:{port}")] }))
            .0,
        422
    );
    let agent = world.ana.open(
        json!({ "allow": [format!("web:127.0.0.1:{port}"), format!("web:localhost:{port}")] }),
    );
    for host in ["127.0.0.1", "localhost"] {
        let call = tool(
            "http_request",
            json!({ "method": "GET", "url": format!("http://{host}:{port}/") }),
        );
        assert_eq!(agent.refusal(call), (403, "forbidden-address".into()));
    }
    let (status, reply) = agent.send(
        "POST /v1/actions",
        tool("quarantine_read", json!({ "file": world.rig.root.join("passphrase") })),
    );
    assert!(status == 422 && text(&reply["reason"]).contains("reads no file"), "{reply}");
    assert_eq!(world.mock.connections(), 0);
}

#[test]
fn a_replaced_key_keeps_its_users_things_and_a_removed_user_leaves_none() {
    let world = World::new("");
    let (rig, agent) = (&world.rig, world.ana.open(json!({})));
    assert!(rig.esclusa(&["user", "add", "Ana "]).err.contains("user rotate"));
    let mut slow = TcpStream::connect(&world.server.url["http://".len()..]).unwrap();
    let login = format!("Authorization: Bearer {}\r\nExpect: 100-continue", world.ana.token);
    write!(slow, "POST /v1/sessions HTTP/1.1\r\nHost: a\r\n{login}\r\nContent-Length: 2\r\n\r\n")
        .unwrap();
    let mut heard = BufReader::new(slow.try_clone().unwrap()).lines().map(Result::unwrap);
    assert_eq!(heard.next().unwrap(), "HTTP/1.1 100 Continue");
    let again = world.server.holder(&text(&rig.json(&["user", "rotate", "ana"])["key"]));
    write!(slow, "{{}}").unwrap();
    assert_eq!(heard.nth(1).unwrap(), "HTTP/1.1 401 Unauthorized");
    assert_eq!(again.get("/v1/credentials")["credentials"][0]["connected"], true);

    rig.ok(&["user", "rm", "ana"]);
    assert_eq!(
        (again.send("GET /v1/me", Value::Null).0, agent.refusal(world.read("/")).0),
        (401, 401)
    );
    assert_eq!(
        world.server.user(rig, "ana").get("/v1/credentials")["credentials"][0]["connected"],
        false
    );

    let his = world.ben.open(json!({}));
    assert_eq!(rig.json(&["sessions"])[0]["process"], "ben: an application");
    rig.ok(&["revoke", &his.id()]);
    assert_eq!(his.refusal(world.read("/")).0, 401);
}

#[test]
fn one_users_limits_do_not_slow_another() {
    let world = World::new(
        "[serve]\nsessions = 2\nrequests_per_minute = 12\nsession_life = '1h'\n[limits]\nrefusals_per_minute = 2",
    );
    let (ana, ben) = (&world.ana, &world.ben);
    let (brief, agent) =
        (ana.open(json!({ "ttl_seconds": 2 })), ana.open(json!({ "ttl_seconds": 86400 })));
    let life =
        agent.opened["expires_at"].as_u64().unwrap() - brief.opened["expires_at"].as_u64().unwrap();
    assert!(life < 3_660_000, "{life}");
    assert_eq!(ana.send("POST /v1/sessions", json!({})).0, 403);
    let statuses = Vec::from_iter((0..9).map(|_| agent.refusal(world.read("/")).0));
    assert_eq!(statuses, [[200; 8].as_slice(), &[429]].concat());
    assert_eq!(ana.send("GET /v1/me", Value::Null).0, 429);
    (0..10).for_each(|_| assert_eq!(agent.refusal(world.read("/")).0, 429));
    assert_eq!(world.rig.journal("activity").len(), 8 + 3);
    ben.open(json!({})).act(world.read("/"));
    esclusa_testkit::wait_for("it to expire", || {
        (brief.refusal(world.read("/")).0 == 401).then_some(())
    });

    world.rig.apply(&crate::world::policy(&world.mock, "[serve]\nrequests_at_once = 1"));
    let waiting = ben.open(json!({})).begin("POST /v1/actions", world.write("dora", "hello"));
    esclusa_testkit::wait_for("its card", || {
        text(&ana.get("/metrics")).contains("esclusa_cards 1").then_some(())
    });
    assert_eq!(
        (ben.send("GET /v1/me", Value::Null).0, ana.send("GET /v1/me", Value::Null).0),
        (429, 200)
    );
    drop(world);
    waiting.join().unwrap();
}
