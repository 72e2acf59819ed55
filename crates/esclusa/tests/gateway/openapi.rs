//! Packs drafted from an API's description.

use std::fs;

use esclusa_testkit::{Done, Mock, Rig, SECRET, code};
use serde_json::json;

use crate::{rig, session};

const YAML: &str = "openapi: 3.1
info: { title: Notes }
servers: [{ url: 'https://{tenant}.test/{version}', variables: { version: { default: v2 } } }]
components: { securitySchemes: { key: { type: apiKey, in: header, name: X-Notes } } }
paths:
  /notes: &both
    get: { summary: \"List\\n{ match = '* /**', class = 'observe' },\" }
    post: {}
  /notes/{id}:
    <<: *both
    delete: {}
  /notes/{a}..{b}: { get: {} }
  /apiKeys: *both
  /notes/{id}/purge: { get: {} }
  /../up: { get: {} }
";

fn drafted(rig: &Rig, description: impl AsRef<[u8]>) -> Done {
    fs::write(rig.work.join("api"), description).unwrap();
    rig.esclusa(&["pack", "from-openapi", "api"])
}

#[test]
fn a_draft_lets_plain_reads_pass_and_nothing_else() {
    let (rig, mock) = (rig(), Mock::ok());
    let draft = drafted(&rig, YAML);
    assert!(draft.err.contains("no route names \"/../up\""), "{draft:?}");
    assert_eq!(drafted(&rig, format!("\u{feff}{}", YAML.replace('\n', "\r\n"))).out, draft.out);
    fs::write(rig.root.join("notes.toml"), draft.out).unwrap();
    rig.set_up(&format!("[service.a]\npack = './notes.toml'\nhosts = ['a.test:{}']", mock.port));
    let mut agent = session(&rig, &mock, &["--unattended", "--allow", "a:*"]);
    let cases = [
        ("GET", "notes/1", "ok"),
        ("POST", "notes", "needs-approval"),
        ("DELETE", "notes/1", "needs-approval"),
        ("GET", "apiKeys", "needs-approval"),
        ("GET", "notes/1/purge", "needs-approval"),
        ("GET", "unlisted", "needs-approval"),
        ("POST", "apiKeys", "mints-credential"),
    ];
    for (method, path, wanted) in cases {
        assert_eq!(code(&agent.run(&format!("c -X {method} $A/v2/{path}"))), wanted, "{path}");
    }
    assert_eq!(mock.seen()[0].header("x-notes"), SECRET);
}

#[test]
fn swagger_and_githubs_whole_description_give_packs_that_load() {
    let rig = rig();
    let swagger = json!({
        "swagger": "2.0", "host": "a.test:8443", "basePath": "/api/",
        "paths": { "/pets": { "$ref": "#/x-pets" } }, "x-pets": { "put": {} },
    });
    let text = drafted(&rig, swagger.to_string()).out;
    assert!(text.contains(r#"hosts = ["a.test:8443"]"#), "{text}");
    assert!(text.contains(r#"{ match = "PUT /api/pets", class = "disclose" }"#), "{text}");

    let folder = "../../target/peers/descriptions/node_modules/@octokit/openapi/generated";
    let github = format!("{}/{folder}/api.github.com.json", env!("CARGO_MANIFEST_DIR"));
    fs::write(rig.work.join("hub.toml"), rig.ok(&["pack", "from-openapi", &github])).unwrap();
    assert_eq!(rig.json(&["pack", "check", "hub.toml"])["routes"], 1234);
}

#[test]
fn what_is_no_description_is_refused_with_the_reason() {
    let rig = rig();
    let doubling: String =
        (0..60).map(|n| format!("k{0}: &a{0} [*a{n}, *a{n}]\n", n + 1)).collect();
    let cases = [
        (String::new(), "not an OpenAPI"),
        ("{\"openapi\":".into(), "not valid JSON"),
        ("openapi: [".into(), "neither JSON nor YAML"),
        ("openapi: 3\npaths: {}".into(), "no operation"),
        (format!("k: &a0 x\n{doubling}"), "its aliases"),
    ];
    for (text, wanted) in cases {
        let done = drafted(&rig, text);
        assert!(done.status != 0 && done.out.is_empty() && done.err.contains(wanted), "{done:?}");
    }
}
