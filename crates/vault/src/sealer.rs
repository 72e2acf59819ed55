//! Seals what is kept outside the vault's folder, under a key of its own.

use zeroize::Zeroizing;

use crate::{Error, Key, cipher};

pub struct Sealer {
    key: Key,
    naming: Key,
}

impl Sealer {
    pub(crate) fn new(vault_key: &Key) -> Self {
        let derive = |purpose| Key::new(blake3::derive_key(purpose, vault_key.as_slice()));
        Self { key: derive("esclusa v1 store key"), naming: derive("esclusa v1 store naming key") }
    }

    pub fn seal(&self, context: &[u8], plain: &[u8]) -> Result<Vec<u8>, Error> {
        // Random nonces are safe for only so many messages under one key.
        let salt: [u8; 16] = cipher::random()?;
        Ok([&salt[..], &cipher::seal(&self.salted(&salt), context, plain)?].concat())
    }

    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (salt, sealed) = sealed.split_first_chunk()?;
        cipher::open(&self.salted(salt), context, sealed)
    }

    /// 32 hexadecimal digits.
    pub fn alias(&self, text: &str) -> String {
        blake3::keyed_hash(&self.naming, text.as_bytes()).to_hex()[..32].to_owned()
    }

    fn salted(&self, salt: &[u8; 16]) -> Key {
        Key::new(blake3::keyed_hash(&self.key, salt).into())
    }
}
