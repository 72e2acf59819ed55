//! Each kind's secret goes in its declared place, and nowhere else.

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_testkit::{Mock, Rig, SECRET, code};
use serde_json::{Value, json};

use crate::{AWKWARD, add, rig, rig_for, service, session};

const ESCAPED: &str = "dummy%20%26%3D%2B%2F%3F%23%25%22%5C%3AK3v9Qx7Lm2";

fn basic(user: &str, secret: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{secret}")))
}

fn with_awkward_secret(credential: &str) -> (Mock, Rig) {
    let mock = Mock::ok();
    let rig = rig_for(&mock, credential);
    add(&rig, "a", AWKWARD);
    (mock, rig)
}

#[test]
fn a_query_key_is_escaped_and_replaces_only_its_own_parameter() {
    let (mock, rig) = with_awkward_secret("kind = 'query'\nname = 'appid'");
    let mut shell = session(&rig, &mock, &["--unattended"]);
    let own = shell.run("echo $P");
    shell.run(r#"c "$A/x?appid=$P&q=$P%20y&appid=$P"; c $A/x; c "$B/x?appid=$P""#);
    let expected = [
        format!("/x?q={own}%20y&appid={ESCAPED}"),
        format!("/x?appid={ESCAPED}"),
        format!("/x?appid={own}"),
    ];
    assert_eq!(mock.paths(), expected);
    for query in ["appid=theirs", "appid=$P&AppId=theirs", "x=1;appid=theirs", "%61ppid=theirs"] {
        assert_eq!(
            code(&shell.run(&format!(r#"c "$A/x?{query}""#))),
            "foreign-credential",
            "{query}"
        );
    }
    assert!(!rig.ok(&["audit", "activity", "--json"]).contains("K3v9"));
}

#[test]
fn a_path_key_fills_its_segment_and_a_class_for_its_route_outlives_the_session() {
    let (mock, rig) =
        with_awkward_secret("kind = 'path'\npath = ['/bot{secret}', '/file/bot{secret}']");
    let mut shell = session(&rig, &mock, &[]);
    let (own, escaped) = (shell.run("echo $P"), ESCAPED.replace("%3A", ":"));
    shell.run("c $A/bot$P/get/$P; c $A/file/bot$P; c $A/other/bot$P; c $A/bot$P/../files");
    let expected = [
        format!("/bot{escaped}/get/{own}"),
        format!("/file/bot{escaped}"),
        format!("/other/bot{own}"),
        format!("/bot{own}/../files"),
    ];
    assert_eq!(mock.paths(), expected);
    for path in
        ["bottheirs/get", "/bottheirs/get", "%62ottheirs/get", "BOTtheirs", "bot$P/../bottheirs"]
    {
        assert_eq!(code(&shell.run(&format!("c $A/{path}"))), "foreign-credential", "{path}");
    }
    shell.begin("c -X POST $A/bot$P/poll");
    assert_eq!(
        rig.answer(&["approve", "--class", "private-read"])["targets"],
        json!(["a:botKEY/poll"])
    );
    assert_eq!(shell.result(), "ok");
    assert_eq!(session(&rig, &mock, &["--unattended"]).run("c -X POST $A/bot$P/poll"), "ok");
}

#[test]
fn a_form_key_fills_its_field_and_a_placeholder_in_a_comment_stays() {
    let (mock, rig) = with_awkward_secret("kind = 'form'\nname = 'auth.key'");
    let mut shell = session(&rig, &mock, &["--unattended"]);
    let own = shell.run("echo $P");
    shell.run(r#"c -d "text=$P&auth.key=$P&z=1" $A/write"#);
    shell.run(r#"c --json "{\"text\": \"$P\", \"auth\": {\"key\": \"$P\"}}" $A/write"#);
    shell.run(r#"(printf "a=%0100000d&auth.key=$P" 0) | c -H 'transfer-encoding: chunked' -d @- $A/write"#);
    shell.run(r#"c -H 'content-type: text/plain' -d "auth.key=$P" $A/write"#);
    let bodies: Vec<_> =
        mock.seen().iter().map(|seen| String::from_utf8(seen.body.to_vec()).unwrap()).collect();
    assert_eq!(bodies[0], format!("text={own}&auth.key={ESCAPED}&z=1"));
    assert_eq!(
        bodies[1].parse::<Value>().unwrap(),
        json!({ "text": own, "auth": { "key": AWKWARD } })
    );
    assert!(bodies[2].ends_with(&format!("0&auth.key={ESCAPED}")));
    assert_eq!(bodies[3], format!("auth.key={own}"));
    for body in [
        "-d auth.key=$P -d auth.key=theirs",
        "-F auth.key=theirs",
        r#"--json '{"auth":{"key":"theirs"}}'"#,
    ] {
        assert_eq!(code(&shell.run(&format!("c {body} $A/write"))), "foreign-credential", "{body}");
    }
}

#[test]
fn placeholders_choose_among_the_credentials_of_one_host() {
    let (mock, rig) = (Mock::ok(), rig());
    let credentials = "[credential.a]\nkind = 'bearer'\nenv = 'P1'
        [credential.two]\nkind = 'basic'\nuser = 'ana'\nenv = 'P2'
        [credential.three]\nkind = 'header'\nname = 'x-app'\nenv = 'P3'\nconfirm = 'always'";
    rig.set_up(&service(&mock, "['a', 'two', 'three']", credentials));
    add(&rig, "two", "the-second-secret");
    add(&rig, "three", "the-third-secret");
    let mut shell = session(&rig, &mock, &[]);
    shell.run(
        r#"c -H "Authorization: Bearer $P1" $A/1; c -u "anyone:$P2" $A/2; c $A/r.git/info/refs"#,
    );
    shell.begin(r#"c -H "Authorization: token $P1" -H "X-App: $P3" $A/4"#);
    assert_eq!(rig.answer(&["approve"])["credential"], "a, three");
    shell.result();
    let (first, second) = (format!("Bearer {SECRET}"), basic("ana", "the-second-secret"));
    let seen = mock.seen();
    let sent: Vec<_> =
        seen.iter().map(|seen| (seen.header("authorization"), seen.header("x-app"))).collect();
    assert_eq!(sent, [(&*first, ""), (&second, ""), (&second, ""), (&first, "the-third-secret")]);

    for flags in ["", "-u $P1:$P2", "-H \"X-App: $P1\""] {
        assert_eq!(code(&shell.run(&format!("c {flags} $A/5"))), "ambiguous-credential", "{flags}");
    }
    let mixed = r#"c -H "X-App: $P3" -u "$P3:their-password" $A/6"#;
    assert_eq!(code(&shell.run(mixed)), "foreign-credential");
    assert_eq!(mock.seen().len(), 4);
}

#[test]
fn one_credential_is_bearer_for_the_api_and_basic_for_git() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "kind = 'bearer'\nuser = 'git'");
    session(&rig, &mock, &[]).run("c $A/api; git ls-remote $A/r.git; c -u x:$P $A/api");
    let seen = mock.seen();
    let sent = [&seen[0], &seen[1], &seen[seen.len() - 1]].map(|seen| seen.header("authorization"));
    assert_eq!(sent, [format!("Bearer {SECRET}"), basic("git", SECRET), basic("git", SECRET)]);
}

#[test]
fn a_credential_that_cannot_work_is_an_error_that_names_the_key() {
    let (rig, oauth) = (rig(), "kind = 'oauth2'\nclient_id = 'c'\ngrant = 'device'");
    let cases = [
        ("kind = 'query'", "needs `name`"),
        ("kind = 'form'\nname = 'k'", "needs `env`"),
        ("kind = 'path'\nenv = 'P'\npath = '/bot'", "one {secret}"),
        ("kind = 'bearer'\nregion = 'x'", "`region` means nothing"),
        ("kind = 'bearer'\ncache = '1m'", "`cache` means nothing"),
        ("kind = 'bearer'\ncommand = ['./get.sh']", "name or full path"),
        ("kind = 'aws'", "needs `services`"),
        (oauth, "needs `device_url`"),
        (&format!("{oauth}\ndevice_url = 'http://a.test/d'"), "not an https:// URL"),
        (
            &format!(
                "{oauth}\ndevice_url = 'https://a.test/d'\ntoken_url = 'https://a.test/t'\ncommand = ['x']"
            ),
            "cannot come from a `command`",
        ),
    ];
    for (table, words) in cases {
        std::fs::write(rig.work.join("p.toml"), format!("[credential.a]\n{table}")).unwrap();
        let done = rig.esclusa(&["policy", "apply", "p.toml"]);
        assert!(
            done.status == 2 && done.err.contains("p.toml:2") && done.err.contains(words),
            "{done:?}"
        );
    }
    let done = rig.feed(&["secret", "add", "aws"], "only-the-secret-half");
    assert!(done.status == 2 && done.err.contains("ACCESS_KEY_ID:SECRET_ACCESS_KEY"), "{done:?}");
}
