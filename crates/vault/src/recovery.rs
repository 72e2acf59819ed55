//! A key to keep on paper, for the day the passphrase is forgotten.

use std::path::Path;

use data_encoding::{Encoding, Specification};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use crate::slots::{self, Slot};
use crate::{Error, Key, Seed, cipher, keyring};

const KEY_LEN: usize = 20;
const CHECK_LEN: usize = 5;
const GROUP: usize = 5;

pub struct RecoveryKey(Zeroizing<[u8; KEY_LEN]>);

impl RecoveryKey {
    pub fn generate() -> Result<Self, Error> {
        Ok(Self(Zeroizing::new(cipher::random()?)))
    }

    /// Case, spaces and dashes do not count, and `O`, `I` and `L` are read as digits.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let symbols = text.nfkc().filter(|it| it.is_alphanumeric());
        let symbols = Zeroizing::new(symbols.map(|it| it.to_ascii_uppercase()).collect::<String>());
        let bytes = Zeroizing::new(base32()?.decode(symbols.as_bytes()).unwrap_or_default());
        bytes
            .split_first_chunk()
            .map(|(key, check)| (Self(Zeroizing::new(*key)), check))
            .filter(|(key, check)| key.check() == *check)
            .map(|(key, _)| key)
            .ok_or(Error::MistypedRecoveryKey)
    }

    pub fn text(&self) -> Result<Zeroizing<String>, Error> {
        let bytes = Zeroizing::new([self.0.as_slice(), &self.check()].concat());
        let symbols = Zeroizing::new(base32()?.encode(&bytes));
        let groups = symbols.as_bytes().chunks(GROUP).map(String::from_utf8_lossy);
        Ok(Zeroizing::new(groups.collect::<Vec<_>>().join("-")))
    }

    /// It is random and long, so it needs no stretching.
    pub(crate) fn slot_key(&self) -> Key {
        Key::new(blake3::derive_key("esclusa v1 recovery slot key", self.0.as_slice()))
    }

    /// Tells a typing error from another vault's key.
    fn check(&self) -> Vec<u8> {
        blake3::derive_key("esclusa v1 recovery key check", self.0.as_slice())[..CHECK_LEN].to_vec()
    }
}

/// Replaces the former one.
pub fn set_recovery_key(dir: &Path, seed: &Seed, key: &RecoveryKey) -> Result<(), Error> {
    let sealed_seed = slots::seal(&key.slot_key(), seed.0.as_slice())?;
    keyring::edit(dir, seed, |keyring| {
        keyring.slots.retain(|slot| !matches!(slot, Slot::Recovery { .. }));
        keyring.slots.push(Slot::Recovery { sealed_seed });
        Ok(())
    })
}

/// Crockford's alphabet, which leaves out the letters that look like digits.
fn base32() -> Result<Encoding, Error> {
    let mut base32 = Specification::new();
    base32.symbols.push_str("0123456789ABCDEFGHJKMNPQRSTVWXYZ");
    base32.translate.from.push_str("OIL");
    base32.translate.to.push_str("011");
    base32.encoding().map_err(|_| Error::Crypto("encode the recovery key"))
}
