//! Damaged policies, packs, requests and replies.

use esclusa_gate::{
    Message, Policy, Speech,
    policy::{BuiltIn, Pack, ProjectPolicy},
    urls_in,
};
use esclusa_protocol::{Action, Authority, Body, Class, HttpRequest, Scheme};
use esclusa_testkit::{fuzz, fuzz_text};
use serde_json::json;

use crate::support::{JSON, judge, request};

const POLICY: &str = r#"
[network]
resolve = { "a.test" = "127.0.0.1" }
[timers]
card = "10m"
[limits]
spool_mib = 64
[scope]
allow = ["a:issue/1", "web:*.b.test:8443", "github:acme/*"]
[credential.a]
kind = "bearer"
env = "A_TOKEN"
[service.a]
hosts = ["a.test:8443", "*.a.test", "[::1]:81"]
credential = "a"
routes = [
  { match = "GET /ok/**", class = "private-read" },
  { match = "POST /issues/{id}/comments", class = "disclose", target = "issue/{id}" },
]
[ssh.app]
address = "a.test:22"
user = "deploy"
credential = "key"
commands = [{ match = "tail -n {count} {files...}", class = "mutate", target = "log/{count}", args = { count = { pattern = "[0-9]{1,4}" }, files = { pattern = ".*" } } }]
[mcp.inbox]
command = ["python3", "server.py"]
tools = { send = { class = "disclose", target = "to", writers = "owner" } }
"#;

/// An error is shown too, since it quotes its place in the text.
fn is_taken<T>(read: Result<T, impl ToString>) -> bool {
    read.map_err(|error| error.to_string()).is_ok()
}

#[test]
fn policies() {
    fuzz_text(100, &[POLICY], |text| is_taken(Policy::parse(text)));
    let policy = Policy::parse(POLICY).unwrap();
    let project = "[scope]\nallow = ['a:issue/1', 'tcp:db.test:5432']\n[sandbox]\nread = ['~/a']";
    fuzz_text(100, &[project], |text| is_taken(ProjectPolicy::parse(text, &policy)));
}

#[test]
fn packs() {
    let texts = ["gmail", "slack", "stripe", "jira", "kubernetes", "aws", "anthropic"]
        .map(|name| BuiltIn::named(name).unwrap().text);
    fuzz_text(60, &texts, |text| is_taken(Pack::parse("./own.toml", text)));
}

#[test]
fn graphql_and_its_replies() {
    let policy = Policy::parse("").unwrap();
    let query = r#"query A($n: String = "w\u0041", $l: [Int!]! = [1, -2.5e3]) { r: repository(owner: "acme", name: $n) {
        id ...F issue(number: 91) @include(if: true) { id } } } # note
        fragment F on Repository { pullRequests(first: 10) { nodes { id number ... on Node { id } } } }"#;
    let mutation = r#"mutation { addComment(input: {subjectId: "I_91", body: """a "b" c"""}) { clientMutationId } }"#;
    let judged = |text: &str| {
        let body = json!({ "query": text, "variables": { "n": "widget" } }).to_string();
        judge(&policy, &request("POST api.github.com/graphql", JSON, &body)).meaning
    };
    fuzz_text(300, &[query, mutation], |text| judged(text).class != Class::Unknown);
    let lesson = judged(query).lesson.unwrap();
    let reply = r#"{"data":{"r":{"id":"R_1","issue":{"id":"I_91"},"pullRequests":{"nodes":[{"id":"P_2","number":2}]}}}}"#;
    fuzz(300, &[reply], |reply| !lesson.learn(reply).is_empty());
}

#[test]
fn requests_of_every_kind_that_the_gate_reads() {
    let services = "service.slack.pack = 'slack'\nservice.gmail.pack = 'gmail'\nservice.anthropic.pack = 'anthropic'";
    let policy = Policy::parse(services).unwrap();
    let samples = [
        "GET|api.github.com|/repos/Acme/w%69dget/contents/a/../b;c?ref=1&_method=PUT|text/plain|",
        "POST|github.com:443|/acme/widget.git/info/refs?service=git-receive-pack|text/plain|0000",
        "POST|slack.com|/api/chat.postMessage|application/x-www-form-urlencoded|channel=C1&text=a+%41&token[0]=1",
        "POST|slack.com|/api/chat.postMessage|multipart/form-data; boundary=b|--b\r\nContent-Disposition: form-data; name=\"channel\"\r\n\r\nC1\r\n--b--\r\n",
        "POST|gmail.googleapis.com|/gmail/v1/users/me/messages/send|application/json|{\"raw\":\"VG86ICJBIiA8YUBhLnRlc3Q-DQpDYzogYkBiLnRlc3QNCg0KaGk\"}",
        r#"POST|api.anthropic.com|/v1/messages|application/json|{"model":"m","tools":[{"type":"web_search_1"}],"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"a"},{"type":"image","source":{"type":"url","url":"https://x.test/a"}}]}]}"#,
        "GET|[::ffff:10.0.0.1]:8080|/a|text/plain|",
    ];
    let action = |text: &str| {
        let mut parts = text.splitn(5, '|');
        Some(Action::Http(HttpRequest {
            method: parts.next()?.parse().ok()?,
            scheme: Scheme::Https,
            authority: Authority::parse(parts.next()?, 443).ok()?,
            path: parts.next()?.parse().ok()?,
            headers: [("content-type".parse().ok()?, parts.next()?.parse().ok()?)]
                .into_iter()
                .collect(),
            websocket: false,
            body: Body::Held(parts.next()?.to_owned().into()),
        }))
    };
    fuzz_text(1000, &samples, |text| action(text).map(|action| judge(&policy, &action)).is_some());
}

#[test]
fn messages_commands_and_tasks() {
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[1]}}}"#;
    fuzz(300, &[call], |bytes| Message::parse(bytes).is_ok());
    let commands = ["git-upload-pack '/a/b.git'", "scp -r -t -- a", "rsync --server -vlo.e . a/"];
    fuzz_text(300, &commands, |command| !matches!(Speech::of(command), Speech::Nothing));
    fuzz_text(300, &["Read (https://a.test:8443/b?c=1#d), please."], |it| urls_in(it).count() > 0);
}
