//! The ways of unlocking that a keyring can hold.

use argon2::{Algorithm, Argon2, Block, Params, Version};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use crate::envelope::KEYRING;
use crate::{Error, Key, Seed, cipher};

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Slot {
    Passphrase(PassphraseSlot),
    Recovery {
        #[serde(with = "hex")]
        sealed_seed: Vec<u8>,
    },
    Keychain {
        #[serde(with = "hex")]
        id: [u8; 16],
        #[serde(with = "hex")]
        sealed_keys: Vec<u8>,
    },
    /// Passed over and kept, so that a later release can add a kind without a new version.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

impl Slot {
    pub fn is_malformed(&self) -> bool {
        let Self::Unknown(slot) = self else { return false };
        matches!(slot["kind"].as_str(), None | Some("passphrase" | "recovery" | "keychain"))
    }
}

pub fn seal(key: &Key, plain: &[u8]) -> Result<Vec<u8>, Error> {
    cipher::seal(key, KEYRING.first_line().as_bytes(), plain)
}

pub fn open(key: &Key, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    cipher::open(key, KEYRING.first_line().as_bytes(), sealed)
}

pub fn open_seed(key: &Key, sealed: &[u8]) -> Option<Seed> {
    open(key, sealed)?.as_slice().try_into().ok().map(Key::new).map(Seed)
}

#[derive(Serialize, Deserialize)]
pub struct PassphraseSlot {
    argon2id: Stretch,
    #[serde(with = "hex")]
    sealed_seed: Vec<u8>,
}

impl PassphraseSlot {
    pub fn new(seed: &Seed, passphrase: &str) -> Result<Self, Error> {
        if passphrase.is_empty() {
            return Err(Error::EmptyPassphrase);
        }
        let argon2id =
            Stretch { memory_kib: 64 << 10, passes: 3, lanes: 1, salt: cipher::random()? };
        let sealed_seed = seal(&argon2id.derive(passphrase)?, seed.0.as_slice())?;
        Ok(Self { argon2id, sealed_seed })
    }

    pub fn open(&self, passphrase: &str) -> Result<Option<Seed>, Error> {
        Ok(open_seed(&self.argon2id.derive(passphrase)?, &self.sealed_seed))
    }

    pub fn is_within_bounds(&self) -> bool {
        self.argon2id.is_within_bounds()
    }
}

#[derive(Serialize, Deserialize)]
struct Stretch {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
    #[serde(with = "hex")]
    salt: [u8; 16],
}

impl Stretch {
    /// An edited file must not be able to exhaust memory or stall the client.
    fn is_within_bounds(&self) -> bool {
        (8 << 10..=1 << 20).contains(&self.memory_kib)
            && (1..=16).contains(&self.passes)
            && (1..=16).contains(&self.lanes)
    }

    fn derive(&self, passphrase: &str) -> Result<Key, Error> {
        let failed = |_| Error::Crypto("derive a key from the passphrase");
        let params = Params::new(self.memory_kib, self.passes, self.lanes, None).map_err(failed)?;
        let mut memory = Zeroizing::new(vec![Block::default(); params.block_count()]);
        let mut key = Key::default();
        let text = normalise(passphrase);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into_with_memory(text.as_bytes(), &self.salt, &mut *key, &mut **memory)
            .map_err(failed)?;
        Ok(key)
    }
}

/// Keyboards differ in how they encode the same letters.
pub fn normalise(passphrase: &str) -> Zeroizing<String> {
    // Sized first, because growing would leave a copy behind.
    let length = passphrase.nfkc().map(char::len_utf8).sum();
    let mut text = Zeroizing::new(String::with_capacity(length));
    text.extend(passphrase.nfkc());
    text
}
