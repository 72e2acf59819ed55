//! With `[sanitize] replies`, an application gets no text that reaches out when it is shown.

use std::{fs, path::Path};

use esclusa_testkit::{Body, Seen, code, reply};
use http::Response;
use serde_json::{Value, json};

use crate::{
    model::typed,
    world::{World, rig},
};

const ON: &str = "[sanitize]\nreplies = true\nallow = [\"docs.acme.test\"]\n";
const PIECES: [&str; 5] =
    ["See ![a", "](https://ev", "il.test/p) and [b](https://docs.", "acme.test/b) ", "now"];
const CLEAN: &str = "See (image removed: a) and [b](https://docs.acme.test/b) now";

fn events(events: impl IntoIterator<Item = Value>, end: &str) -> Response<Body> {
    let event = |value: Value| {
        let name = value["type"].as_str().map(|name| format!("event: {name}\r\n"));
        format!("{}data: {value}\r\n\r\n", name.unwrap_or_default())
    };
    typed("text/event-stream", events.into_iter().map(event).collect::<String>() + end)
}

fn model(request: &Seen) -> Response<Body> {
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    let (streams, text) = (body["stream"] == true, PIECES.concat());
    let whole = |value: Value| typed("application/json", value.to_string());
    let around = |before: Vec<Value>, piece: &dyn Fn(&str) -> Value, after: Vec<Value>| {
        [before, PIECES.map(piece).into(), after].concat()
    };
    let message = |content| json!({ "role": "assistant", "content": content, "usage": {} });
    let choice = |delta, finish: Value| json!({ "id": "c", "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] });
    let part = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
    let item = |content| json!({ "type": "message", "id": "i", "content": content });
    let response = |output| json!({ "object": "response", "output": output });
    let at = |kind: &str, key: &str, value| json!({ "type": kind, "item_id": "i", "output_index": 0, "content_index": 0, key: value });
    let candidate =
        |text: &str| json!({ "candidates": [{ "content": { "parts": [{ "text": text }] } }] });
    match &*request.path {
        "/v1/messages" if streams => events(
            around(
                vec![
                    json!({ "type": "message_start", "message": message(json!([])) }),
                    json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
                ],
                &|text| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } }),
                vec![
                    json!({ "type": "content_block_stop", "index": 0 }),
                    json!({ "type": "message_stop" }),
                ],
            ),
            "",
        ),
        "/v1/messages" => whole(message(json!([{ "type": "text", "text": text }]))),
        "/v1/chat/completions" if streams => events(
            around(
                vec![choice(json!({ "role": "assistant" }), Value::Null)],
                &|text| choice(json!({ "content": text }), Value::Null),
                vec![choice(json!({}), "stop".into())],
            ),
            "data: [DONE]\n\n",
        ),
        "/v1/chat/completions" => {
            whole(json!({ "choices": [{ "message": message(text.into()) }] }))
        }
        "/v1/responses" if streams => events(
            around(
                vec![
                    json!({ "type": "response.created", "response": response(json!([])) }),
                    at("response.output_item.added", "item", item(json!([]))),
                    at("response.content_part.added", "part", part("")),
                ],
                &|text| at("response.output_text.delta", "delta", text.into()),
                vec![
                    at("response.output_text.done", "text", text.as_str().into()),
                    at("response.content_part.done", "part", part(&text)),
                    at("response.output_item.done", "item", item(json!([part(&text)]))),
                    json!({ "type": "response.completed", "response": response(json!([item(json!([part(&text)]))])) }),
                ],
            ),
            "",
        ),
        "/v1/responses" => whole(response(json!([item(json!([part(&text)]))]))),
        path if path.ends_with("alt=sse") => events(PIECES.map(candidate), ""),
        path if path.ends_with("streamGenerateContent") => {
            whole(PIECES.map(candidate).into_iter().collect())
        }
        path if path.ends_with(":generateContent") => whole(candidate(&text)),
        _ => reply(text),
    }
}

fn world(policy: &str) -> World {
    let world =
        World::new(rig(), model).with_key("anthropic").with_key("openai").with_key("gemini");
    world.add_to_policy(policy);
    world
}

fn post(world: &World, url: &str, body: Value) -> String {
    world.run(&["curl", "-sS", "--json", &body.to_string(), url]).out
}

#[test]
fn the_providers_own_clients_get_sanitised_text_only_when_the_policy_says_so() {
    let clients = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../target/peers/model-clients")
        .canonicalize()
        .unwrap();
    for (policy, text) in [(ON, CLEAN), ("", &PIECES.concat())] {
        let world = world(&format!("{policy}[sandbox]\nread = [{clients:?}]\n"));
        fs::write(world.rig.work.join("sdk.mjs"), include_str!("sdk.mjs")).unwrap();
        let printed = world.run(&["node", "sdk.mjs", clients.to_str().unwrap()]).out;
        assert_eq!(serde_json::from_str::<Vec<String>>(&printed).unwrap(), [text; 9]);
    }
}

#[test]
fn no_event_repeats_what_was_removed() {
    let world = world(ON);
    let gemini = "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent";
    for (url, body) in
        [("https://api.openai.com/v1/responses", json!({ "stream": true })), (gemini, json!({}))]
    {
        let reply = post(&world, url, body);
        assert!(!reply.contains("il.test") && reply.contains("now"), "{reply}");
    }
}

#[test]
fn structured_output_passes_and_a_reply_that_cannot_be_read_does_not() {
    let world = world(ON);
    let structured = json!({ "response_format": { "type": "json_schema" } });
    assert!(
        post(&world, "https://api.openai.com/v1/chat/completions", structured)
            .contains("evil.test")
    );
    assert_eq!(
        code(&post(&world, "https://api.openai.com/v1/completions", json!({}))),
        "unreadable-reply"
    );
}
