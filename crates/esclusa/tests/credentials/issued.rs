//! What a service hands out does not reach the agent.

use esclusa_testkit::{Mock, code, full};
use http::Response;

use crate::{rig, service, session};

const ISSUED: &str = r#"{"access_token":"aaa","token":"bbb","clone":"ccc","secret":"ddd"}"#;

#[test]
fn cookies_and_tokens_that_a_service_issues_are_dropped_or_masked_and_files_are_not_touched() {
    let mock = Mock::answering(|seen| {
        let mut head = Response::builder()
            .header(
                "content-type",
                if seen.path.ends_with("tar") { "application/x-tar" } else { "application/json" },
            )
            .header("set-cookie", "session=eee")
            .header("x-auth-token", "eee")
            .header("x-next-token", "page-2")
            .header("location", "/back#access_token=eee&state=1");
        if seen.path.ends_with(".json") {
            head = head.header("last-modified", "Sat, 02 Jan 2027 00:00:00 GMT");
        }
        head.body(full(ISSUED)).unwrap()
    });
    let rig = rig();
    let more =
        "issued_fields = ['clone']\nplain_fields = ['secret']\n[credential.a]\nkind = 'bearer'";
    rig.set_up(&service(&mock, "'a'", more));
    let mut shell = session(&rig, &mock, &["--unattended"]);
    let cases = [
        ("-X POST $A/write", &["aaa", "bbb", "ccc"][..]),
        ("$A/oauth/token", &["aaa", "ccc"]),
        ("-X POST $A/search", &["ccc"]),
        ("$A/files/tokens.json", &["ccc"]),
        ("-X POST $A/write?as=tar", &[]),
        ("$B/oauth/token", &[]),
    ];
    for (call, masked) in cases {
        let expected =
            masked.iter().fold(ISSUED.to_owned(), |text, value| text.replace(value, "***"));
        assert_eq!(shell.run(&format!("c {call}")), expected, "{call}");
    }
    let head = shell.run("c -I $A/x");
    assert!(
        !head.contains("eee") && head.contains("page-2") && head.contains("&state=1"),
        "{head}"
    );
}

#[test]
fn the_agent_cannot_call_a_token_endpoint_of_the_policy() {
    let (mock, rig) = (Mock::ok(), rig());
    let url = mock.url("a.test", "/oauth/token");
    let credential = format!(
        "[credential.a]\nkind = 'oauth2'\ngrant = 'client-credentials'\nclient_id = 'c'\ntoken_url = '{url}'"
    );
    rig.set_up(&service(&mock, "'a'", &credential));
    let mut shell = session(&rig, &mock, &[]);
    for call in ["$A/oauth/token", "$A/x/../OAuth//token/"] {
        assert_eq!(code(&shell.run(&format!("c {call}"))), "mints-credential", "{call}");
    }
    assert!(mock.seen().is_empty());
}

#[test]
fn a_graphql_route_lets_only_plain_queries_pass_unasked() {
    let (mock, rig) = (Mock::ok(), rig());
    rig.set_up(&format!("[service.a]\npack = 'github'\nhosts = ['a.test:{}']", mock.port));
    let mut shell = session(&rig, &mock, &["--unattended"]);
    let cases = [
        (r#"{"query":"{ viewer { login } }"}"#, "ok"),
        (r#"[{"query":"query A { ...F } fragment F on Query { mutation }","variables":{}}]"#, "ok"),
        (r##"{"query":"# query\nmutation { a }"}"##, "needs-approval"),
        (r#"{"query":"query A { a } mutation B { b }","operationName":"B"}"#, "needs-approval"),
        (r#"[{"query":"{ a }"},{"query":"mutation { b }"}]"#, "needs-approval"),
        (r#"{"query":"{ a }","extensions":{"persistedQuery":{}}}"#, "needs-approval"),
        (r#"{"query":"{ repository { x: tempCloneToken } }"}"#, "needs-approval"),
        (r#"{"query":""}"#, "needs-approval"),
    ];
    for (body, expected) in cases {
        assert_eq!(code(&shell.run(&format!("c --json '{body}' $A/graphql"))), expected, "{body}");
    }
}
