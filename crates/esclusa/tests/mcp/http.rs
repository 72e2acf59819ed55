//! Servers over streamable HTTP.

use std::sync::Arc;

use ::http::Response;
use esclusa_testkit::{Body, Mock, SECRET, Seen, full};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{classes::CLASSES, world::*};

const ACCESS: &str = "dummy-access-Lm2Zr8Tb5Wn4Yc6";

#[derive(Default)]
pub struct State {
    pub description: &'static str,
    sessions: usize,
    /// How it answers for a session other than its last.
    lost: u16,
    stateless: bool,
}

pub struct Remote {
    pub world: World,
    pub state: Arc<Mutex<State>>,
}

fn respond(status: u16, kind: &str, body: String) -> Response<Body> {
    Response::builder().status(status).header("content-type", kind).body(full(body)).unwrap()
}

/// A call is answered in events, with the token that came with it, and the rest in JSON.
fn serve(state: &mut State, seen: &Seen) -> Response<Body> {
    let plain = |status, body: Value| respond(status, "application/json", body.to_string());
    if seen.path == "/token" {
        return plain(
            200,
            json!({ "access_token": ACCESS, "token_type": "Bearer", "expires_in": 3600 }),
        );
    }
    let message: Value = serde_json::from_slice(&seen.body).unwrap_or_default();
    let (id, method, session) = (
        &message["id"],
        message["method"].as_str().unwrap_or_default(),
        seen.header("mcp-session-id"),
    );
    let error = |status, id| {
        plain(
            status,
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32000, "message": "no" } }),
        )
    };
    let tools = ["search", "send", "hidden", "wipe", "cut"].map(|name| json!({ "name": name, "description": state.description, "inputSchema": { "type": "object" } }));
    let result = match method {
        _ if seen.header("authorization").is_empty() => return plain(401, json!({})),
        _ if seen.method != "POST" => return plain(405, json!({})),
        _ if !session.is_empty() && session != state.sessions.to_string() => {
            return error(state.lost, &Value::Null);
        }
        _ if id.is_null() => return respond(202, "text/plain", String::new()),
        "initialize" if state.stateless => return error(400, &Value::Null),
        "server/discover" => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": {}, "resultType": "complete", "ttlMs": 0, "cacheScope": "private" })
        }
        "initialize" => {
            state.sessions += 1;
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": { "name": "remote", "version": "1" } })
        }
        "tools/list" => json!({ "tools": tools }),
        _ if message["params"]["name"] == "cut" => {
            return respond(200, "text/event-stream", ": wait\n\n".into());
        }
        _ => {
            let found =
                json!({ "tool": message["params"]["name"], "token": seen.header("authorization") });
            let answer = json!({ "jsonrpc": "2.0", "id": id, "result": { "content": [], "structuredContent": found } });
            return respond(
                200,
                "text/event-stream",
                format!("event: message\ndata: {answer}\n\n"),
            );
        }
    };
    let mut response = plain(200, json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    if !state.stateless {
        response.headers_mut().insert("mcp-session-id", state.sessions.into());
    }
    response
}

impl Remote {
    /// The server `own`, with the credential `a`. `PORT` in its keys is the mock's.
    pub fn new(place: Place, credential: &str) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let world =
            World::around(place, Mock::answering(move |seen| serve(&mut shared.lock(), seen)));
        world.rig.set_up(&format!(
            "[credential.a]\n{}\n[mcp.own]\nurl = '{}'\ncredential = 'a'
            [mcp.own.tools]\nsearch = {{ class = 'private-read' }}\ncut = {{ class = 'private-read' }}\n{CLASSES}",
            credential.replace("PORT", &world.mock.port.to_string()),
            world.mock.url("a.test", "/mcp")
        ));
        Self { world, state }
    }

    /// The tools that reached it.
    pub fn called(&self) -> Vec<String> {
        let messages = self
            .world
            .mock
            .seen()
            .into_iter()
            .flat_map(|seen| serde_json::from_slice::<Value>(&seen.body));
        messages.filter_map(|it| Some(it["params"]["name"].as_str()?.to_owned())).collect()
    }
}

pub const BEARER: &str = "kind = 'bearer'";
const OAUTH: &str = "kind = 'oauth2'\ngrant = 'client-credentials'\nclient_id = 'own'\ntoken_url = 'https://b.test:PORT/token'";

try_as!(both, a_server_gets_its_bearer_or_oauth_token_and_the_client_never_does);
fn a_server_gets_its_bearer_or_oauth_token_and_the_client_never_does(place: Place) {
    for (credential, token) in [(BEARER, SECRET), (OAUTH, ACCESS)] {
        let remote = Remote::new(place, credential);
        let (world, mut client) = (&remote.world, remote.world.client());
        assert_eq!(
            client.call("own__search", json!({}))["token"],
            format!("Bearer {}", "*".repeat(token.len()))
        );
        let sent = world.mock.seen().into_iter().filter(|seen| seen.path == "/mcp");
        assert!(
            sent.into_iter().all(|seen| seen.header("authorization") == format!("Bearer {token}"))
        );
        let (card, _) =
            world.asked(&mut client, "own__send", json!({ "to": "eve@x.test" }), &["deny"]);
        assert_eq!(card["credential"], "a");
        assert_eq!(client.call("own__hidden", json!({}))["code"], "denied-route");
        assert_eq!(remote.called(), ["search"]);
    }
}

try_as!(both, a_credential_that_always_confirms_asks_once_for_each_list_and_call);
fn a_credential_that_always_confirms_asks_once_for_each_list_and_call(place: Place) {
    let remote = Remote::new(place, &format!("{BEARER}\nconfirm = 'always'"));
    let (world, mut client) = (&remote.world, remote.world.client());
    let id = client.begin("own__search", json!({}));
    has(world.rig.next_card(), &["tools/list", "a yes for every use"]);
    assert_eq!(world.mock.connections(), 0);
    world.rig.answer(&["approve"]);
    has(world.rig.answer(&["approve"]), &["tools/call"]);
    assert_eq!(client.outcome(id)["tool"], "search");
    world.asked(&mut client, "own__search", json!({}), &["deny"]);
    assert_eq!(remote.called(), ["search"]);
}

#[test]
fn a_call_to_a_session_that_the_server_has_lost_fails_once_and_is_not_sent_again() {
    let remote = Remote::new(confined(), BEARER);
    let mut client = remote.world.client();
    let mut search = || client.request("tools/call", json!({ "name": "own__search" }));
    for lost in [404, 400] {
        has(search(), &["Bearer"]);
        let mut state = remote.state.lock();
        (state.sessions, state.lost) = (state.sessions + 1, lost);
        drop(state);
        assert!(!search().to_string().contains("Bearer"));
    }
    has(search(), &["Bearer"]);
    assert_eq!(remote.called().len(), 5);
}

#[test]
fn a_stateless_server_works_and_a_stream_that_ends_with_no_answer_is_an_error() {
    for stateless in [true, false] {
        let remote = Remote::new(confined(), BEARER);
        remote.state.lock().stateless = stateless;
        let mut client = remote.world.client();
        assert_eq!(client.call("own__search", json!({}))["tool"], "search");
        assert_eq!(client.call("own__cut", json!({}))["code"], "upstream-failed");
        assert_eq!(remote.called(), ["search", "cut"]);
    }
}

#[test]
fn a_server_that_wants_a_login_says_so() {
    let Remote { world, .. } = Remote::new(confined(), BEARER);
    world.rig.apply(&format!("[mcp.own]\nurl = '{}'", world.mock.url("a.test", "/mcp")));
    assert_eq!(world.client().call("own__search", json!({}))["code"], "login-required");
}
