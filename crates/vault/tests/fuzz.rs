//! Damaged files. Checksums are mended, so that the damage reaches the code behind them.

#![cfg(test)]

use std::fs;

use esclusa_testkit::{fuzz, fuzz_text};
use esclusa_vault::{
    Backup, Opener, RecoveryKey, Secret, Vault, create, open_seed, set_recovery_key,
};

#[test]
fn a_vault_its_keyring_its_mark_and_a_backup() {
    let (folder, recovery) = (tempfile::tempdir().unwrap(), RecoveryKey::generate().unwrap());
    let dir = folder.path();
    let seed = create(dir, "a passphrase").unwrap();
    set_recovery_key(dir, &seed, &recovery).unwrap();
    let mut vault = Vault::open(dir, seed.vault_key()).unwrap();
    vault.set_secret("name", Secret::new("value".into())).unwrap();
    Backup::write(dir, &seed, &dir.join("backup")).unwrap();
    for name in ["keyring", "vault", "vault-mark", "backup"] {
        let (path, opener) = (dir.join(name), || Opener::Recovery(&recovery));
        let good = fs::read(&path).unwrap();
        fuzz(200, &[&good[..good.len() - 32]], |bytes| {
            fs::write(&path, [bytes, blake3::hash(bytes).as_bytes()].concat()).unwrap();
            match name {
                "keyring" => open_seed(dir, opener()).is_ok(),
                "backup" => Backup::open(&path, opener()).is_ok(),
                _ => Vault::open(dir, seed.vault_key()).is_ok(),
            }
        });
        fs::write(&path, good).unwrap();
    }
    fuzz_text(200, &[&*recovery.text().unwrap()], |text| RecoveryKey::parse(text).is_ok());
}

#[test]
fn a_ledger_gives_only_the_start_of_what_was_written() {
    let folder = tempfile::tempdir().unwrap();
    let key = create(folder.path(), "a passphrase").unwrap().vault_key();
    let ledgers = Vault::open(folder.path(), key).unwrap().ledgers("notes").unwrap();
    let written = [b"one", b"two", b"six"];
    ledgers.open(b"name").unwrap().0.rewrite(written).unwrap();
    let path = fs::read_dir(folder.path().join("notes")).unwrap().next().unwrap().unwrap().path();
    fuzz(300, &[fs::read(&path).unwrap()], |bytes| {
        fs::write(&path, bytes).unwrap();
        ledgers.names();
        let Ok((_, entries)) = ledgers.open(b"name") else { return false };
        entries.iter().enumerate().for_each(|(at, entry)| assert_eq!(**entry, written[at]));
        true
    });
}
