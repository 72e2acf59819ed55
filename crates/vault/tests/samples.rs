//! Files that every release must open.

#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use esclusa_vault::{Aside, Backup, Error, Opener, RecoveryKey, Vault, unwrap_seed};

const PASSPHRASE: &str = "correct horse caf\u{e9}";

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1-marked").join(name)
}

#[test]
fn a_version_1_backup_opens_with_its_passphrase_and_its_recovery_key() {
    let key = RecoveryKey::parse(&fs::read_to_string(sample("recovery-key")).unwrap()).unwrap();
    for opener in [Opener::Passphrase(PASSPHRASE), Opener::Recovery(&key)] {
        let dir = tempfile::tempdir().unwrap();
        let backup = Backup::open(&sample("backup"), opener).unwrap();
        let seed = backup.restore(dir.path(), None, Aside::default()).unwrap();
        assert!(Vault::open(dir.path(), seed.vault_key()).unwrap().secret("acme-bot").is_some());
    }
}

#[test]
fn a_version_1_mark_still_guards_its_vault() {
    let dir = tempfile::tempdir().unwrap();
    let place = |from: &str, to: &str| fs::copy(sample(from), dir.path().join(to)).unwrap();
    for name in ["keyring", "vault", "vault-mark"] {
        place(name, name);
    }
    let key = unwrap_seed(dir.path(), PASSPHRASE).unwrap().vault_key();
    Vault::open(dir.path(), key.clone()).unwrap();
    place("older-vault", "vault");
    assert!(matches!(Vault::open(dir.path(), key), Err(Error::RolledBack(_))));
}
