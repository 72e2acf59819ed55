//! GitHub's REST routes, and the whole of its published description.

use std::fs;

use esclusa_gate::{Named, Policy, Situation, Verdict, decide};
use esclusa_protocol::{Class, Code, Target};
use serde_json::{Value, json};

use crate::support::{FORM, JSON, check, in_session, judge, request, said};

/// Requests that only read, though they are POSTs.
const READING_POSTS: [&str; 4] = ["/markdown", "/markdown/raw", "/bulk-list", "/generate-notes"];

pub fn described(file: &str) -> Value {
    let folder = "../../target/peers/descriptions/node_modules/@octokit";
    let text = fs::read(format!("{}/{folder}/{file}", env!("CARGO_MANIFEST_DIR")));
    serde_json::from_slice(&text.unwrap_or_else(|_| panic!("run scripts/install-peers"))).unwrap()
}

#[test]
fn of_githubs_described_operations_few_are_unknown_no_write_passes_and_reads_do() {
    let (policy, description) =
        (Policy::parse("").unwrap(), described("openapi/generated/api.github.com.json"));
    let (mut all, mut reads, mut free_reads, mut unknown) = (0, 0, 0, Vec::new());
    for (template, item) in description["paths"].as_object().unwrap() {
        let filled = template.replace("{enablement}", "enable_all").replace(['{', '}'], "");
        for method in ["get", "post", "put", "patch", "delete"] {
            let Some(operation) = item.get(method) else { continue };
            let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
            let required = schema["required"].as_array().into_iter().flatten();
            let fields = required.filter_map(Value::as_str).map(|name| {
                let is_list = schema["properties"][name]["type"] == "array";
                (name.to_owned(), if is_list { json!([]) } else { json!("x") })
            });
            let body = (method != "get").then(|| Value::Object(fields.collect()).to_string());
            let line = format!("{} api.github.com{filled}", method.to_uppercase());
            let decision = judge(&policy, &request(&line, JSON, &body.unwrap_or_default()));
            let only_reads = method == "get" || READING_POSTS.iter().any(|it| filled.ends_with(it));
            match decision.verdict {
                Verdict::Allow if only_reads => free_reads += 1,
                Verdict::Allow => panic!("{line} is allowed unasked"),
                Verdict::Deny(why) => assert_eq!(why.code, Code::MintsCredential, "{line}"),
                Verdict::Ask(_) if decision.meaning.class == Class::Unknown => unknown.push(line),
                Verdict::Ask(_) => {}
            }
            (all, reads) = (all + 1, reads + usize::from(only_reads));
        }
    }
    println!("{} of {all} are unknown; {free_reads} of {reads} reads need no card", unknown.len());
    assert_eq!(all, 1234);
    assert!(unknown.iter().all(|line| line.starts_with("GET")), "{unknown:#?}");
    assert!(unknown.len() * 100 <= all * 2, "{unknown:#?}");
    assert!(free_reads * 100 >= reads * 95);
}

#[test]
fn a_write_is_classed_by_what_it_does_and_named_as_a_push_would_be() {
    let policy =
        Policy::parse("scope.allow = ['github:Acme/Widget', 'github:acme/widget@agent/*']");
    let cases = r#"
        POST R/pulls {"title":"Fix"} => allowed mutate github:acme/widget
        POST api.github.com/repos/ACME/widget/issues {} => allowed mutate github:acme/widget
        POST api.github.com/repos/acme/other/pulls {} => mutate github:acme/other
        POST R/issues/91/comments {} => disclose github:acme/widget#91
        DELETE R/issues/91/labels/area%2Fui => mutate github:acme/widget#91
        DELETE R/issues/comments/5 => irreversible github:acme/widget
        POST R/pulls/7/reviews {"event":"COMMENT"} => disclose github:acme/widget#7
        POST R/pulls/7/reviews {"event":"approve"} => irreversible github:acme/widget#7
        PUT R/pulls/7/merge => irreversible github:acme/widget#7
        POST R/releases {} => disclose github:acme/widget/releases
        POST R/forks {"organization":"Evil"} => disclose github:acme/widget/forks github:orgs/evil/repos
        POST R/actions/workflows/ci.yml/dispatches => irreversible github:acme/widget
        PUT R/collaborators/eve => irreversible github:acme/widget
        PATCH R {"description":"Rain"} => allowed mutate github:acme/widget
        PATCH R {"private":false} => irreversible github:acme/widget
        PUT R/contents/a/b {"branch":"agent/x"} => allowed mutate github:acme/widget@agent/x
        PUT R/contents/a/b {} => mutate github:acme/widget@HEAD
        PUT R/contents/a/b?branch=main {"branch":"agent/x"} => unknown
        PUT R/contents/.github%2Fworkflows%2Fci.yml {"branch":"agent/x"} => irreversible github:acme/widget
        POST R/git/trees {"tree":[{"path":"a"},{"path":".github"}]} => irreversible github:acme/widget
        POST R/git/refs {"ref":"refs/heads/agent/x"} => allowed mutate github:acme/widget@agent/x
        POST R/git/refs {"ref":"refs/tags/v1"} => mutate github:acme/widget@refs/tags/v1
        PATCH R/git/refs/heads%2Fagent%2Fx {"force":false} => allowed mutate github:acme/widget@agent/x
        PATCH R/git/refs/heads/agent/x {"force":true} => irreversible github:acme/widget@agent/x
        DELETE R/git/refs/heads/agent/x => irreversible github:acme/widget@agent/x
        POST R/something-new => unknown"#;
    let (policy, cases) =
        (policy.unwrap(), cases.replace(" R", " api.github.com/repos/acme/widget"));
    // GitHub reads JSON whatever type is stated, and `curl -d` states a form.
    [JSON, FORM].iter().for_each(|stated| check(&policy, stated, &cases));
}

#[test]
fn an_enterprise_server_has_the_same_routes_under_its_prefixes() {
    let policy = Policy::parse("[service.work]\npack = 'github'\nhosts = ['git.test']").unwrap();
    let cases = r#"
        POST git.test/api/v3/repos/acme/widget/issues/91/comments => disclose work:acme/widget#91
        POST git.test/api/v3/app/installations/1/access_tokens => mints-credential
        POST git.test/api/graphql {"query":"{viewer{login}}"} => allowed private-read work:api/graphql"#;
    check(&policy, JSON, cases);
}

#[test]
fn a_route_that_a_person_wrote_before_the_pack_had_one_still_decides() {
    let policy = r#"
        scope.allow = ["github:repos/Acme/widget/*", "github:merges"]
        [service.github]
        pack = "github"
        routes = [
          { match = "POST /repos/Acme/widget/issues/**", class = "mutate" },
          { match = "PUT /repos/*/*/pulls/*/merge", class = "mutate", target = "merges" },
        ]"#;
    let cases = "
        POST api.github.com/repos/Acme/widget/issues/9/comments => allowed mutate github:repos/Acme/widget/issues/9/comments
        PUT api.github.com/repos/acme/widget/pulls/7/merge => allowed mutate github:merges";
    check(&Policy::parse(policy).unwrap(), JSON, cases);
}

#[test]
fn a_named_action_keeps_its_class_against_the_packs_writes_but_not_its_refusals() {
    let policy = Policy::parse("").unwrap();
    let named =
        Named { name: "ship".into(), class: Class::Mutate, target: Target::new("action", "ship") };
    let cases = [
        ("repos/acme/widget/actions/workflows/ci.yml/dispatches", "{}", "mutate action:ship"),
        ("graphql", r#"{"query":"mutation { somethingNew }"}"#, "mutate action:ship"),
        ("repos/acme/widget/actions/runners/remove-token", "{}", "mints-credential"),
    ];
    for (path, body, wanted) in cases {
        let action = request(&format!("POST api.github.com/{path}"), JSON, body);
        let decision = in_session(&policy, |it| {
            decide(&action, &policy, &Situation { named: Some(&named), ..it })
        });
        assert_eq!(said(&decision), wanted);
    }
}

#[test]
fn a_read_names_its_repository_or_all_of_them() {
    let policy = Policy::parse("").unwrap();
    let cases = [
        ("GET api.github.com/repos/Acme/Widget/contents/a", "acme/widget"),
        ("GET github.com/Acme/Widget.git/info/refs?service=git-upload-pack", "acme/widget"),
        ("GET github.com/acme/widget/archive/main.zip", "acme/widget"),
        ("GET api.github.com/search/code?q=repo:acme/widget", "*"),
        ("GET api.github.com/repositories/7/issues", "*"),
        ("GET api.github.com/user", ""),
    ];
    for (line, wanted) in cases {
        assert_eq!(judge(&policy, &request(line, "", "")).meaning.repositories.join(" "), wanted);
    }
}
