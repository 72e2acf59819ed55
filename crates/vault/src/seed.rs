use std::fmt;

use crate::Key;

/// The root of all keys. It outlives any passphrase, so changing one re-encrypts nothing else.
pub struct Seed(pub(crate) Key);

impl Seed {
    pub fn vault_key(&self) -> Key {
        self.derive("esclusa v1 vault key")
    }

    pub fn log_signing_key(&self) -> Key {
        self.derive("esclusa v1 log signing key")
    }

    pub fn log_reading_key(&self) -> Key {
        self.derive("esclusa v1 log reading key")
    }

    pub(crate) fn backup_key(&self) -> Key {
        self.derive("esclusa v1 backup key")
    }

    fn derive(&self, purpose: &str) -> Key {
        Key::new(blake3::derive_key(purpose, self.0.as_slice()))
    }
}

impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Seed(..)")
    }
}
