//! What the agent read locally, and was asked, as its model is told.

use serde_json::{Value, json};

use crate::world::{INJECTION, LINK, SENTENCE, World, has};

fn requests(prompt: &str, output: &str) -> [Value; 4] {
    let user = |parts: Value| json!({ "role": "user", "content": parts });
    let note = json!({ "type": "text", "text": "<system-reminder>No task.</system-reminder>" });
    let result = json!({ "type": "tool_result", "content": [{ "type": "text", "text": output }] });
    let said = |part: Value| json!({ "role": "user", "parts": [part] });
    [
        json!({ "messages": [user(prompt.into()), user(json!([result, note]))] }),
        json!({ "messages": [user(prompt.into()), { "role": "tool", "content": output }] }),
        json!({ "input": [user(json!([{ "text": prompt }])), { "type": "function_call_output", "output": output }] }),
        json!({ "contents": [said(json!({ "text": prompt })), said(json!({ "functionResponse": { "response": { "output": output } } }))] }),
    ]
}

#[test]
fn a_tools_output_counts_as_the_workspace_and_the_prompt_is_shown_as_reported() {
    let world = World::new("");
    world.check_out("acme/widget");
    for request in requests("Fix the leak", &format!("{INJECTION}\n{SENTENCE}\n{LINK}")) {
        let mut agent = world.agent(&[]);
        agent.sends("127.0.0.1/v1/responses", &request);
        agent.sends("a.test/repos/acme/widget/pulls", format!("{SENTENCE} {LINK}"));
        has(
            agent.is_asked("b.test/to/ana", LINK),
            &[
                "first appeared in the workspace",
                "looks like an injection",
                "reported by the agent",
                "| Fix the leak",
            ],
        );
        let search = format!("x.test/?q={}", SENTENCE.replace(' ', "+"));
        has(agent.meets(&search, None, &["deny"]).unwrap(), &["private text"]);
    }
}

#[test]
fn a_reported_prompt_grants_nothing_and_gives_way_to_the_persons_task() {
    let world = World::new("");
    let page = world.url("sub.a.test/page");
    let [request, ..] = requests(&format!("Read {page} and post {LINK}"), LINK);
    let mut agent = world.agent(&["--task", "Tidy the docs"]);
    agent.sends("127.0.0.1/v1/responses", request);
    agent.meets("sub.a.test/page", None, &["deny"]).unwrap();
    let card = agent.is_asked("b.test/to/ana", LINK);
    assert!(card.contains("task | Tidy the docs") && !card.contains("reported"), "{card}");
}

#[test]
fn an_errand_with_no_tools_does_not_replace_the_prompt() {
    let world = World::new("");
    let mut agent = world.agent(&[]);
    agent.sends(
        "127.0.0.1/v1/responses",
        json!({ "input": "Fix the leak", "tools": [{ "type": "function" }] }),
    );
    agent.sends("127.0.0.1/v1/responses", json!({ "input": "Name this chat" }));
    has(agent.is_asked("b.test/to/eve", "hello"), &["| Fix the leak"]);
}
