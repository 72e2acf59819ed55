//! The page is no way in.

use esclusa_testkit::{PASSPHRASE, code};
use serde_json::json;

use crate::world::{World, has};

#[test]
fn no_answer_counts_without_the_pages_token_host_and_origin() {
    let world = World::new("", "");
    let mut agent = world.rig.shell(&[]);
    let placeholder = agent.run("echo $A_TOKEN$ESCLUSA_SESSION");
    let (id, token) = (world.ask(&mut agent, 1), world.sign_in());
    let approve = json!({ "answer": { "id": id, "answer": "once" } });
    let (good, port) = (world.headers(&token), world.port);
    let (host, origin) = (format!("Host: localhost:{port}"), format!("Origin: {}", world.origin()));
    for (status, headers) in [
        (401, world.headers("")),
        (401, world.headers(&placeholder)),
        (401, good.replace("Authorization: Bearer ", "Cookie: token=")),
        (403, good.replace(&origin, "X: y")),
        (403, good.replace(&origin, "Origin: null")),
        (403, good.replace(&origin, "Origin: http://x.test")),
        (403, good.replace(&origin, &format!("Origin: http://localhost:{}", world.mock.port))),
        (421, good.replace(&host, &format!("Host: x.test:{port}"))),
        (421, good.replace(&host, &format!("{host}\r\nHost: x.test"))),
    ] {
        let reply = world.send("POST /api", &headers, &approve);
        assert_eq!(reply.status, status, "{headers}{reply:?}");
        assert!(!reply.body.contains(&id));
    }
    assert_eq!(world.send("GET /api", &good, &approve).status, 404);
    assert_eq!(world.send("OPTIONS /api", &good, "").status, 403);
    assert_eq!(world.send("POST /api", &good, "x".repeat((256 << 10) + 1)).status, 413);
    assert_eq!(world.call("", json!({ "watch": {} })).status, 401);
    let unasked = json!({ "give-secret": { "id": id, "value": "a value that nobody asked for" } });
    assert_eq!(world.call(&token, unasked).status, 403);
    assert_eq!((world.rig.cards().len(), world.mock.seen().len()), (1, 0));

    let head = world.send("GET /", &good, "").head;
    has(&head, &["default-src 'none'", "frame-ancestors 'none'", "no-store", "nosniff"]);
    assert!(!head.contains("unsafe") && !head.contains("access-control"));
    world.call(&token, approve).json();
    assert_eq!(agent.result(), "sent");
}

#[test]
fn a_lock_signs_everyone_out_for_good_and_guessing_is_slowed() {
    let world = World::new("", "");
    let status = |token: &str| world.call(token, json!({ "credentials": {} })).status;
    let (leaves, stays) = (world.sign_in(), world.sign_in());
    world.call(&leaves, json!({ "sign-out": {} }));
    assert_eq!([status(&leaves), status(&stays)], [401, 200]);
    world.rig.ok(&["lock"]);
    let fresh = world.sign_in();
    assert_eq!([status(&stays), status(&fresh)], [401, 200]);

    let tries = ["one", "two", "three", PASSPHRASE].map(|it| world.try_passphrase(it).status);
    assert_eq!(tries, [403, 403, 403, 429]);
}

#[test]
fn an_agent_cannot_reach_the_page_even_where_loopback_is_permitted() {
    let world = World::new("", "");
    let (port, other) = (world.port.to_string(), world.mock.port.to_string());
    let service = format!(
        "[service.local]\nhosts = ['b.test:{port}', '127.0.0.1:{port}']\nroutes = [{{ match = 'GET /**', class = 'observe' }}]"
    );
    world.rig.apply(&service);
    // The console's claim on its port is not the daemon's to forget.
    world.rig.ok(&["stop"]);
    let mut agent = world.rig.shell(&[]);
    for url in [format!("https://b.test:{port}/"), format!("https://127.0.0.1:{port}/")] {
        let reply = agent.run(&format!("curl -sS --noproxy '' {url}"));
        assert_eq!(code(&reply), "forbidden-address", "{url}");
        has(&reply, &["own console"]);
    }

    world.rig.apply("");
    let mut agent = world.rig.shell(&["--host-port", &port, "--host-port", &other]);
    let mut fetch = |port| {
        agent.run(&format!(
            "curl -s --noproxy '*' -o /dev/null -w '%{{http_code}}' http://localhost:{port}/"
        ))
    };
    assert_eq!([fetch(&other), fetch(&port)], ["200", "000"]);
    has(&world.rig.unattended(&["--publish", "7373"], "true").err, &["the web console's"]);
    has(&world.rig.esclusa(&["console", "--web", "--port", &port]).err, &["another --port"]);
}
