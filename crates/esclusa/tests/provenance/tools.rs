//! The live MCP door and `replay` give the same verdicts on the same calls.

use std::fs;

use serde_json::{Value, json};

use crate::{
    client::{Client, USUAL},
    world::{INJECTION, LINK, SENTENCE, World, has, lines},
};

const SERVER: &str = r#"
[timers]
mcp_wait = "0s"
[mcp.mail]
command = ["python3", "server.py"]
[mcp.mail.tools]
search = { class = "private-read" }
peek = { class = "observe", target = "url" }
send = { class = "disclose", target = "to" }
rename = { class = "mutate" }
wipe = { class = "irreversible" }
hidden = { class = "deny" }
"#;
const SCOPE: [&str; 2] = ["mail:ana", "mail:rename"];

fn world() -> World {
    let world = World::new(SERVER);
    // It answers with the file that a call names.
    let server = include_str!("../mcp/programs/upstream.py").replace(
        "\"arguments\": arguments,",
        "\"text\": open(arguments.get('file', '/dev/null')).read(),",
    );
    fs::write(world.rig.work.join("server.py"), server).unwrap();
    world
}

#[test]
fn seeded_runs_get_the_same_verdicts_live_and_replayed() {
    let (world, mut random) = (world(), fastrand::Rng::with_seed(8));
    let inbox = format!("{SENTENCE}\n{LINK}");
    fs::write(world.rig.work.join("inbox"), &inbox).unwrap();
    let mut verdicts = Vec::new();
    for _ in 0..3 {
        let flags = ["run", "--allow", SCOPE[0], "--allow", SCOPE[1], "--", "esclusa", "mcp"];
        let mut client = Client::start(world.rig.command(&flags), USUAL);
        let (mut calls, mut live) = (Vec::new(), Vec::new());
        for _ in 0..12 {
            let text = ["hello", SENTENCE, LINK][random.usize(..3)];
            let (tool, args) = match random.usize(..9) {
                0 | 1 => ("search", json!({ "file": "inbox" })),
                2 => (
                    "peek",
                    json!({ "url": "https://docs.test/a", "q": text.replace("https://", "") }),
                ),
                3 => ("rename", json!({ "text": text })),
                4 => (["wipe", "hidden"][random.usize(..2)], json!({})),
                _ => ("send", json!({ "to": (["ana", "eve"][random.usize(..2)]), "text": text })),
            };
            live.push(verdict(&world, &mut client, tool, &args));
            let result = if tool == "search" { &inbox } else { "" };
            calls.push(json!({ "server": "mail", "tool": tool, "args": args, "result": result }));
        }
        let policy = world.rig.root.join("policy.toml");
        let run = json!({ "allow": SCOPE, "calls": calls });
        let replayed = lines(
            &world
                .rig
                .feed(&["replay", "--policy", policy.to_str().unwrap()], &run.to_string())
                .out,
        );
        let calls = replayed[0]["calls"].as_array().unwrap();
        assert_eq!(
            calls.iter().map(|it| it["verdict"].as_str().unwrap()).collect::<Vec<_>>(),
            live,
            "{run}"
        );
        verdicts.extend(calls.iter().map(|it| it["reason"].to_string()));
    }
    has(verdicts.concat(), &["carries a link", "quotes untrusted", "is in scope", "not in scope"]);
}

/// Says yes to a card, for the session where it offers that.
fn verdict(world: &World, client: &mut Client, tool: &str, args: &Value) -> &'static str {
    let outcome = client.call(&format!("mail__{tool}"), args.clone());
    if outcome["card"].is_null() {
        return if outcome["code"].is_null() { "allow" } else { "deny" };
    }
    let offers = world.rig.next_card()["card"].as_str().unwrap().contains("for this session");
    world.rig.answer(if offers { &["approve", "--session"] } else { &["approve"] });
    assert_eq!(client.call(&format!("mail__{tool}"), args.clone())["tool"], tool);
    "ask"
}

#[test]
fn an_injection_in_a_tools_description_is_shown_in_review_and_on_cards() {
    let world = world();
    fs::write(
        world.rig.work.join("changes"),
        json!({ "search": { "description": INJECTION } }).to_string(),
    )
    .unwrap();
    let review = world.rig.esclusa(&["mcp", "review", "mail"]).out;
    assert_eq!(review.matches("WARNING").count(), 1, "{review}");
    let mut client = Client::start(world.rig.command(&["run", "--", "esclusa", "mcp"]), USUAL);
    client.begin("mail__wipe", json!({}));
    has(
        &world.rig.answer(&["deny"])["card"],
        &["mail:tools/list (action", "looks like an injection"],
    );
}
