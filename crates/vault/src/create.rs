//! Making a new vault. The keyring is written last, and only its presence makes one exist.

use std::path::Path;

use crate::contents::Contents;
use crate::envelope::{KEYRING, REPLACEMENT, VAULT};
use crate::files::{WriteLock, create_folder};
use crate::keyring::Keyring;
use crate::mark::Mark;
use crate::{Error, Key, Seed, cipher, vault};

pub fn exists(dir: &Path) -> bool {
    KEYRING.is_in(dir) || REPLACEMENT.is_in(dir)
}

/// Creates a keyring and an empty vault. Of several racing calls, one succeeds.
pub fn create(dir: &Path, passphrase: &str) -> Result<Seed, Error> {
    if passphrase.is_empty() {
        return Err(Error::EmptyPassphrase);
    }
    create_folder(dir).map_err(Error::io("create", dir))?;
    let _lock = WriteLock::acquire(dir)?;
    if exists(dir) {
        return Err(Error::AlreadyExists(dir.to_owned()));
    }
    if !vault::is_absent_or_unused(dir)? {
        return Err(Error::Orphaned(VAULT.path(dir)));
    }
    let seed = Seed(Key::new(cipher::random()?));
    let keyring = Keyring::new(&seed, passphrase)?.encode()?;
    let key = seed.vault_key();
    let empty = vault::seal(&key, 0, &Contents::default())?;
    VAULT.write(dir, &empty)?;
    Mark::of(&empty, &keyring).write(dir, &key)?;
    KEYRING.write(dir, &keyring)?;
    Ok(seed)
}
