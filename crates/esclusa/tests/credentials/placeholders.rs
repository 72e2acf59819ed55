//! What the agent holds in a secret's place.

use esclusa_testkit::{Mock, code};

use crate::{add, rig, rig_for, service, session, token};

#[test]
fn a_placeholder_has_its_providers_shape_and_differs_by_credential_and_session() {
    let rig = rig();
    rig.apply("[credential.own]\nkind = 'bearer'\nenv = 'OWN'\nprefix = 'ak_'\nlength = 24\n[credential.pay]\nkind = 'bearer'\nenv = 'PAY'");
    let print =
        r#"echo "$GH_TOKEN $GITHUB_TOKEN $PAY $OWN $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY""#;
    assert_eq!(
        rig.unattended(&[], print).out.split_whitespace().count(),
        2,
        "packs wait for a secret"
    );

    let secrets =
        [("github", token("ghp_", 36)), ("pay", token("sk_live_", 99)), ("aws", token("id:", 40))];
    secrets.iter().for_each(|(name, value)| add(&rig, name, value));
    let [first, second] = [(); 2].map(|()| rig.unattended(&[], print).out);
    let shapes =
        [("ghp_", 40), ("ghp_", 40), ("sk_live_", 107), ("ak_", 24), ("AKIA", 20), ("", 40)];
    assert_eq!(first.split_whitespace().count(), shapes.len());
    for ((one, other), (prefix, length)) in
        first.split_whitespace().zip(second.split_whitespace()).zip(shapes)
    {
        assert_eq!((&one[..prefix.len()], one.len()), (prefix, length));
        assert!(
            one != other
                && secrets.iter().all(|(_, value)| !value.contains(&one[prefix.len()..][..8]))
        );
    }
}

#[test]
fn a_placeholder_that_is_quoted_to_a_model_or_in_a_write_is_plain_text() {
    let (mock, model) = (Mock::ok(), Mock::ok());
    let rig = rig_for(&mock, "kind = 'bearer'");
    let more = format!(
        "[credential.a]\nkind = 'bearer'\nenv = 'P'\n[service.model]\npack = 'anthropic'\nhosts = ['b.test:{}']",
        model.port
    );
    rig.apply(&service(&mock, "'a'", &more));
    add(&rig, "a", &token("glpat-", 20));
    let mut shell = session(&rig, &mock, &["--unattended"]);
    let body = format!(r#"{{"text":"{}"}}"#, shell.run("echo $P"));
    for url in [model.url("b.test", "/v1/messages"), mock.url("a.test", "/write")] {
        assert_eq!(code(&shell.run(&format!("c --json '{body}' {url}"))), "ok");
    }
    assert_eq!([&model, &mock].map(|mock| mock.seen()[0].body.clone()), [body.clone(), body]);
}

#[test]
fn a_secret_named_like_a_pack_stays_with_the_host_that_the_policy_gave_it() {
    let (rig, mock) = (rig(), Mock::ok());
    add(&rig, "github", &token("ghp_", 36));
    assert!(rig.ok(&["explain"]).contains("api.github.com"));
    rig.apply(&service(&mock, "'github'", "[credential.github]\nkind = 'bearer'"));
    assert!(!rig.ok(&["explain"]).contains("api.github.com"));
    rig.apply("");
    assert!(!rig.ok(&["explain"]).contains("api.github.com"), "nor once the policy lets go of it");
}
