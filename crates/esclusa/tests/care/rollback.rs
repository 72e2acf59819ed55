use std::{fs, path::Path};

use esclusa_testkit::{Mock, PASSPHRASE, Rig, SECRET};

use crate::{
    NEW, add, answer_with, change_passphrase, fails, injected, path, recorded, rig, rig_for, save,
};

const ALARM: &str = "esclusa vault accept";

/// Gives what puts the file back as it is now.
fn keep(rig: &Rig, name: &str) -> impl Fn() + use<> {
    let path = rig.state.join(name);
    let bytes = fs::read(&path).unwrap();
    move || fs::write(&path, &bytes).unwrap()
}

#[test]
fn an_older_vault_is_noticed_at_unlock_until_it_is_accepted() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let older = keep(&rig, "vault");
    add(&rig, "b", SECRET);
    rig.ok(&["secret", "rm", "a"]);
    let latest = keep(&rig, "vault");
    rig.ok(&["stop"]);
    older();
    for command in [&["unlock"][..], &["secret", "list"], &["vault", "backup", &path(&rig, "b")]] {
        fails(rig.esclusa(command), 2, ALARM);
    }
    latest();
    fails(rig.esclusa(&["vault", "accept"]), 0, "nothing to accept");
    older();
    answer_with(&rig, "not the passphrase");
    fails(rig.esclusa(&["vault", "accept"]), 1, "wrong");
    answer_with(&rig, PASSPHRASE);
    rig.ok(&["vault", "accept"]);
    assert_eq!(rig.ok(&["secret", "list"]), "a\n");
    assert_eq!(recorded(&rig), "an older or unmarked vault or keyring was accepted\n");
    latest();
    fails(rig.esclusa(&["unlock"]), 2, ALARM);
}

#[test]
fn a_running_daemon_notices_at_its_next_write_and_follows_what_is_accepted() {
    let mock = Mock::ok();
    let rig = rig_for(&mock);
    let older = keep(&rig, "vault");
    add(&rig, "a", "dummy-second-value");
    let mut agent = rig.shell(&[]);
    older();
    fails(rig.feed(&["secret", "add", "b"], SECRET), 2, ALARM);
    assert_eq!(injected(&mut agent, &mock), "dummy-second-value");
    rig.ok(&["vault", "accept"]);
    assert_eq!(injected(&mut agent, &mock), SECRET);

    let older = keep(&rig, "keyring");
    rig.ok(&["vault", "recovery-key"]);
    older();
    fails(rig.feed(&["secret", "add", "b"], SECRET), 2, "keyring is not the one last written");
}

#[test]
fn an_older_keyring_lets_neither_passphrase_in() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let (keyring, vault) = (keep(&rig, "keyring"), keep(&rig, "vault"));
    change_passphrase(&rig, NEW);
    add(&rig, "b", SECRET);
    for put_back in [&keyring, &vault] {
        put_back();
        for passphrase in [NEW, PASSPHRASE] {
            answer_with(&rig, passphrase);
            fails(rig.esclusa(&["secret", "rm", "a"]), 2, ALARM);
        }
        rig.ok(&["stop"]);
    }
    rig.ok(&["vault", "accept", "--new-passphrase-file", &save(&rig, "new", NEW)]);
    answer_with(&rig, NEW);
    rig.ok(&["secret", "rm", "a"]);
}

#[test]
fn a_mark_that_is_deleted_damaged_or_forged_is_noticed() {
    let rig = rig();
    rig.ok(&["init"]);
    let mark = rig.state.join("vault-mark");
    fs::remove_file(&mark).unwrap();
    fails(rig.esclusa(&["unlock"]), 2, "vault-mark is missing");
    rig.ok(&["vault", "accept"]);
    let key = save(&rig, "key", rig.ok(&["vault", "recovery-key"]));
    let older = keep(&rig, "vault");
    add(&rig, "a", SECRET);
    older();
    let mut forged = fs::read(&mark).unwrap();
    forged.truncate(forged.len() - 32);
    let at = memchr::memmem::find(&forged, b"\"generation\":").unwrap() + 13;
    forged[at] = b'0';
    forged.extend(blake3::hash(&forged).as_bytes());
    for bytes in [b"rubbish".as_slice(), &forged] {
        fs::write(&mark, bytes).unwrap();
        fails(rig.esclusa(&["unlock"]), 2, "vault-mark is missing or is not this vault's");
    }
    answer_with(&rig, NEW);
    let new = save(&rig, "new", NEW);
    rig.ok(&["vault", "accept", "--recovery-key-file", &key, "--new-passphrase-file", &new]);
    rig.ok(&["unlock"]);
}

#[test]
fn a_vault_from_before_marks_opens_and_is_guarded_from_then_on() {
    let rig = rig();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../vault/tests/fixtures/v1");
    fs::create_dir(&rig.state).unwrap();
    for name in ["keyring", "vault"] {
        fs::copy(samples.join(name), rig.state.join(name)).unwrap();
    }
    let key =
        esclusa_vault::unwrap_seed(&rig.state, "correct horse caf\u{e9}").unwrap().vault_key();
    let open = || esclusa_vault::Vault::open(&rig.state, key.clone());
    let older = keep(&rig, "vault");
    assert!(open().unwrap().remove_secret("acme-bot").unwrap());
    let latest = keep(&rig, "vault");
    answer_with(&rig, "correct horse caf\u{e9}");
    older();
    fails(rig.esclusa(&["unlock"]), 2, "vault is not the one last written");
    latest();
    fs::remove_file(rig.state.join("vault-mark")).unwrap();
    fails(rig.esclusa(&["unlock"]), 2, "vault-mark is missing");
}
