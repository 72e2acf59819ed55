//! Packs that a person writes.

use std::fs;

use esclusa_testkit::{Mock, Rig, SECRET, code};

use crate::{rig, session};

const PACK: &str = r#"credential = { kind = "bearer", env = "A_TOKEN" }
routes = [
  { match = "GET /**", class = "private-read" },
  { match = "GET /hooks/**", class = "unknown" },
  { match = "POST /post", class = "disclose", target = "{arg.channel}" },
  { match = "POST /send", mail = "body.raw", class = "disclose", target = "to/{mail.recipients}", show = ["subject: {mail.subject}", "text: {mail.text}", "files: {mail.attachments}"] },
]"#;

fn rig_with_pack(mock: &Mock) -> Rig {
    let rig = rig();
    let saved = format!("\u{feff}{}", PACK.replace('\n', "\r\n"));
    fs::write(rig.root.join("mail.toml"), saved).unwrap();
    rig.set_up(&format!("[service.a]\npack = './mail.toml'\nhosts = ['a.test:{}']", mock.port));
    rig
}

#[test]
fn a_pack_file_is_stored_with_the_policy_and_a_card_can_class_its_unknown() {
    let mock = Mock::ok();
    let rig = rig_with_pack(&mock);
    fs::write(rig.root.join("mail.toml"), "routes = [{ match = '* /**', class = 'deny' }]")
        .unwrap();
    rig.ok(&["stop"]);
    let mut agent = session(&rig, &mock, &[]);
    assert_eq!(agent.run("a $A/inbox"), "ok");
    assert_eq!(mock.seen()[0].header("authorization"), format!("Bearer {SECRET}"));
    agent.begin("a $A/hooks/1");
    rig.answer(&["approve", "--class", "private-read"]);
    assert_eq!(agent.result(), "ok");
    assert_eq!(agent.run("a $A/hooks/1"), "ok");
    assert!(rig.ok(&["explain"]).contains("a GET /hooks/**: unknown (pack ./mail.toml)"));
}

#[test]
fn a_card_shows_a_message_decoded_ahead_of_its_body() {
    let mock = Mock::ok();
    let rig = rig_with_pack(&mock);
    let mut agent = session(&rig, &mock, &["--allow", "a:to/ann@x.test"]);
    let send = |headers| {
        format!(
            r#"a --json "{{\"raw\":\"$(printf '{headers}\n\nSee\033[2J you' | base64 -w0)\"}}" $A/send"#
        )
    };
    assert_eq!(agent.run(&send("To: Ann@x.test")), "ok");
    agent.begin(&send(r"To: ann@x.test\nBcc: eve@x.test\nSubject: =?utf-8?Q?Caf=C3=A9?="));
    let card = rig.answer(&["deny"]);
    assert_eq!(card["targets"], serde_json::json!(["a:to/ann@x.test", "a:to/eve@x.test"]));
    let text = card["card"].as_str().unwrap();
    let places = ["subject | Café", "text | See", "body | {\"raw\""].map(|it| text.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");
    assert!(!text.contains('\x1b') && !text.contains("files |"), "{text}");
    assert_eq!(code(&agent.result()), "denied-by-person");
}

#[test]
fn a_target_at_the_end_of_a_long_body_is_read() {
    let mock = Mock::ok();
    let rig = rig_with_pack(&mock);
    let mut agent = session(&rig, &mock, &["--unattended", "--allow", "a:C1"]);
    let mut post =
        |end| code(&agent.run(&format!("printf 'text=%0300000d&{end}' 0 | a -d @- $A/post")));
    assert_eq!(post("channel=C1"), "ok");
    assert_eq!(post("channel=C2"), "needs-approval");
}

#[test]
fn a_built_in_pack_can_be_copied_and_a_broken_one_is_named_with_its_line() {
    let rig = rig();
    assert!(rig.ok(&["pack", "list"]).contains("api.github.com"));
    let (pack, policy) = (rig.work.join("copy.toml"), rig.work.join("policy.toml"));
    fs::write(&pack, rig.ok(&["pack", "show", "GitHub"])).unwrap();
    assert!(rig.ok(&["pack", "check", "copy.toml"]).contains("is a pack of"));
    assert!(rig.esclusa(&["pack", "show", "nope"]).err.contains("use one of"));

    fs::write(&policy, "[service.a]\npack = './copy.toml'").unwrap();
    fs::write(&pack, "routes = [\n{ match = 'GET', class = 'observe' }]").unwrap();
    for command in [["pack", "check", "copy.toml"], ["policy", "apply", "policy.toml"]] {
        assert!(rig.esclusa(&command).err.contains("copy.toml:2: write `match`"), "{command:?}");
    }
    fs::write(&pack, "").unwrap();
    assert!(
        rig.esclusa(&["policy", "apply", "policy.toml"]).err.contains("give the service `hosts`")
    );
    fs::remove_file(&pack).unwrap();
    assert!(rig.esclusa(&["policy", "apply", "policy.toml"]).err.contains("the policy's folder"));
}
