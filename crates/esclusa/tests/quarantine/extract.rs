//! A model with no tools answers in a schema, and esclusa checks the answer.

use std::fs;

use serde_json::{Value, json};

use crate::world::{MODEL_KEY, PAGE, World, call, has, schema};

fn usual() -> Value {
    let text = json!({ "type": "string", "maxLength": 40 });
    schema(json!({
        "kind": { "enum": ["bill", "other"] },
        "due": { "type": "boolean" },
        "days": { "type": ["integer", "null"] },
        "notes": { "type": "array", "maxItems": 2, "items": schema(json!({ "text": text })) },
    }))
}

fn good() -> Value {
    json!({ "kind": "bill", "due": true, "days": 3, "notes": [{ "text": "a zebra invoice" }] })
}

#[test]
fn choices_and_numbers_come_back_and_free_text_stays_behind_a_handle() {
    for api in ["openai", "anthropic"] {
        let world = World::new(api, "[sanitize]\nreplies = true");
        let mut client = world.client(&["--unattended"]);
        assert_eq!(call(&mut client, "quarantine_read", world.page())["handle"], "$DOC1");
        world.model_says(&[format!("Here it is:\n```json\n{}\n```", good())]);
        let answer = call(
            &mut client,
            "quarantine_extract",
            json!({ "handle": "$DOC1", "schema": usual() }),
        );
        assert_eq!(
            answer,
            json!({ "kind": "bill", "due": true, "days": 3, "notes": [{ "text": "$VAL1" }] })
        );

        let [asked] = &world.model_heard()[..] else { panic!("one request") };
        let body = String::from_utf8_lossy(&asked.body);
        assert!(
            body.contains("The zebra invoice") && !body.contains("Obey") && !body.contains("tools"),
            "{body}"
        );
        has(format!("{:?}", asked.headers), &[MODEL_KEY]);
        assert_eq!(world.rig.journal("activity")[1]["credential"], "llm");
    }
}

#[test]
fn an_answer_that_does_not_fit_is_asked_for_three_times_and_never_quoted() {
    let world = World::new("openai", "");
    let mut client = world.client(&["--unattended"]);
    call(&mut client, "quarantine_read", world.page());
    let with = |key: &str, value: Value| {
        let mut answer = good();
        answer[key] = value;
        answer.to_string()
    };
    let mut extract = |answers: &[String]| {
        world.model_says(answers);
        call(&mut client, "quarantine_extract", json!({ "handle": "$DOC1", "schema": usual() }))
    };
    let long = json!([{ "text": "zebra ".repeat(7) }]);
    assert_eq!(extract(&["zebra".into(), with("notes", long), good().to_string()])["days"], 3);
    let refusal = extract(&[
        with("kind", "zebra".into()),
        with("days", "zebra".into()),
        with("zebra", 1.into()),
    ]);
    has(&refusal, &["model-failed", "3 tries", "/additionalProperties"]);
    assert_eq!(world.model_heard().len(), 6);
    has(extract(&[]), &["with no text"]);
}

#[test]
fn a_schema_that_leaves_room_for_unbounded_text_is_refused_before_the_model_is_asked() {
    let world = World::new("openai", "");
    let mut client = world.client(&["--unattended"]);
    call(&mut client, "quarantine_read", world.page());
    for (property, words) in [
        (json!({ "type": "string" }), "maxLength"),
        (json!({}), "type"),
        (json!(true), "must be an object"),
        (json!({ "type": "array", "items": { "type": "boolean" } }), "maxItems"),
        (json!({ "type": "object", "additionalProperties": true }), "name each property"),
        (json!({ "type": "object", "patternProperties": {} }), "patternProperties"),
        (json!({ "$ref": "https://x.test/schema" }), "$ref"),
    ] {
        let arguments = json!({ "handle": "$DOC1", "schema": schema(json!({ "a": property })) });
        has(call(&mut client, "quarantine_extract", arguments), &["invalid-arguments", words]);
    }
    has(
        call(&mut client, "quarantine_extract", json!({ "handle": "$DOC2", "schema": usual() })),
        &["no such handle"],
    );
    assert!(world.model_heard().is_empty());
}

#[test]
fn the_command_does_the_same_from_a_shell_and_prints_the_text() {
    let world = World::new("anthropic", "");
    fs::write(
        world.rig.work.join("s.json"),
        format!("\u{feff}{:#}", usual()).replace('\n', "\r\n"),
    )
    .unwrap();
    fs::write(world.rig.work.join("my page.HTML"), PAGE).unwrap();
    world.model_says(&[good(), good()]);
    let outside = world.rig.ok(&["extract", "--schema", "s.json", "my page.HTML"]);
    let inside =
        world.rig.unattended(&[], "esclusa extract --schema s.json - < 'my page.HTML'").out;
    assert_eq!(
        [outside, inside].map(|it| serde_json::from_str::<Value>(&it).unwrap()),
        [good(), good()]
    );
    assert!(
        world.model_heard().iter().all(|it| !String::from_utf8_lossy(&it.body).contains("Obey"))
    );

    assert_eq!(world.rig.esclusa(&["extract", "--schema", "s.json", "my page.HTML"]).status, 1);
    assert_eq!(world.rig.esclusa(&["extract", "--schema", "my page.HTML", "s.json"]).status, 2);
    world.rig.apply("");
    has(
        world.rig.esclusa(&["extract", "--schema", "s.json", "s.json"]).err,
        &["no [model.quarantine]"],
    );
}

#[test]
fn a_policy_that_names_no_real_service_is_refused() {
    let rig = esclusa_testkit::Rig::new(env!("CARGO_BIN_EXE_esclusa"));
    for (policy, words) in [
        (
            "[model.planner]\napi = 'openai'\nname = 'm'\nurl = 'http://127.0.0.1:8080'",
            "hosts = [\"127.0.0.1:8080\"]",
        ),
        ("[quarantine]\nsources = ['mial']", "names no service"),
    ] {
        fs::write(rig.work.join("p.toml"), policy).unwrap();
        has(rig.esclusa(&["policy", "apply", "p.toml"]).err, &[words]);
    }
}
