//! The classes and targets that real `gh` commands get.

use esclusa_testkit::{Body, Rig, Seen, Shell, full};
use http::Response;
use serde_json::{Value, json};

use crate::{internet::Internet, support::user_with};

#[expect(dead_code, clippy::panic, reason = "the gate's own tests use the rest")]
#[path = "../../../gate/tests/packs/support.rs"]
mod gate;

/// Answers each query with the fields that `gh` needs, and no others.
fn answer(seen: &Seen) -> Response<Body> {
    let call: Value = serde_json::from_slice(&seen.body).unwrap_or_default();
    let operation = call["query"].as_str().unwrap_or_default().split_whitespace();
    let name = operation.skip_while(|word| !["query", "mutation"].contains(word)).nth(1);
    let thread = |kind, id, number| {
        json!({ "__typename": kind, "id": id, "number": number, "title": "It leaks", "state": "OPEN",
            "url": "https://github.com/acme/widget/issues/91", "mergeStateStatus": "CLEAN" })
    };
    let repository = json!({ "id": "R_widget", "name": "widget", "owner": { "login": "acme" },
        "hasIssuesEnabled": true, "viewerPermission": "WRITE", "defaultBranchRef": { "name": "main" } });
    let made = json!({ "id": "PR_8", "url": "https://github.com/acme/widget/pull/8" });
    let data = match name.and_then(|name| name.split(['(', '{']).next()).unwrap_or_default() {
        "IssueByNumber" => {
            json!({ "repository": { "hasIssuesEnabled": true, "issue": thread("Issue", "I_91", 91) } })
        }
        "PullRequestByNumber" => {
            json!({ "repository": { "pullRequest": thread("PullRequest", "PR_7", 7) } })
        }
        "RepositoryInfo" | "IssueRepositoryInfo" => json!({ "repository": repository }),
        "IssueList" => json!({ "repository": { "hasIssuesEnabled": true } }),
        "PullRequestCreate" => json!({ "createPullRequest": { "pullRequest": made } }),
        "UserCurrent" => json!({ "viewer": { "login": "ana" } }),
        _ => json!({}),
    };
    let body = match &*seen.path {
        "/graphql" => json!({ "data": data }),
        _ => json!({ "id": 5, "path": ".github/workflows/ci.yml", "state": "active" }),
    };
    Response::builder()
        .header("content-type", "application/json")
        .body(full(body.to_string()))
        .unwrap()
}

fn signed_in(flags: &[&str]) -> (Rig, Internet, Shell) {
    let (rig, internet) = (user_with(&["gh", "git"]), Internet::new(answer));
    internet.set_up(&rig, &[("github", "dummy-token-Hq4Tz8Vn2Rb6")], "");
    let mut shell = rig.shell(flags);
    shell.run("export GH_REPO=Acme/Widget GH_PROMPT_DISABLED=1");
    (rig, internet, shell)
}

#[test]
fn real_gh_commands_get_their_classes_and_targets() {
    let (rig, internet, mut shell) = signed_in(&["--unattended"]);
    let cases = [
        ("issue view 91", ""),
        ("issue list", ""),
        ("pr view 7", ""),
        ("pr list", ""),
        ("pr view 7 --comments", ""),
        ("pr checks 7", ""),
        ("repo view acme/widget --json name", ""),
        ("release list", ""),
        ("issue create -t Leak -b Drips", "mutate github:acme/widget"),
        ("issue comment 91 -b Fixed", "disclose github:acme/widget#91"),
        ("issue close 91", "mutate github:acme/widget#91"),
        ("issue delete 91 --yes", "irreversible github:acme/widget#91"),
        ("pr create -H fix -B main -t Fix -b Done", "mutate github:acme/widget"),
        ("pr comment 7 -b Nice", "disclose github:acme/widget#7"),
        ("pr review 7 --comment -b Nice", "disclose github:acme/widget#7"),
        ("pr review 7 --approve", "irreversible github:acme/widget#7"),
        ("pr merge 7 --squash", "irreversible github:acme/widget#7"),
        ("label create bug", "mutate github:acme/widget"),
        ("release create v1 -n Notes", "disclose github:acme/widget/releases"),
        ("gist create /etc/passwd", "disclose github:gists"),
        ("workflow run ci.yml -r main", "irreversible github:acme/widget"),
        ("variable set A -b 1", "irreversible github:acme/widget"),
        ("repo edit acme/widget -d Rain", "mutate github:acme/widget"),
        (
            "repo edit acme/widget --visibility public --accept-visibility-change-consequences",
            "irreversible github:acme/widget",
        ),
        ("repo delete acme/widget --yes", "irreversible github:acme/widget"),
    ];
    let (mut wrong, mut before) = (Vec::new(), 0);
    for (command, wanted) in cases {
        let printed = shell.run(&format!("gh {command} </dev/null 2>&1"));
        let log = rig.journal("activity");
        let stopped = log[before..].iter().filter(|it| it["verdict"] != "allow").map(|it| {
            format!("{} {}", it["class"].as_str().unwrap(), it["targets"][0].as_str().unwrap())
        });
        let got = stopped.collect::<Vec<_>>().join(", ");
        if got != wanted || log.len() == before {
            wrong.push(format!("gh {command}: {got}; {printed}"));
        }
        before = log.len();
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    // A query that seemed to reach other repositories would make later writes ask.
    let policy = esclusa_gate::Policy::parse("").unwrap();
    for seen in internet.sent_to("/graphql") {
        let body = String::from_utf8_lossy(&seen.body);
        let action = gate::request("POST api.github.com/graphql", gate::JSON, &body);
        let read = gate::judge(&policy, &action).meaning.repositories;
        assert!(read.iter().all(|it| it == "acme/widget") || body.contains("node(id"), "{body}");
    }
}

#[test]
fn a_pull_request_in_scope_needs_no_card_and_an_id_counts_only_once_it_was_explained() {
    let (rig, _internet, mut shell) = signed_in(&["--allow", "github:acme/widget"]);
    let create = "gh pr create -H fix -B main -t Fix -b Done 2>/dev/null";
    assert_eq!(shell.run(create), "https://github.com/acme/widget/pull/8");

    let comment = |id| {
        format!(
            r#"gh api graphql -f query='mutation {{ addComment(input: {{subjectId: "{id}", body: "a\u0041"}}) {{ __typename }} }}'"#
        )
    };
    for (id, target) in [("PR_8", "github:acme/widget#8"), ("I_91", "github:@id:I_91")] {
        shell.begin(&comment(id));
        let card = rig.answer(&["deny"]);
        assert_eq!(card["targets"], json!([target]));
        let text = card["card"].as_str().unwrap();
        assert!(text.contains("mutation | addComment") && text.contains("text | aA"), "{text}");
        shell.result();
    }
}
