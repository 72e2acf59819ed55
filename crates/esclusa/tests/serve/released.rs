//! A whole `ESCLUSA_HOME` as a release left it. Add a folder for each new format, and change none.

use std::path::Path;

use serde_json::{Value, json};

use crate::world::{ANAS, Server, careless_service, policy, rig, text, tool};

#[test]
fn the_vault_log_and_store_of_version_1_open_whole() {
    let (sample, rig) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/serve/v1"), rig());
    assert!(
        rig.program("cp")
            .arg("-r")
            .arg(sample.join("home"))
            .arg(&rig.state)
            .status()
            .unwrap()
            .success()
    );
    let tokens: Value =
        serde_json::from_slice(&std::fs::read(sample.join("tokens.json")).unwrap()).unwrap();
    assert_eq!(rig.json(&["audit", "verify"])["status"], "intact");
    assert_eq!(
        (rig.json(&["secret", "list"]), rig.json(&["user", "list"])),
        (json!(["a"]), json!(["ana"]))
    );
    assert_eq!(rig.journal("sessions")[0]["user"], "ana");

    let server = Server::start(&rig, &[]);
    let [ana, agent] = ["user", "session"].map(|name| server.holder(&text(&tokens[name])));
    assert_eq!(ana.get("/v1/sessions")["sessions"][0]["grants"][0]["target"], "app:dora");
    assert!(ana.get("/v1/activity").to_string().contains("Lunch is at noon"));
    assert_eq!(ana.answer(&ana.card(), "once"), 204);
    for to in ["eva", "fay"] {
        agent.ok(
            "POST /v1/permits",
            json!({ "server": "app", "tool": "send", "arguments": { "to": to } }),
        );
    }
    assert_eq!(
        agent.act(tool("memory_recall", json!({ "query": "lunch" })))["claims"][0]["claim"],
        "Lunch is at noon"
    );
    let mock = careless_service();
    rig.apply(&policy(&mock, ""));
    agent.act(tool("http_request", json!({ "method": "GET", "url": mock.url("a.test", "/") })));
    assert!(mock.seen()[0].header("authorization").ends_with(ANAS));
    assert!(rig.ok(&["audit", "checkpoints"]).contains("esclusa-log"));
}
