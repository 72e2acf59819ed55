//! The vault's key signs commits and tags, and nothing else.

use std::fs;

use crate::{
    forge::Forge,
    support::write,
    world::{STATUS, field, has, rows, store, user},
};

const SIGNS: &str = "[git]\nsigning_key = \"signing\"\n";

/// Returns the key's file. Git on the server and outside trusts that key alone.
fn give_key(forge: &Forge, kind: &str, more: &str) -> String {
    forge.outside(&format!(
        "cd ..; rm -f signing; ssh-keygen -q -N '' -t {kind} -f signing
        echo ana@a.test $(cat signing.pub) > signers
        git config --global gpg.ssh.allowedSignersFile $PWD/signers"
    ));
    let key = fs::read_to_string(forge.rig.root.join("signing")).unwrap();
    store(&forge.rig, "signing", &key);
    forge.apply("", "", &format!("{SIGNS}{more}"));
    key
}

#[test]
fn stock_git_signs_and_pushes_with_no_key_inside_and_the_server_verifies_it() {
    for (rig, kind) in
        [(user(), "ed25519"), (user().unprivileged(), "ecdsa"), (user(), "rsa -b 2048")]
    {
        let forge = Forge::of(rig, true);
        let key = give_key(&forge, kind, "");
        let mut shell = forge.trusted();
        assert_eq!(shell.run("save a; git tag -s v1 -m one; git push -q origin main v1"), "");
        let verified = forge.server("git verify-commit main 2>&1; git verify-tag v1 2>&1");
        assert_eq!(verified.matches("Good \"git\" signature for ana@a.test").count(), 2);

        let saw = shell.run("env; git config -l; cat ../signing ~/.ssh/*");
        assert!(!saw.contains(key.lines().nth(4).unwrap()));
        let rows = rows(&forge.rig);
        let signed = rows.iter().filter(|row| row["credential"] == "signing");
        let signed: Vec<_> = signed.map(|row| row["request"]["command"].as_str()).collect();
        assert_eq!(signed, [Some("commit: Save a"), Some("tag: one")]);
    }
}

#[test]
fn the_signing_key_signs_nothing_but_a_commit_or_tag_in_gits_namespace() {
    let forge = Forge::new(true);
    give_key(&forge, "ed25519", "");
    let commit = forge.outside("git cat-file commit main") + "\n";
    let mut shell = forge.trusted();
    let mut sign = |namespace: &str, payload: &str| {
        write(&forge.rig.work, "payload", payload);
        shell.run(&format!(
            "$(git config gpg.ssh.program) -Y sign -n {namespace} -f any payload{STATUS}; ls payload*"
        ))
    };
    let certificate = "certificate version 0.1\npusher Ana 1 +0000\npushee app\nnonce 1\n\n";
    let login = "\0\0\0\x02id\x32\0\0\0\x06deploy\0\0\0\x0essh-connection";
    for (namespace, payload) in
        [("file", &*commit), ("git", "any text"), ("git", ""), ("git", certificate), ("git", login)]
    {
        let said = sign(namespace, payload);
        has(&said, &["denied-route", "and nothing else", "status 1"]);
        assert!(!said.contains("payload.sig"), "{said}");
    }
    has(&sign("git", &commit), &["status 0", "payload.sig"]);
}

#[test]
fn the_signing_key_may_not_log_in() {
    let forge = Forge::new(true);
    let policy = forge.host.pinned("app") + "[git]\nsigning_key = \"key\"";
    write(&forge.rig.root, "both.toml", policy);
    has(&forge.rig.esclusa(&["policy", "apply", "../both.toml"]).err, &["may not log in"]);
}

#[test]
fn a_signature_can_need_a_yes_and_a_locked_vault_gives_none() {
    let forge = Forge::new(true);
    give_key(&forge, "ed25519", "[credential.signing]\nkind = \"ssh-key\"\nconfirm = \"always\"");
    let mut shell = forge.shell(&[]);
    shell.begin("save a");
    assert_eq!(field(&forge.rig.answer(&["approve"]), "sign"), "commit: Save a");
    assert_eq!(shell.result(), "");
    shell.begin("save b");
    forge.rig.answer(&["deny"]);
    has(&shell.result(), &["denied-by-person"]);
    forge.rig.ok(&["lock"]);
    has(&shell.run("save c"), &["vault-locked"]);
    assert_eq!(forge.outside("git log -1 --format='%G? %s'"), "G Save a");
}
