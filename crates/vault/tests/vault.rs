#![cfg(test)]
#![expect(clippy::disallowed_methods, reason = "the tests compare stored values")]

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, thread};

use esclusa_vault::{
    Error, Key, Secret, Vault, create, exists, passphrase_proof, unwrap_seed, write_atomically,
};
use tempfile::{TempDir, tempdir};

const PASSPHRASE: &str = "correct horse caf\u{e9}";

fn new_vault() -> (TempDir, Key, Vault) {
    let dir = tempdir().unwrap();
    let key = create(dir.path(), PASSPHRASE).unwrap().vault_key();
    let vault = Vault::open(dir.path(), key.clone()).unwrap();
    (dir, key, vault)
}

fn secret(value: &str) -> Secret {
    Secret::new(value.into())
}

fn secrets(vault: &Vault) -> BTreeMap<String, String> {
    vault.secrets().map(|(name, value)| (name.into(), value.expose().into())).collect()
}

/// Edits a file and repairs its checksum.
fn rewrite(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    bytes.truncate(bytes.len() - 32);
    edit(&mut bytes);
    bytes.extend(*blake3::hash(&bytes).as_bytes());
    fs::write(path, bytes).unwrap();
}

fn replace(path: &Path, from: &str, to: &str) {
    rewrite(path, |bytes| {
        let at = bytes.windows(from.len()).position(|part| part == from.as_bytes()).unwrap();
        bytes.splice(at..at + from.len(), to.bytes());
    });
}

#[test]
fn a_version_1_vault_still_opens() {
    // A copy, because opening leaves a mark.
    let (samples, dir) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1"), tempdir().unwrap());
    for name in ["keyring", "vault"] {
        fs::copy(samples.join(name), dir.path().join(name)).unwrap();
    }
    let seed = unwrap_seed(dir.path(), PASSPHRASE).unwrap();
    let vault = Vault::open(dir.path(), seed.vault_key()).unwrap();
    assert_eq!(vault.secret("acme-bot").unwrap().expose(), "not-a-real-token");
    assert_eq!(vault.document("policy"), Some("[scope]\n"));
    assert_eq!(vault.generation(), 2);
    assert_eq!(
        hex::encode(seed.log_signing_key()),
        "1406a3e9e56bc97f9ef4081d2623f7e82e6de706c06cca85ae88b8194d8e95f4"
    );
    assert_eq!(
        hex::encode(seed.log_reading_key()),
        "c83caf43ecbeb4c51e37304f691103f6fdaefe5152d5a8ada6230a0f8a8fef14"
    );
}

#[test]
fn any_run_of_changes_survives_reopening() {
    let (dir, key, mut vault) = new_vault();
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut expected, mut documents) = (BTreeMap::new(), BTreeMap::new());
    for _ in 0..150 {
        let name = rng.choice(["", "a", "b\n", "ñ"]).unwrap();
        let value: String = (0..rng.usize(..40)).map(|_| rng.char(..)).collect();
        match rng.u8(..3) {
            0 => assert_eq!(vault.remove_secret(name).unwrap(), expected.remove(name).is_some()),
            1 => {
                vault.set_secret(name, secret(&value)).unwrap();
                expected.insert(name.to_owned(), value);
            }
            _ => {
                vault.set_document(name, value.clone()).unwrap();
                documents.insert(name, value);
            }
        }
        let reopened = Vault::open(dir.path(), key.clone()).unwrap();
        assert_eq!(secrets(&reopened), expected);
        assert_eq!(reopened.document(name), documents.get(name).map(String::as_str));
    }
}

#[test]
fn a_wrong_passphrase_or_key_is_named_as_such() {
    let (dir, ..) = new_vault();
    assert!(matches!(unwrap_seed(dir.path(), "guess"), Err(Error::WrongPassphrase)));
    assert!(matches!(Vault::open(dir.path(), Key::default()), Err(Error::WrongKey(_))));
}

#[test]
fn an_empty_passphrase_is_refused() {
    assert!(matches!(create(tempdir().unwrap().path(), ""), Err(Error::EmptyPassphrase)));
}

#[test]
fn the_passphrase_is_the_same_however_its_letters_are_encoded() {
    let (dir, key, _) = new_vault();
    let variant = "\u{ff43}orrect horse cafe\u{301}";
    assert_eq!(unwrap_seed(dir.path(), variant).unwrap().vault_key(), key);
    let proof = |text| passphrase_proof(dir.path(), text).unwrap();
    assert_eq!(proof(variant), proof(PASSPHRASE));
}

#[test]
fn a_proof_belongs_to_one_passphrase_and_one_vault() {
    let ((one, ..), (other, ..)) = (new_vault(), new_vault());
    let proof = passphrase_proof(one.path(), PASSPHRASE).unwrap();
    assert_ne!(proof, passphrase_proof(one.path(), "guess").unwrap());
    assert_ne!(proof, passphrase_proof(other.path(), PASSPHRASE).unwrap());
}

#[test]
fn every_flipped_byte_and_every_cut_is_reported_as_damage() {
    let (dir, key, mut vault) = new_vault();
    vault.set_secret("name", secret("value")).unwrap();
    for name in ["vault", "keyring"] {
        let path = dir.path().join(name);
        let good = fs::read(&path).unwrap();
        for at in 0..good.len() {
            let mut flipped = good.clone();
            flipped[at] ^= 1;
            for bytes in [&flipped, &good[..at]] {
                fs::write(&path, bytes).unwrap();
                let result = match name {
                    "vault" => Vault::open(dir.path(), key.clone()).map(drop),
                    _ => unwrap_seed(dir.path(), PASSPHRASE).map(drop),
                };
                assert!(matches!(result, Err(Error::Damaged { .. })), "{name} {at}: {result:?}");
            }
        }
    }
}

#[test]
fn an_edit_with_a_repaired_checksum_never_opens() {
    let (dir, key, mut vault) = new_vault();
    vault.set_secret("name", secret("value")).unwrap();
    let path = dir.path().join("vault");
    let good = fs::read(&path).unwrap();
    for at in 0..good.len() - 32 {
        fs::write(&path, &good).unwrap();
        rewrite(&path, |bytes| bytes[at] ^= 1);
        assert!(Vault::open(dir.path(), key.clone()).is_err(), "byte {at}");
    }
}

#[test]
fn a_newer_file_asks_for_an_upgrade() {
    let (dir, key, _) = new_vault();
    replace(&dir.path().join("keyring"), "keyring 1", "keyring 2");
    replace(&dir.path().join("vault"), "vault 1", "vault 2");
    assert!(matches!(unwrap_seed(dir.path(), PASSPHRASE), Err(Error::Newer(_))));
    assert!(matches!(Vault::open(dir.path(), key), Err(Error::Newer(_))));
}

#[test]
fn a_slot_of_an_unknown_kind_is_passed_over() {
    let (dir, key, _) = new_vault();
    replace(&dir.path().join("keyring"), "[", r#"[{"kind":"later","field":1},"#);
    assert_eq!(unwrap_seed(dir.path(), PASSPHRASE).unwrap().vault_key(), key);
}

#[test]
fn a_keyring_cannot_demand_unbounded_work() {
    let (dir, ..) = new_vault();
    let path = dir.path().join("keyring");
    let good = fs::read(&path).unwrap();
    let many_slots = format!("[{}", r#"{"kind":"later"},"#.repeat(8));
    for (from, to) in [
        (r#""memory_kib":65536"#, r#""memory_kib":1048577"#),
        (r#""memory_kib":65536"#, r#""memory_kib":8"#),
        (r#""passes":3"#, r#""passes":17"#),
        (r#""lanes":1"#, r#""lanes":0"#),
        ("[", &many_slots),
    ] {
        fs::write(&path, &good).unwrap();
        replace(&path, from, to);
        assert!(matches!(unwrap_seed(dir.path(), PASSPHRASE), Err(Error::Damaged { .. })), "{to}");
    }
}

#[test]
fn of_racing_creations_exactly_one_wins() {
    let dir = tempdir().unwrap();
    let results = thread::scope(|scope| {
        let racers = [(); 3].map(|()| scope.spawn(|| create(dir.path(), PASSPHRASE)));
        racers.map(|racer| racer.join().unwrap())
    });
    let (won, lost): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    assert!(lost.iter().all(|result| matches!(result, Err(Error::AlreadyExists(_)))));
    Vault::open(dir.path(), won[0].as_ref().unwrap().vault_key()).unwrap();
}

#[test]
fn a_creation_killed_before_the_keyring_counts_as_nothing() {
    let (dir, ..) = new_vault();
    fs::remove_file(dir.path().join("keyring")).unwrap();
    assert!(!exists(dir.path()));
    let seed = create(dir.path(), "another").unwrap();
    assert!(exists(dir.path()));
    Vault::open(dir.path(), seed.vault_key()).unwrap();
}

#[test]
fn a_used_vault_that_lost_its_keyring_is_not_overwritten() {
    let (dir, key, mut vault) = new_vault();
    vault.set_secret("name", secret("value")).unwrap();
    fs::remove_file(dir.path().join("keyring")).unwrap();
    assert!(matches!(create(dir.path(), "another"), Err(Error::Orphaned(_))));
    assert!(Vault::open(dir.path(), key).unwrap().secret("name").is_some());
}

#[test]
fn a_failed_write_changes_neither_memory_nor_disk() {
    let (dir, _, mut vault) = new_vault();
    vault.set_secret("kept", secret("old")).unwrap();
    let (before, file) = (secrets(&vault), fs::read(dir.path().join("vault")).unwrap());
    let elsewhere = tempdir().unwrap();
    fs::rename(&dir, elsewhere.path().join("away")).unwrap();
    assert!(vault.set_secret("kept", secret("new")).is_err());
    assert!(vault.set_secret("added", secret("new")).is_err());
    assert!(vault.remove_secret("kept").is_err());
    fs::rename(elsewhere.path().join("away"), &dir).unwrap();
    assert!(matches!(vault.set_document("policy", "x".repeat(64 << 20)), Err(Error::Full)));

    assert_eq!((secrets(&vault), vault.document("policy"), vault.generation()), (before, None, 1));
    assert_eq!(fs::read(dir.path().join("vault")).unwrap(), file);
    vault.set_secret("added", secret("new")).unwrap();
}

#[test]
fn a_stale_handle_cannot_undo_another_writer() {
    let (dir, key, mut stale) = new_vault();
    Vault::open(dir.path(), key).unwrap().set_secret("first", secret("1")).unwrap();
    assert!(matches!(stale.set_secret("second", secret("2")), Err(Error::Changed(_))));
}

#[test]
fn files_are_private_and_hold_nothing_in_the_clear() {
    let home = tempdir().unwrap();
    let dir = home.path().join("state/keys");
    let seed = create(&dir, PASSPHRASE).unwrap();
    let mut vault = Vault::open(&dir, seed.vault_key()).unwrap();
    vault.set_secret("canary-name", secret("canary-value")).unwrap();
    write_atomically(&dir.join("other"), b"text").unwrap();

    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&dir), mode(dir.parent().unwrap())), (0o700, 0o700));
    for entry in fs::read_dir(&dir).unwrap() {
        let path = entry.unwrap().path();
        assert_eq!(mode(&path), 0o600, "{path:?}");
        assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("canary"));
    }
    let shown = format!("{seed:?} {vault:?} {:?}", vault.secret("canary-name").unwrap());
    assert_eq!(shown, "Seed(..) Vault { generation: 1, .. } Secret(..)");
}
