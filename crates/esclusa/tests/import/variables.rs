use esclusa_testkit::{Mock, SECRET};

use crate::*;

#[test]
fn a_packs_secret_needs_no_policy_and_a_second_run_finds_nothing() {
    let (mut rig, github, key) = (rig(), github_token(1), token(2));
    set(&mut rig, &[("GH_TOKEN", &github), ("GITHUB_TOKEN", &github), ("OPENAI_API_KEY", &key)]);
    write(rig.work.join(".env"), format!("GITHUB_PAT={github}\n"));
    assert_eq!(
        outcomes(&rig, &["--yes"]),
        ["github bound api.github.com", "openai bound api.openai.com"]
    );
    assert!(holds(&rig, "github", &github) && holds(&rig, "openai", &key));
    assert_eq!(rig.ok(&["policy", "show"]), "");
    assert!(rig.unattended(&[], "echo $GH_TOKEN").out.contains("Placeholder"));
    assert_eq!(read(rig.work.join(".env")), format!("GITHUB_PAT={github}\n"));
    assert_eq!(import(&rig, &[]).out, "There is nothing new to import.\n");
}

#[test]
fn every_well_known_variable_gives_a_policy_that_holds() {
    let known: toml::Table = include_str!("../../src/import/services.toml").parse().unwrap();
    let mut rig = rig();
    set(&mut rig, &[("GH_HOST", "git.acme.test")]);
    for (seed, service) in (0..).zip(known.values()) {
        set(&mut rig, &[(service["env"][0].as_str().unwrap(), &token(seed))]);
    }
    set(&mut rig, &[("AWS_ACCESS_KEY_ID", "AKIAB"), ("AWS_SECRET_ACCESS_KEY", &random(99, 40))]);
    let found = outcomes(&rig, &["--yes"]);
    assert_eq!(found.iter().filter(|it| it.contains(" bound ")).count(), known.len(), "{found:?}");
    assert_eq!(secrets(&rig).len(), known.len());
}

#[test]
fn a_key_goes_to_the_host_beside_it_and_the_policy_keeps_its_text() {
    let (mut rig, mock, key) = (rig(), Mock::ok(), token(1));
    rig.apply("# Mine, and with no final newline.");
    let before = rig.ok(&["policy", "show"]);
    set(&mut rig, &[("OPENAI_API_KEY", &key), ("OPENAI_BASE_URL", &mock.url("a.test", "/v1"))]);
    assert_eq!(outcomes(&rig, &["--yes"]), [format!("a-test-{0} bound a.test:{0}", mock.port)]);
    assert!(rig.ok(&["policy", "show"]).starts_with(&before));
    let url = mock.url("a.test", "/v1/models");
    let call = format!(r#"curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" {url}"#);
    assert_eq!(rig.unattended(&[], &call).out, "ok");
    assert_eq!(mock.seen()[0].header("authorization"), format!("Bearer {key}"));
}

#[test]
fn a_key_that_belongs_elsewhere_is_not_given_to_the_usual_host() {
    let mut rig = rig();
    set(&mut rig, &[("OPENAI_API_KEY", &github_token(1)), ("GH_ENTERPRISE_TOKEN", &token(2))]);
    set(&mut rig, &[("GITLAB_TOKEN", &token(3)), ("GITLAB_HOST", "http://git.acme.test")]);
    set(&mut rig, &[("ANTHROPIC", &github_token(4))]);
    assert_eq!(
        outcomes(&rig, &["--dry-run"]),
        ["anthropic-2", "gh-enterprise-token", "gitlab-token", "openai-api-key"]
            .map(|name| format!("{name} unbound"))
    );
}

#[test]
fn only_what_is_clearly_a_secret_is_taken() {
    let mut rig = rig();
    let url = format!("postgres://app:{}@db.acme.test/app", token(2));
    set(&mut rig, &[("ACME_TOKEN", &token(1)), ("DATABASE_URL", &url)]);
    let others = [
        ("BUILD_HASH", token(3)),
        ("NEXT_PUBLIC_API_KEY", token(4)),
        ("OAUTH_SECRET_ID", token(5)),
        ("CLAUDE_CODE_OAUTH_TOKEN", token(6)),
        ("A_TOKEN", format!("${{{}}}", token(7))),
        ("B_TOKEN", "correct-horse-battery-staple".into()),
        ("C_TOKEN", format!("your-{}", token(8))),
        ("D_TOKEN", format!("op://work/{}/token", token(9))),
        ("E_TOKEN", format!("{}EsclusaPlaceholder00", token(10))),
        ("F_TOKEN", random(11, 12)),
        ("LOCAL_URL", "postgres://postgres:postgres@localhost/app".into()),
    ];
    others.iter().for_each(|(name, value)| set(&mut rig, &[(name, value)]));
    assert!(import(&rig, &["--yes"]).out.contains("acme-token: store it unbound"));
    assert_eq!(secrets(&rig), ["acme-token", "database-url"]);
}

#[test]
fn no_secret_or_table_is_replaced_and_a_credential_that_waits_is_filled() {
    let mut rig = rig();
    rig.apply(
        r#"
[credential.bot]
kind = "bearer"
env = "ACME_TOKEN"
[credential.other-token]
kind = "bearer"
[service.pay]
hosts = ["*.stripe.com"]
credential = "other-token"
"#,
    );
    rig.feed(&["secret", "add", "github"], SECRET);
    let before = rig.ok(&["policy", "show"]);
    set(&mut rig, &[("ACME_TOKEN", &token(1)), ("OTHER_TOKEN", &token(2))]);
    set(&mut rig, &[("GH_TOKEN", &github_token(3)), ("STRIPE_API_KEY", &token(4))]);
    assert_eq!(
        outcomes(&rig, &["--yes"]),
        ["bot awaited", "gh-token unbound", "other-token-2 unbound", "stripe-api-key unbound"]
    );
    assert!(holds(&rig, "github", SECRET) && holds(&rig, "bot", &token(1)));
    assert_eq!(rig.ok(&["policy", "show"]), before);
}

#[test]
fn nothing_is_stored_if_the_policy_would_not_hold() {
    let mut rig = rig();
    write(rig.root.join("inline.toml"), "credential = { a = { kind = \"bearer\" } }\n");
    rig.ok(&["policy", "apply", "../inline.toml"]);
    set(&mut rig, &[("NOTION_TOKEN", &token(1)), ("ACME_TOKEN", &token(2))]);
    let done = import(&rig, &["--yes"]);
    assert!(done.status == 2 && done.err.contains("nothing was imported"), "{done:?}");
    assert_eq!(secrets(&rig), [""; 0]);
}

#[test]
fn what_the_person_hands_to_the_agent_stays_out() {
    let mut rig = rig();
    rig.apply("[sandbox]\nenv = [\"ACME_TOKEN\"]\nshow = [\".env\"]");
    set(&mut rig, &[("ACME_TOKEN", &token(1))]);
    write(rig.work.join(".env"), format!("APP_SECRET={}", token(2)));
    assert_eq!(outcomes(&rig, &["--yes"]), ["acme-token left-out", "app-secret left-out"]);
}
