//! The seed, wrapped once for each way of unlocking it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::envelope::{KEYRING, REPLACEMENT};
use crate::files::WriteLock;
use crate::mark::{self, Mark};
use crate::slots::{self, PassphraseSlot, Slot, normalise};
use crate::vault::Stored;
use crate::{Error, Key, RecoveryKey, Seed, cipher};

const MOST_SLOTS: usize = 8;

/// What gives the seed.
#[derive(Clone, Copy)]
pub enum Opener<'a> {
    Passphrase(&'a str),
    Recovery(&'a RecoveryKey),
}

/// Recovers the seed. This is slow on purpose.
pub fn unwrap_seed(dir: &Path, passphrase: &str) -> Result<Seed, Error> {
    open_seed(dir, Opener::Passphrase(passphrase))
}

pub fn open_seed(dir: &Path, opener: Opener<'_>) -> Result<Seed, Error> {
    let keyring = Keyring::settled(dir)?;
    keyring.open(opener).map_err(|error| match error {
        // Today's passphrase fails on yesterday's keyring, and the person is not the one at fault.
        Error::WrongPassphrase | Error::WrongRecoveryKey | Error::NoRecoveryKey
            if mark::disowns_keyring(dir) =>
        {
            Error::RolledBack(KEYRING.path(dir))
        }
        error => error,
    })
}

/// A quick salted hash that stands in for the passphrase while the vault is unlocked.
///
/// Guesses can be tested against it at full speed, so it must never be written to disk.
pub fn passphrase_proof(dir: &Path, passphrase: &str) -> Result<Key, Error> {
    let keyring = Keyring::settled(dir)?;
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key("esclusa v1 passphrase proof"));
    hasher.update(&keyring.proof_salt).update(normalise(passphrase).as_bytes());
    Ok(Key::new(hasher.finalize().into()))
}

pub fn set_passphrase(dir: &Path, seed: &Seed, passphrase: &str) -> Result<(), Error> {
    edit(dir, seed, |keyring| keyring.set_passphrase(seed, passphrase))
}

/// The mark allows both keyrings while one takes the other's place, so no kill looks like a rollback.
pub fn edit(
    dir: &Path,
    seed: &Seed,
    change: impl FnOnce(&mut Keyring) -> Result<(), Error>,
) -> Result<(), Error> {
    let (_lock, key) = (WriteLock::acquire(dir)?, seed.vault_key());
    let stored = Stored::read(dir, &key)?;
    let mark = stored.check(dir, &key)?;
    let mut keyring = Keyring::read(dir)?;
    change(&mut keyring)?;
    let body = keyring.encode()?;
    mark.allowing_keyring(&body).write(dir, &key)?;
    KEYRING.write(dir, &body)?;
    // The change is stored by now. A mark that lags catches up at the next opening or write.
    let _ = Mark::of(&stored.body, &body).write(dir, &key);
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub struct Keyring {
    #[serde(with = "hex")]
    proof_salt: [u8; 16],
    pub slots: Vec<Slot>,
    /// Says that a missing mark was deleted.
    #[serde(default)]
    pub marked: bool,
    /// Where it was read from, for errors.
    #[serde(skip)]
    origin: PathBuf,
}

impl Keyring {
    pub fn new(seed: &Seed, passphrase: &str) -> Result<Self, Error> {
        let (proof_salt, slots, origin) = Default::default();
        let mut keyring = Self { proof_salt, slots, marked: true, origin };
        keyring.set_passphrase(seed, passphrase)?;
        Ok(keyring)
    }

    /// For a reader that does not hold the lock.
    pub fn settled(dir: &Path) -> Result<Self, Error> {
        let _lock = REPLACEMENT.is_in(dir).then(|| WriteLock::acquire(dir)).transpose()?;
        Self::read(dir)
    }

    pub fn read(dir: &Path) -> Result<Self, Error> {
        Self::decode(&KEYRING.read(dir)?, &KEYRING.path(dir))
    }

    pub fn decode(body: &[u8], path: &Path) -> Result<Self, Error> {
        let damaged = |problem| Error::damaged(path, problem);
        let keyring = serde_json::from_slice::<Self>(body)
            .ok()
            .filter(|keyring| !keyring.slots.iter().any(Slot::is_malformed))
            .ok_or_else(|| damaged("its slots cannot be parsed"))?;
        if !(1..=MOST_SLOTS).contains(&keyring.slots.len()) {
            return Err(damaged("it has no slots, or too many"));
        }
        let unbounded =
            |slot: &Slot| matches!(slot, Slot::Passphrase(it) if !it.is_within_bounds());
        if keyring.slots.iter().any(unbounded) {
            return Err(damaged("its Argon2 parameters are out of bounds"));
        }
        Ok(Self { origin: path.to_owned(), ..keyring })
    }

    pub fn encode(mut self) -> Result<Vec<u8>, Error> {
        if self.slots.len() > MOST_SLOTS {
            return Err(Error::Newer(self.origin));
        }
        self.marked = true;
        serde_json::to_vec(&self).map_err(|_| Error::Crypto("encode the keyring"))
    }

    pub fn open(&self, opener: Opener<'_>) -> Result<Seed, Error> {
        let mut failure = match opener {
            Opener::Passphrase(_) => Error::Newer(self.origin.clone()),
            Opener::Recovery(_) => Error::NoRecoveryKey,
        };
        for slot in &self.slots {
            let opened = match (slot, opener) {
                (Slot::Passphrase(slot), Opener::Passphrase(passphrase)) => {
                    slot.open(passphrase)?.ok_or(Error::WrongPassphrase)
                }
                (Slot::Recovery { sealed_seed }, Opener::Recovery(key)) => {
                    slots::open_seed(&key.slot_key(), sealed_seed).ok_or(Error::WrongRecoveryKey)
                }
                _ => continue,
            };
            match opened {
                Ok(seed) => return Ok(seed),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// With a new salt, the old passphrase no longer gives the proof that a daemon may still hold.
    pub fn set_passphrase(&mut self, seed: &Seed, passphrase: &str) -> Result<(), Error> {
        self.proof_salt = cipher::random()?;
        self.slots.retain(|slot| !matches!(slot, Slot::Passphrase(_)));
        self.slots.insert(0, Slot::Passphrase(PassphraseSlot::new(seed, passphrase)?));
        Ok(())
    }

    pub fn drop_keychain(&mut self) {
        self.slots.retain(|slot| !matches!(slot, Slot::Keychain { .. }));
    }
}
