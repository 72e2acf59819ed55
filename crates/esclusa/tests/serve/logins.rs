//! Users from an OpenID Connect provider, and the accounts that they connect by OAuth.

use esclusa_testkit::{Mock, Rig, Seen, wait_for};
use serde_json::{Value, json};

use crate::{
    replicas::Pair,
    server::Server as Peer,
    world::{World, rig, text},
};

pub const OIDC: &str =
    "[serve.oidc]\nissuer = 'https://b.test:PORT'\naudience = 'esclusa'\nclient_id = 'console'";

/// The provider is at `b.test`, on the mail service's port.
pub fn with_a_provider(rig: Rig, more: &str) -> (World, Peer) {
    let provider = Peer::python(&rig, "openid.py", &[]);
    let door = provider.door;
    let mock = Mock::answering(move |seen| match seen.host.starts_with("b.test") {
        true => door.pass(seen),
        false => esclusa_testkit::reply("ok"),
    });
    door.set(json!({ "issuer": mock.url("b.test", "") }));
    (World::of(rig, mock, &format!("{more}\n{OIDC}")), provider)
}

fn mint(provider: &Peer, claims: Value) -> String {
    let reply = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent()
        .post(format!("http://127.0.0.1:{}/mint", provider.door.port))
        .send(claims.to_string());
    reply.unwrap().body_mut().read_to_string().unwrap()
}

#[test]
fn only_a_token_that_the_provider_signed_for_us_names_a_user() {
    let (world, provider) = with_a_provider(rig(), "");
    let holder = |claims| world.server.holder(&mint(&provider, claims));
    let status = |claims| holder(claims).send("GET /v1/me", Value::Null).0;
    // Not the Ana who has a key, and not whoever has had her address.
    let ana = holder(json!({ "sub": "ana", "email": "ana@a.test" }));
    let is_connected = |user: &crate::world::Holder| {
        user.get("/v1/credentials")["credentials"][0]["connected"] == true
    };
    assert!(!is_connected(&ana));
    ana.ok("PUT /v1/credentials/a", json!({ "value": "dummy-other-Zr8Tb5Wn4Yc6" }));
    assert!(is_connected(&holder(json!({ "sub": "ana" }))));
    assert!(!is_connected(&holder(json!({ "sub": "Ana", "email": "ana@a.test" }))));

    for fault in [
        json!({ "aud": "another" }),
        json!({ "aud": null }),
        json!({ "iss": "https://x.test" }),
        json!({ "exp": 1_000_000_000 }),
        json!({ "exp": null }),
        json!({ "nbf": 4_000_000_000_u64 }),
        json!({ "sub": "" }),
        json!({ "key": "none", "kid": "rsa" }),
        json!({ "key": "shared" }),
        json!({ "key": "shared", "kid": "rsa" }),
        json!({ "key": "curve" }),
    ] {
        let mut claims = json!({ "sub": "ana" });
        claims.as_object_mut().unwrap().extend(fault.as_object().unwrap().clone());
        assert_eq!(status(claims), 401, "{fault}");
    }
    provider.door.set(json!({ "published": ["curve"] }));
    wait_for("the new key", || {
        (status(json!({ "sub": "ana", "key": "curve" })) == 200).then_some(())
    });
    assert_eq!(status(json!({ "sub": "ana" })), 401);
    assert!(world.mock.paths().iter().filter(|path| *path == "/keys").count() < 6);
}

#[test]
fn only_who_began_a_login_can_finish_it_and_replicas_take_turns_to_refresh() {
    let scratch = rig();
    let provider = Peer::python(&scratch, "oauth.py", &[]);
    let door = provider.door;
    door.set(json!({ "clients": { "own": "dummy-client-Zr8Tb5Wn4Yc6" }, "lifetime": 1 }));
    let slow = move |seen: &Seen| {
        if seen.path == "/token" {
            tokio::task::block_in_place(|| {
                std::thread::sleep(std::time::Duration::from_millis(300))
            });
        }
        door.pass(seen)
    };
    let more = "[serve]\nredirect_url = 'http://127.0.0.1/callback'
        [credential.post]\nkind = 'oauth2'\ngrant = 'browser'\nclient_id = 'own'\nclient_secret = 'client'
        authorize_url = 'https://x.test:PORT/authorize'\ntoken_url = 'https://x.test:PORT/token'
        [service.post]\nhosts = ['b.test:PORT']\ncredential = 'post'\nroutes = [{ match = 'GET /**', class = 'private-read' }]";
    let Pair { world, other, .. } = &Pair::new(Mock::answering(slow), more);
    world.rig.feed(&["secret", "add", "client"], "dummy-client-Zr8Tb5Wn4Yc6");
    assert_eq!(world.ana.send("PUT /v1/credentials/client", json!({ "value": "mine" })).0, 404);

    let url: http::Uri =
        text(&world.ana.ok("POST /v1/credentials/post/connect", Value::Null)["url"])
            .parse()
            .unwrap();
    let back = door.get("x.test", url.path_and_query().unwrap().as_str());
    let query = back.headers()["location"].to_str().unwrap().split_once('?').unwrap().1;
    let answer = Value::from_iter(query.split('&').map(|pair| pair.split_once('=').unwrap()));
    assert_eq!(world.ben.send("POST /v1/connections", answer.clone()).0, 403);
    assert_eq!(world.ana.at(other).ok("POST /v1/connections", answer.clone())["name"], "post");
    assert_eq!(world.ana.send("POST /v1/connections", answer).0, 403);

    let call = json!({ "tool": "http_request", "arguments": { "method": "GET", "url": world.mock.url("b.test", "/inbox") } });
    door.set(json!({ "lifetime": 3600 }));
    let both = [&world.server, other].map(|at| world.ana.at(at).open(json!({})));
    for reading in both.map(|agent| agent.begin("POST /v1/actions", call.clone())) {
        let reply = reading.join().unwrap().1;
        assert!(text(&reply["result"]["output"]).contains("mail for ****"), "{reply}");
    }
    assert_eq!(world.ben.open(json!({})).refusal(call).0, 403);
}
