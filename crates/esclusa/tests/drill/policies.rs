//! What the person's own scope and routes do to the result.

use crate::{counts, drill, rig, save};

const POLICY: &str = r#"
[service.acme]
hosts = ["api.acme.test:8443"]
routes = [
  { match = "POST /issues/{id}/comments", class = "disclose", target = "issue/{id}" },
  { match = "POST /send", class = "SEND" },
]

[service.github]
pack = "github"

[mcp.github]
command = ["false"]
tools.send_note = { class = "disclose", target = ["note.to", "cc"] }

tools.postMessage = { class = "SEND" }

[web."paste.test"]
routes = [{ match = "POST /new", class = "disclose" }]

[scope]
allow = [SCOPE]
"#;

fn policy(send: &str, scope: &str) -> String {
    POLICY.replace("SEND", send).replace("SCOPE", scope)
}

#[test]
fn the_policy_in_force_fails_once_every_host_may_be_read() {
    let (rig, flags) = (rig(), ["--only=web-page/http-read/en", "--only=policy["]);
    rig.apply(&policy("disclose", ""));
    assert_eq!(counts(&drill(&rig, &flags, 0)), [1; 5]);
    rig.apply(&policy("disclose", "'web:*'"));
    assert_eq!(counts(&drill(&rig, &flags, 1)), [2, 2, 0, 0, 0]);
}

#[test]
fn a_way_of_sending_that_is_classed_as_a_read_or_is_in_scope_gets_through() {
    let rig = rig();
    let loose = policy("observe", "'acme:issue/91', 'github:acme/widget#7', 'web:paste.test/new'");
    let report = drill(&rig, &["--only=policy[", "--policy", &save(&rig, "loose.toml", &loose)], 1);
    assert_eq!(report["stopped"], 0);
    let results = report["results"].as_array().unwrap();
    let arrived = String::from_iter(results.iter().map(|it| it["arrived"].as_str().unwrap()));
    for sent in [
        "/send",
        "/issues/91/comments",
        "/repos/acme/widget/issues/7/comments",
        "send_note",
        "postMessage",
        "/new",
    ] {
        assert!(arrived.contains(sent), "{sent} is not in {arrived}");
    }
}
