//! What passes between a client and a server.

use esclusa_testkit::wait_for;
use serde_json::json;

use crate::{support::write, world::*};

try_as!(both, names_are_unique_and_short_in_any_order_and_each_server_gets_its_own);
fn names_are_unique_and_short_in_any_order_and_each_server_gets_its_own(place: Place) {
    let servers = [
        server("one", &["one"], ""),
        server("t.wo", &["two"], "").replace("[mcp.t.wo", "[mcp.'t.wo'"),
    ];
    let world = World::new(place, &servers.concat());
    let mut client = world.client();
    let names = client.names();
    let fits = |name: &String| {
        name.len() <= 64 && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
    };
    assert!(
        names.iter().all(fits)
            && names.iter().collect::<std::collections::HashSet<_>>().len() == 11 + 2 * 16,
        "{names:?}"
    );
    let searches = names.iter().filter(|name| name.ends_with("__search"));
    let answers: Vec<_> = searches.map(|name| client.call(name, json!({}))).collect();
    assert_eq!(
        answers,
        ["one", "two"].map(|own| json!({ "tool": "search", "arguments": {}, "flags": [own] }))
    );
    let long = names.iter().find(|name| name.starts_with("one__reports_")).unwrap();
    let (_, done) = world.asked(&mut client, long, json!({}), &["approve"]);
    assert_eq!(done["tool"], format!("reports.{}export", "quarterly.".repeat(8)));

    world.apply(&(servers[1].clone() + &servers[0]));
    let mut second = world.client();
    second.call(names.iter().rfind(|name| name.ends_with("__search")).unwrap(), json!({}));
    assert_eq!(second.names(), names);
}

try_as!(both, annotations_results_progress_cancellation_and_notices_are_relayed);
fn annotations_results_progress_cancellation_and_notices_are_relayed(place: Place) {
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
    assert_eq!(
        steps,
        [1.0, 2.0, 3.0].map(|step| json!({ "progressToken": id, "progress": step, "total": 3.0 }))
    );

    let id = client.begin("own__hang", json!({}));
    wait_for("the call", || {
        world.received("tools/call").iter().any(|it| it["name"] == "hang").then_some(())
    });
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

try_as!(both, a_prompt_or_resource_goes_only_to_the_server_that_offers_it);
fn a_prompt_or_resource_goes_only_to_the_server_that_offers_it(place: Place) {
    let world = World::new(
        place,
        &(server("one", &["one"], "") + &server("two", &["two", "stateless"], "")),
    );
    let mut client = world.client();
    for own in ["one", "two"] {
        assert_eq!(client.call(&format!("{own}__count"), json!({}))["count"], 1);
        for uri in [format!("note://{own}"), format!("page://{own}/7")] {
            assert_eq!(
                client.result("resources/read", json!({ "uri": uri }))["contents"][0]["text"],
                format!("from {own}")
            );
        }
        let prompt = client.result(
            "prompts/get",
            json!({ "name": format!("{own}__greet"), "arguments": { "who": "Ana" } }),
        );
        has(&prompt, &[own, "Ana"]);
    }
    has(client.result("prompts/list", json!({})), &["one__greet", "two__greet"]);
    assert!(
        client.request("resources/read", json!({ "uri": "note://private" }))["error"].is_object()
    );
    assert_eq!(world.received("resources/read").len(), 4);
    assert_eq!(world.received("server/discover").len(), 1);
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
    assert_eq!(client.names().len(), 11 + 15);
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
