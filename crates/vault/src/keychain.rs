//! The slot that a random key in the OS keychain opens.
//!
//! It holds the daemon's keys and not the seed, so it cannot read the log or make another slot.

use std::path::Path;

use zeroize::Zeroizing;

use crate::keyring::{self, Keyring};
use crate::slots::{self, Slot};
use crate::{Error, Key, Seed, cipher};

/// What the OS keychain stores. It is worth nothing without its slot.
pub struct KeychainItem {
    pub id: [u8; 16],
    pub key: Key,
}

pub struct WorkingKeys {
    pub vault: Key,
    pub log_signing: Key,
    pub log_reader_public: [u8; 32],
}

impl KeychainItem {
    pub fn generate() -> Result<Self, Error> {
        Ok(Self { id: cipher::random()?, key: Key::new(cipher::random()?) })
    }

    pub fn open(&self, dir: &Path) -> Result<WorkingKeys, Error> {
        let plain = Keyring::settled(dir)?.slots.iter().find_map(|slot| match slot {
            Slot::Keychain { sealed_keys, .. } => slots::open(&self.key, sealed_keys),
            _ => None,
        });
        match plain.as_ref().map(|plain| plain.as_chunks()) {
            Some(([vault, log_signing, log_reader_public], [])) => Ok(WorkingKeys {
                vault: Key::new(*vault),
                log_signing: Key::new(*log_signing),
                log_reader_public: *log_reader_public,
            }),
            _ => Err(Error::WrongKeychainKey),
        }
    }
}

/// Which item opens this vault, if the keychain is on.
pub fn keychain_id(dir: &Path) -> Result<Option<[u8; 16]>, Error> {
    Ok(Keyring::settled(dir)?.slots.iter().find_map(|slot| match slot {
        Slot::Keychain { id, .. } => Some(*id),
        _ => None,
    }))
}

/// Replaces or removes the slot.
pub fn set_keychain(
    dir: &Path,
    seed: &Seed,
    slot: Option<(&KeychainItem, &WorkingKeys)>,
) -> Result<(), Error> {
    keyring::edit(dir, seed, |keyring| {
        keyring.drop_keychain();
        if let Some((item, keys)) = slot {
            let parts = [keys.vault.as_slice(), &*keys.log_signing, &keys.log_reader_public];
            let sealed_keys = slots::seal(&item.key, &Zeroizing::new(parts.concat()))?;
            keyring.slots.push(Slot::Keychain { id: item.id, sealed_keys });
        }
        Ok(())
    })
}
