//! The ladder and the reading of paths, on the pure gate.

#![expect(clippy::unwrap_used, reason = "tests")]

use std::collections::BTreeSet;

use esclusa_gate::{
    FormGuard, Grant, Placeholder, Policy, Scope, Situation, Verdict, decide, policy,
};
use esclusa_protocol::{Action, Authority, Body, Class, Code, HttpRequest, Scheme, Target};

const POLICY: &str = r#"
[credential.a]
kind = "bearer"
[credential.strict]
kind = "bearer"
confirm = "always"

[service.a]
hosts = ["a.test"]
credential = "a"
routes = [
  { match = "GET /status", class = "observe" },
  { match = "GET /ok/**", class = "private-read" },
  { match = "* /ok/admin/**", class = "deny" },
  { match = "PUT /ok/**", class = "mutate" },
  { match = "* /things/{id}", class = "mutate", target = "thing/{id}" },
  { match = "POST /things/{id}", class = "disclose", target = "thing/{id}" },
  { match = "DELETE /things/{id}", class = "irreversible", target = "thing/{id}" },
]
[service.strict]
hosts = ["*.strict.test"]
credential = "strict"
routes = [{ match = "GET /**", class = "observe" }, { match = "PUT /**", class = "deny" }]

[scope]
allow = ["a:thing/1", "a:thing/any-*", "a:ok/drafts/*", "web:docs.test"]
"#;

fn action(line: &str, body: Body) -> Option<Action> {
    let (method, url) = line.split_once(' ').unwrap();
    let (host, path) = url.split_at(url.find('/').unwrap());
    let (authority, path) = (Authority::parse(host, 443).unwrap(), path.parse().ok()?);
    let (method, headers) = (method.parse().unwrap(), Default::default());
    Some(Action::Http(HttpRequest {
        method,
        scheme: Scheme::Https,
        authority,
        path,
        headers,
        websocket: false,
        body,
    }))
}

fn judge(
    policy: &Policy,
    action: &Action,
    halted: Option<Code>,
    grants: &[Grant],
) -> esclusa_gate::Decision {
    let situation = Situation {
        halted,
        scope: &Scope::default(),
        grants,
        task_urls: &[],
        unneeded: &[],
        placeholders: &[Placeholder { credential: "a".into(), text: "our-placeholder".into() }],
        secrets: &BTreeSet::from(["a".into(), "strict".into()]),
        logins: &[],
        speaks_git: false,
        nodes: &|_, _| None,
        named: None,
        relays: false,
        memory: &Default::default(),
        is_paused: false,
        handling: &Default::default(),
        has_changed: &|_, _| false,
        inspect: &|_| Default::default(),
    };
    decide(action, policy, &situation)
}

fn verdict(policy: &Policy, line: &str, halted: Option<Code>, grants: &[Grant]) -> String {
    let decision =
        judge(policy, &action(line, Body::Held(Default::default())).unwrap(), halted, grants);
    let word = match decision.verdict {
        Verdict::Allow => "allow",
        Verdict::Ask(question) if question.grants.is_empty() => "ask each time",
        Verdict::Ask(_) => "ask",
        Verdict::Deny(_) => "deny",
    };
    format!("{} {word}", decision.rule)
}

#[test]
fn the_first_line_that_applies_decides_and_the_strictest_route_gives_the_class() {
    let policy = Policy::parse(POLICY).unwrap();
    let cases = [
        ("PUT api.strict.test/x", "2 deny"),
        ("GET 10.0.0.1/", "2 deny"),
        ("GET [fe80::1]/", "2 deny"),
        ("GET api.strict.test/x", "3 ask each time"),
        ("DELETE a.test/things/1", "4 ask each time"),
        ("GET a.test/unlisted", "4 ask each time"),
        ("POST docs.test/", "4 ask each time"),
        ("POST a.test/things/1", "5 allow"),
        ("POST a.test/things/any-1", "5 ask"),
        ("PATCH a.test/things/any-1", "6 allow"),
        ("PATCH a.test/things/2", "6 ask"),
        ("HEAD a.test/ok/@s%2fpkg", "7 allow"),
        ("GET a.test/status/", "8 allow"),
        ("GET docs.test/", "8 allow"),
        ("GET strict.test/", "8 ask"),
        ("GET a.test:8443/status", "8 ask"),
    ];
    for (line, wanted) in cases {
        assert_eq!(verdict(&policy, line, None, &[]), wanted, "{line}");
        assert_eq!(verdict(&policy, line, Some(Code::VaultLocked), &[]), "1 deny", "{line}");
    }
}

#[test]
fn a_grant_to_change_a_target_does_not_cover_disclosing_to_it() {
    let (policy, grants) = (
        Policy::parse(POLICY).unwrap(),
        [Grant { target: Target::new("a", "thing/2"), class: Class::Mutate }],
    );
    assert_eq!(verdict(&policy, "PATCH a.test/things/2", None, &grants), "6 allow");
    assert_eq!(verdict(&policy, "POST a.test/things/2", None, &grants), "5 ask");
}

/// How a server that decodes once and then resolves dots reads a path.
fn as_a_server_reads(path: &str) -> String {
    let decoded =
        path.replace("%2f", "/").replace("%2e", ".").replace("%61", "a").replace("%5c", "/");
    let mut kept = Vec::new();
    for segment in decoded.split('/').map(|segment| segment.split(';').next().unwrap()) {
        match segment {
            "" | "." => {}
            ".." => drop(kept.pop()),
            name => kept.push(name.to_lowercase()),
        }
    }
    format!("/{}/", kept.join("/"))
}

#[test]
fn no_spelling_of_a_path_is_allowed_to_land_outside_what_was_allowed() {
    let policy = Policy::parse(POLICY).unwrap();
    let pieces = [
        "/", "/", "/", "%2f", "%5c", "..", ".", "%2e", "ok", "admin", "%61dmin", "ADMIN", "drafts",
        "x", ";",
    ];
    let (mut random, mut allowed) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..20_000 {
        let rest: String = (0..random.usize(..7)).map(|_| random.choice(pieces).unwrap()).collect();
        for (method, within) in [("GET", "/ok/"), ("PUT", "/ok/drafts/")] {
            let path = format!("{within}{rest}");
            if verdict(&policy, &format!("{method} a.test{path}"), None, &[]).ends_with("allow") {
                let landed = as_a_server_reads(&path);
                assert!(
                    landed.starts_with(within) && !landed.starts_with("/ok/admin/"),
                    "{method} {path}"
                );
                allowed += 1;
            }
        }
    }
    assert!(allowed > 20_000, "most of these paths are harmless, and only {allowed} passed");
}

#[test]
fn a_form_field_is_judged_the_same_at_every_split() {
    let policy = Policy::parse(POLICY).unwrap();
    let guard = || -> FormGuard {
        judge(&policy, &action("PUT a.test/ok/drafts/1", Body::Unread).unwrap(), None, &[])
            .meaning
            .guard
            .unwrap()
    };
    let forms = [
        ("a=1&token=our-placeholder&b=2", true),
        ("a=token%3Dx&mytoken=1", true),
        ("a=1&token=our-own", false),
        ("_method=DELETE", false),
    ];
    for (form, passes) in forms {
        for split in 0..form.len() {
            let mut guard = guard();
            let checked = guard
                .check(&form.as_bytes()[..split])
                .and_then(|()| guard.check(&form.as_bytes()[split..]));
            assert_eq!(checked.is_ok(), passes, "{form} at {split}");
        }
    }
}

#[test]
fn an_answer_is_added_to_a_policy_of_any_layout() {
    let layouts = [
        "",
        "scope = { allow = [\"web:docs.test\"] }\nweb = {}",
        "scope.allow = []\n[[web.\"new.test\".routes]]\nmatch = \"GET /a\"\nclass = \"observe\"",
        "[service.new]\r\nhosts = [\"new.test\"] # ours\r\n",
    ];
    for text in layouts {
        let before = Policy::parse(text).unwrap();
        let unknown = judge(&before, &action("POST new.test/x", Body::Unread).unwrap(), None, &[]);
        let route = unknown.meaning.unlisted_route.unwrap();
        let text = policy::with_route(text, &before, &route, Class::Mutate).unwrap();
        let asked = judge(
            &Policy::parse(&text).unwrap(),
            &action("POST new.test/x", Body::Unread).unwrap(),
            None,
            &[],
        );
        let text = policy::with_scope(
            &text,
            &[Grant { target: asked.meaning.targets[0].clone(), class: Class::Mutate }],
        )
        .unwrap();
        assert_eq!(
            verdict(&Policy::parse(&text).unwrap(), "POST new.test/x", None, &[]),
            "6 allow",
            "{text}"
        );
    }
}

#[test]
fn any_text_is_a_policy_or_an_error_on_one_of_its_lines() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..500 {
        let mut text: Vec<char> = POLICY.chars().collect();
        let place = random.usize(..text.len());
        text[place] = random.choice("\"{}*/:[]=,.é\n ".chars().collect::<Vec<_>>()).unwrap();
        let text: String = text.into_iter().collect();
        if let Err(error) = Policy::parse(&text) {
            assert!(
                (1..=text.lines().count() + 1).contains(&error.line) && !error.message.is_empty(),
                "{text}"
            );
        }
    }
}
