//! Stock clients under the built-in packs.

use esclusa_testkit::{Mock, Rig, code, full};
use http::Response;
use serde_json::json;

use crate::{
    aws::{ID, KEY},
    internet::{Internet, store},
    registry,
    s3::storage,
    support::{inside, noise, recorded, user, user_with, write},
};

const TOKEN: &str = "dummy-token-Hq4Tz8Vn2Rb6";

/// A user of one pack, whose hosts all give `answer`.
fn user_of(pack: &str, answer: &'static str) -> (Rig, Internet) {
    let internet = Internet::new(move |_| {
        Response::builder().header("content-type", "application/json").body(full(answer)).unwrap()
    });
    let rig = user_with(&["curl"]);
    internet.set_up(&rig, &[(pack, TOKEN)], &format!("[service.{pack}]\npack = '{pack}'"));
    (rig, internet)
}

fn give_pack(rig: &Rig, pack: &str, mock: &Mock) {
    rig.apply(&format!("[service.shelf]\npack = '{pack}'\nhosts = ['b.test:{}']", mock.port));
}

#[track_caller]
fn assert_shows(card: &serde_json::Value, lines: &[&str]) {
    let text = card["card"].as_str().unwrap();
    assert!(lines.iter().all(|line| text.contains(line)), "{text}");
}

#[test]
fn mail_to_a_hidden_recipient_waits_for_a_person_who_sees_it_decoded() {
    let (rig, internet) = user_of("gmail", "sent");
    let mut shell = rig.shell(&["--allow", "gmail:to/ann@x.test"]);
    let send = |headers| {
        format!(
            r#"curl -sS --json "{{\"raw\":\"$(printf '{headers}\n\nThe figures' | base64 -w0)\"}}" \
            https://gmail.googleapis.com/gmail/v1/users/me/messages/send"#
        )
    };
    assert_eq!(shell.run(&send("To: ann@x.test")), "sent");
    shell.begin(&send(r"To: ann@x.test\nBcc: eve@x.test\nSubject: March"));
    let card = rig.answer(&["deny"]);
    assert_shows(&card, &["bcc | eve@x.test", "subject | March", "text | The figures"]);
    assert_eq!(code(&shell.result()), "denied-by-person");
    let [sent] = &internet.sites.seen()[..] else { panic!("only the first was allowed") };
    assert_eq!(sent.header("authorization"), format!("Bearer {TOKEN}"));
}

#[test]
fn a_payment_shows_its_amount_and_no_scope_covers_it() {
    let (rig, internet) = user_of("stripe", r#"{"client_secret":"abc"}"#);
    let mut shell = rig.shell(&["--allow", "stripe:*"]);
    let stripe = r#"curl -sS -u "$STRIPE_API_KEY:" https://api.stripe.com/v1/payment_intents"#;
    assert_eq!(shell.run(stripe), r#"{"client_secret":"***"}"#);
    shell.begin(&format!(
        "{stripe} -d amount=4200 -d currency=eur -d 'transfer_data[destination]=acct_9'"
    ));
    let card = rig.answer(&["approve"]);
    assert_shows(&card, &["amount | 4200", "currency | eur", "to | acct_9"]);
    shell.result();
    assert_eq!(internet.sites.seen()[1].header("authorization"), format!("Bearer {TOKEN}"));
}

#[test]
fn a_bucket_in_scope_takes_uploads_but_is_not_opened_up_or_emptied() {
    let scope = "[scope]\nallow = ['aws:s3/shed', 'aws:s3-read/shed']";
    let (cloud, _minio) = storage(scope, |_| format!("{ID}:{KEY}"));
    write(&cloud.rig.work, "large", noise(9 << 20));
    let script = "aws s3 cp --quiet large s3://shed/a/large
        aws configure set s3.addressing_style path
        aws s3 sync --quiet s3://shed/a back; cmp large back/large; aws s3 ls";
    assert!(inside(&cloud.rig, &[], script).ends_with("shed"));

    let passed = cloud.internet.sites.seen().len();
    let said = cloud.tried(
        "aws s3api put-object --bucket shed --key b --acl public-read
        aws s3api copy-object --bucket shed --key b --copy-source other/b
        aws s3api delete-objects --bucket shed --delete 'Objects=[{Key=a/large}]'
        aws s3 ls s3://strangers",
    );
    assert_eq!(said.matches("An error occurred").count(), 4, "{said}");
    assert_eq!(cloud.internet.sites.seen().len(), passed);
}

#[test]
fn npm_installs_with_no_card_and_publishing_asks() {
    let rig = user(&["npm"], "");
    let mock = registry::npm(&rig);
    give_pack(&rig, "npm", &mock);
    assert_eq!(inside(&rig, &[], "npm install >&2; npm test --silent"), "42");
    assert!(recorded(&rig, "/class").iter().all(|class| class == "observe"));

    write(&rig.work, "package.json", json!({"name": "widget", "version": "1.0.0"}).to_string());
    store(&rig, "shelf", TOKEN);
    let mut shell = rig.shell(&[]);
    shell.begin(&format!("npm publish --//b.test:{}/:_authToken=$NPM_TOKEN 2>&1", mock.port));
    assert_shows(&rig.answer(&["deny"]), &["irreversible", "package | widget"]);
    shell.result();
    assert!(mock.seen().iter().all(|seen| seen.method != "PUT"));
}

#[test]
fn pip_installs_with_no_card() {
    let rig = user(&["pip"], "");
    let mock = registry::python(&rig);
    give_pack(&rig, "python-index", &mock);
    let script = "pip install --target vendor -r requirements.txt >&2
        cd vendor; python3 -c 'import tiny; print(tiny.answer)'";
    assert_eq!(inside(&rig, &[], script), "42");
}
