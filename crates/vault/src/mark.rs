//! The high-water mark: which vault and keyring were written last.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::envelope::{KEYRING, MARK, VAULT};
use crate::files::WriteLock;
use crate::keyring::Keyring;
use crate::{Error, Key, vault};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub generation: u64,
    vault: String,
    /// Two while one is taking the other's place.
    keyrings: Vec<String>,
}

impl Mark {
    /// For these two bodies.
    pub fn of(vault: &[u8], keyring: &[u8]) -> Self {
        Self {
            generation: generation(vault),
            vault: digest(vault),
            keyrings: vec![digest(keyring)],
        }
    }

    pub fn with_vault(self, vault: &[u8]) -> Self {
        Self { generation: generation(vault), vault: digest(vault), ..self }
    }

    pub fn allowing_keyring(mut self, keyring: &[u8]) -> Self {
        self.keyrings.push(digest(keyring));
        self
    }

    /// Holds the files against the stored mark, and gives the mark that they should have now.
    pub fn check(dir: &Path, key: &Key, vault: &[u8], expected: bool) -> Result<Self, Error> {
        let keyring = match KEYRING.read(dir) {
            // That lets nobody in, and whoever holds the key should still reach the secrets.
            Err(Error::Missing(_)) => None,
            found => Some(found?),
        };
        let now = Self::of(vault, keyring.as_deref().unwrap_or_default());
        let Some(last) = Self::read(dir, key)? else {
            let expected = expected || Keyring::read(dir).is_ok_and(|keyring| keyring.marked);
            return if expected { Err(Error::Unmarked(MARK.path(dir))) } else { Ok(now) };
        };
        // The vault is written before its mark, so after a kill it can be ahead.
        if now.generation <= last.generation && now.vault != last.vault {
            return Err(Error::RolledBack(VAULT.path(dir)));
        }
        match keyring {
            Some(keyring) if last.keyrings.contains(&digest(&keyring)) => Ok(now),
            Some(_) => Err(Error::RolledBack(KEYRING.path(dir))),
            None => Ok(last.with_vault(vault)),
        }
    }

    pub fn read(dir: &Path, key: &Key) -> Result<Option<Self>, Error> {
        let body = match MARK.read(dir) {
            Err(Error::Missing(_)) => return Ok(None),
            Err(Error::Damaged { .. }) => Vec::new(),
            found => found?,
        };
        body.split_first_chunk()
            .filter(|(found, json)| tag(key, json) == **found)
            .and_then(|(_, json)| serde_json::from_slice(json).ok())
            .map(Some)
            .ok_or_else(|| Error::Unmarked(MARK.path(dir)))
    }

    pub fn write_if_new(&self, dir: &Path, key: &Key) -> Result<(), Error> {
        if Self::read(dir, key)?.as_ref() == Some(self) { Ok(()) } else { self.write(dir, key) }
    }

    pub fn write(&self, dir: &Path, key: &Key) -> Result<(), Error> {
        MARK.write(dir, &self.encode(key)?)
    }

    pub fn encode(&self, key: &Key) -> Result<Vec<u8>, Error> {
        let json = serde_json::to_vec(self).map_err(|_| Error::Crypto("encode the mark"))?;
        Ok([tag(key, &json).as_bytes().as_slice(), &json].concat())
    }
}

/// Needs no key and so proves nothing: it only chooses the words for a failure.
pub fn disowns_keyring(dir: &Path) -> bool {
    let _lock = WriteLock::acquire(dir);
    let (Ok(mark), Ok(keyring)) = (MARK.read(dir), KEYRING.read(dir)) else { return false };
    mark.get(blake3::OUT_LEN..)
        .and_then(|json| serde_json::from_slice::<Mark>(json).ok())
        .is_some_and(|mark| !mark.keyrings.contains(&digest(&keyring)))
}

fn tag(vault_key: &Key, json: &[u8]) -> blake3::Hash {
    let key = Key::new(blake3::derive_key("esclusa v1 mark key", vault_key.as_slice()));
    blake3::keyed_hash(&key, json)
}

fn digest(body: &[u8]) -> String {
    blake3::hash(body).to_string()
}

fn generation(vault: &[u8]) -> u64 {
    vault::split(vault).map_or(0, |(generation, _)| generation)
}
