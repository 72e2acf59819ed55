//! A credential that needs a passkey: Chromium's, and one that can be made to misbehave.

use aws_lc_rs::{
    digest::{SHA256, digest},
    encoding::AsDer,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use esclusa_testkit::{PASSPHRASE, code};
use serde_json::{Value, json};

use crate::{
    browser::Browser,
    world::{World, has},
};

const CONFIRM: &str = "confirm = 'passkey'";

#[test]
fn a_credential_that_needs_a_passkey_is_approved_only_by_one_and_the_log_keeps_the_proof() {
    let world = World::new(CONFIRM, "");
    let mut page = Browser::open(&world.rig, &world.origin());
    let mut agent = world.rig.shell(&["--allow", "a:issue/1"]);
    let id = world.ask(&mut agent, 1);
    let refused = world.rig.esclusa(&["approve", &id]);
    assert_eq!(refused.status, 1);
    has(&refused.err, &["needs your passkey", "esclusa console --web"]);
    let card = world.rig.next_card();
    has(card["card"].as_str().unwrap(), &["esclusa console --web"]);
    assert_eq!(card["choices"][0]["answer"], "deny");

    page.tell(&["authenticator"]);
    page.sign_in();
    page.visit("#credentials", "There is no passkey yet");
    page.tell(&["type", "[maxlength]", "laptop"]);
    page.tell(&["type", "#view [type=password]", "not the one\n"]);
    page.sees("passphrase is wrong");
    page.tell(&["type", "#view [type=password]", &format!("{PASSPHRASE}\n")]);
    page.sees("Remove");
    page.visit("#cards", &id);
    page.press("Allow once, with a passkey");
    assert_eq!(agent.result(), "sent");
    has(&page.visit(&format!("#trace={id}"), "The proof holds"), &["passkey laptop"]);
    has(&world.rig.ok(&["audit", "trace", &id]), &["the passkey laptop signed", "the proof holds"]);

    world.ask(&mut agent, 1);
    page.visit("#credentials", "Remove");
    page.press("Remove");
    page.press("Confirm");
    page.sees("There is no passkey yet");
    page.visit("#cards", "Allow once");
    page.press("Allow once");
    page.sees("There is no passkey; add one");
    world.rig.answer(&["deny"]);
    assert_eq!(code(&agent.result()), "denied-by-person");
    page.had_no_fault();
}

/// What an authenticator and a browser would sign.
#[derive(Clone)]
struct Claim<'a> {
    key: &'a EcdsaKeyPair,
    party: &'a str,
    flags: u8,
    counter: u32,
    client: Value,
}

fn sha256(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    digest(&SHA256, bytes.as_ref()).as_ref().to_vec()
}

impl Claim<'_> {
    fn saying(&self, name: &str, value: impl Into<Value>) -> Self {
        let mut changed = self.clone();
        changed.client[name] = value.into();
        changed
    }

    fn signed(&self, challenge: &[u8]) -> Value {
        let client = self.saying("challenge", BASE64_URL_SAFE_NO_PAD.encode(challenge)).client;
        let data = [&sha256(self.party)[..], &[self.flags], &self.counter.to_be_bytes()].concat();
        let message = [data.clone(), sha256(client.to_string())].concat();
        json!({
            "id": "01",
            "authenticator_data": hex::encode(data),
            "client_data": hex::encode(client.to_string()),
            "signature": hex::encode(self.key.sign(&SystemRandom::new(), &message).unwrap()),
        })
    }
}

#[test]
fn the_daemon_takes_only_a_verified_fresh_signature_for_this_action_from_this_page() {
    let world = World::new(CONFIRM, "");
    let token = world.sign_in();
    let [key, stranger] =
        [(); 2].map(|()| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap());
    let register = |public_key: &str| {
        let passkey =
            json!({ "name": "key", "id": "01", "algorithm": -7, "public_key": public_key });
        world.call(
            &token,
            json!({ "add-passkey": { "passphrase": PASSPHRASE, "passkey": passkey } }),
        )
    };
    has(&register("00").body, &["its key cannot be read"]);
    register(&hex::encode(key.public_key().as_der().unwrap().as_ref())).json();
    let (mut agent, mut other) = (world.rig.shell(&[]), world.rig.shell(&[]));
    let (id, others) = (world.ask(&mut agent, 1), world.ask(&mut other, 2));
    let challenge = |id: &str| {
        let reply = world.call(&token, json!({ "challenge": { "id": id } })).json();
        hex::decode(reply["challenge"].as_str().unwrap()).unwrap()
    };
    let answer = |id: &str, assertion: &Value| {
        world.call(
            &token,
            json!({ "answer": { "id": id, "answer": "once", "assertion": assertion } }),
        )
    };
    let client = json!({ "type": "webauthn.get", "origin": world.origin() });
    let good = Claim { key: &key, party: "localhost", flags: 0b101, counter: 5, client };

    has(&answer(&id, &Value::Null).body, &["needs your passkey"]);
    for (claim, why) in [
        (Claim { key: &stranger, ..good.clone() }, "signature is wrong"),
        (Claim { flags: 0b001, ..good.clone() }, "did not verify"),
        (Claim { party: "x.test", ..good.clone() }, "another site"),
        (good.saying("origin", format!("http://localhost:{}", world.mock.port)), "another site"),
        (good.saying("origin", format!("http://x.test:{}", world.port)), "another site"),
        (good.saying("crossOrigin", true), "another site"),
        (good.saying("type", "webauthn.create"), "something else"),
    ] {
        has(&answer(&id, &claim.signed(&challenge(&id))).body, &[why]);
    }
    let own = challenge(&id);
    has(&answer(&id, &good.signed(&challenge(&others))).body, &["something else"]);
    has(&answer(&id, &good.signed(&own)).body, &["challenge is spent"]);
    assert_eq!(world.mock.seen().len(), 0);

    let asked = challenge(&id);
    let accepted = good.signed(&asked);
    answer(&id, &accepted).json();
    assert_eq!(agent.result(), "sent");
    let rows = world.rig.journal("activity");
    let proof = &rows.iter().find(|row| row["id"] == id).unwrap()["answered"]["by"]["passkey"];
    let part = |name: &str| hex::decode(proof[name].as_str().unwrap()).unwrap();
    assert_eq!(
        sha256([b"esclusa passkey v1".into(), part("action"), part("nonce")].concat()),
        asked
    );
    assert_eq!(proof["assertion"], accepted);

    // The same bytes again are a new question.
    let again = world.ask(&mut agent, 1);
    challenge(&again);
    has(&answer(&again, &accepted).body, &["something else"]);
    has(&answer(&again, &good.signed(&challenge(&again))).body, &["counter went back"]);
    assert_eq!(world.mock.seen().len(), 1);
}
