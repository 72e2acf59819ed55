use std::process::Stdio;

use rmcp::{
    model::{CallToolRequestParams, ClientConfig, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt},
};
use serde_json::json;
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::{
    client::{Client, STATELESS, USUAL},
    world::*,
};

try_as!(both, each_revision_lists_calls_and_hears_of_a_changed_list);
fn each_revision_lists_calls_and_hears_of_a_changed_list(place: Place) {
    let policy = server("own", &[], "");
    let world = World::new(place, &policy);
    for revision in ["2025-06-18", USUAL, STATELESS] {
        let mut client = world.authorised(Client::start(world.command(&[]), revision));
        if revision == STATELESS {
            assert_eq!(
                client.greeting["supportedVersions"],
                json!(["2025-06-18", USUAL, STATELESS])
            );
            client.ask(
                "subscriptions/listen",
                json!({ "notifications": { "toolsListChanged": true } }),
            );
            client.notice("subscriptions/acknowledged");
        } else {
            assert_eq!(client.greeting["protocolVersion"], revision);
        }
        assert!(client.names().contains(&"own__count".into()));
        assert_eq!(client.call("own__count", json!({}))["count"], 1);
        assert_eq!(client.call("http_request", world.request("GET", "/ok/1"))["status"], 200);
        client.heard.clear();
        world.apply(&policy);
        client.notice("tools/list_changed");
        client.hang_up();
        assert_eq!(client.wait(), Some(0));
    }
}

try_as!(both, the_sdks_client_works_in_each_revision);
fn the_sdks_client_works_in_each_revision(place: Place) {
    let world = World::new(place, &server("own", &[], ""));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let stateless =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    for (revision, mode) in [
        (ProtocolVersion::V_2025_06_18, ClientLifecycleMode::Initialize),
        (ProtocolVersion::V_2025_11_25, ClientLifecycleMode::Initialize),
        (ProtocolVersion::V_2026_07_28, stateless),
    ] {
        let mut agent =
            world.command(&[]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let talk = async {
            let from = Receiver::from_owned_fd(agent.stdout.take().unwrap().into()).unwrap();
            let to = Sender::from_owned_fd(agent.stdin.take().unwrap().into()).unwrap();
            let mut config = ClientConfig::default();
            config.protocol_version = revision.clone();
            let client = config.serve_with_lifecycle((from, to), mode).await.unwrap();
            assert_eq!(client.peer_info().unwrap().protocol_version, revision);
            let result = client.call_tool(CallToolRequestParams::new("own__wipe")).await.unwrap();
            assert_eq!(result.structured_content.unwrap()["tool"], "wipe");
            assert!(
                client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "own__count")
            );
            assert_eq!(client.list_all_prompts().await.unwrap()[0].name, "own__greet");
            client.cancel().await.unwrap();
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..if place.confined { 1 } else { 2 })
                    .for_each(|_| drop(world.rig.answer(&["approve"])))
            });
            runtime.block_on(talk);
        });
        assert!(agent.wait().unwrap().success());
    }
}

try_as!(both, a_call_that_is_sent_again_under_a_new_id_runs_once);
fn a_call_that_is_sent_again_under_a_new_id_runs_once(place: Place) {
    let world = World::new(place, "");
    let mut client = world.authorised(Client::start(world.command(&[]), STATELESS));
    // A yes for the session would let any number of them through.
    let ids = [(); 3].map(|()| client.begin("http_request", world.request("PUT", "/files/one")));
    client.notice("progress");
    client.cancel(ids[0]);
    world.rig.answer(&["approve", "--session"]);
    assert!(ids[1..].iter().all(|id| client.outcome(*id)["status"] == 200));

    let first = client.begin("http_request", world.request("DELETE", "/files/one"));
    world.rig.next_card();
    client.cancel(first);
    client.settle();
    world.rig.answer(&["approve"]);
    assert_eq!(world.mock.seen().len(), 1, "nobody waits for it");
    assert_eq!(client.call("http_request", world.request("DELETE", "/files/one"))["status"], 200);
    let (_, again) =
        world.asked(&mut client, "http_request", world.request("DELETE", "/files/one"), &["deny"]);
    assert_eq!((text(&again["code"]), world.mock.seen().len()), ("denied-by-person", 2));
}

#[test]
fn a_line_that_is_no_message_is_answered_and_the_connection_goes_on() {
    let world = World::new(confined(), "");
    let mut client = world.client();
    let call = r#""method":"tools/call","params":{"name":"list_capabilities""#;
    for line in [
        "hello".to_owned(),
        format!(r#"{{"jsonrpc":"1.0","id":"x",{call}}}}}"#),
        format!(r#"{{"jsonrpc":"2.0","id":1.5,{call}}}}}"#),
        format!(r#"{{"jsonrpc":"2.0","id":"x",{call},"_meta":5}}}}"#),
        format!(r#"{{"jsonrpc":"2.0","id":"x",{call},"arguments":[]}}}}"#),
    ] {
        client.write(line);
        client.hear(|it| it["error"].is_object());
    }
    client.write(format!("\r\n \n{{\"jsonrpc\":\"2.0\",\"id\":99,{call}}}}}\r"));
    assert!(client.outcome(99)["services"].is_array());
}

#[test]
fn a_line_of_over_64_mib_ends_the_connection() {
    let world = World::new(confined(), "");
    let script = "{ head -c 68000000 /dev/zero | tr '\\0' ' '; echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}'; } | esclusa mcp";
    assert_eq!(world.rig.unattended(&[], script).out, "");
    has(world.rig.unattended(&[], &script.replace("68000000", "1000000")).out, &["result"]);
}
