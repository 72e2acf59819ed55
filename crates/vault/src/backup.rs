//! One file with all that is needed to have the vault again.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::envelope::{BACKUP, counted, take_counted};
use crate::files::{WriteLock, write_new};
use crate::keyring::Keyring;
use crate::vault::Stored;
use crate::{Aside, Error, Opener, Seed, cipher, replace};

/// A backup that has been opened and checked in full.
pub struct Backup {
    pub seed: Seed,
    pub made: SystemTime,
    keyring: Keyring,
    stored: Stored,
}

impl Backup {
    /// Copies the vault in `dir` as it is at one moment, unless it has been rolled back.
    pub fn write(dir: &Path, seed: &Seed, path: &Path) -> Result<(), Error> {
        let (lock, key) = (WriteLock::acquire(dir)?, seed.vault_key());
        let stored = Stored::read(dir, &key)?;
        stored.check(dir, &key)?;
        let mut keyring = Keyring::read(dir)?;
        drop(lock);
        keyring.drop_keychain();
        let keyring = keyring.encode()?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let plain = [now.to_le_bytes().as_slice(), &stored.body].concat();
        let sealed = cipher::seal(&seed.backup_key(), &context(&keyring), &plain)?;
        write_new(path, &BACKUP.wrap(&[counted(&keyring), sealed].concat())?).map_err(|cause| {
            match cause.kind() {
                ErrorKind::AlreadyExists => Error::Occupied(path.to_owned()),
                _ => Error::io("write", path)(cause),
            }
        })
    }

    /// Finds what is wrong with a file before anyone is asked for a passphrase.
    pub fn inspect(path: &Path) -> Result<(), Error> {
        BACKUP.read_file(path.to_owned()).map(drop).map_err(as_backup)
    }

    pub fn open(path: &Path, opener: Opener<'_>) -> Result<Self, Error> {
        Self::decode(path.to_owned(), opener).map_err(as_backup)
    }

    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.stored.contents.secrets.keys().map(String::as_str)
    }

    /// Puts it in `dir`. After a kill, that holds the former vault or this one.
    pub fn restore(
        self,
        dir: &Path,
        new_passphrase: Option<&str>,
        aside: Aside,
    ) -> Result<Seed, Error> {
        replace::restore(dir, &self.seed, self.keyring, self.stored, new_passphrase, aside)?;
        Ok(self.seed)
    }

    fn decode(path: PathBuf, opener: Opener<'_>) -> Result<Self, Error> {
        let body = BACKUP.read_file(path.clone())?;
        let (mut sealed, edited) = (body.as_slice(), || Error::damaged(&path, "it was edited"));
        let keyring_body = take_counted(&mut sealed).ok_or_else(edited)?;
        let keyring = Keyring::decode(keyring_body, &path)?;
        let seed = keyring.open(opener)?;
        let plain =
            cipher::open(&seed.backup_key(), &context(keyring_body), sealed).ok_or_else(edited)?;
        let (seconds, vault) = plain.split_first_chunk().ok_or_else(edited)?;
        let made = UNIX_EPOCH + Duration::from_secs(u64::from_le_bytes(*seconds).min(1 << 37));
        let stored = Stored::decode(vault.to_vec(), &seed.vault_key(), &path)?;
        Ok(Self { seed, made, keyring, stored })
    }
}

fn context(keyring: &[u8]) -> Vec<u8> {
    [BACKUP.first_line().as_bytes(), keyring].concat()
}

/// The usual advice for these is to restore a backup.
fn as_backup(error: Error) -> Error {
    match error {
        Error::Damaged { path, problem } => Error::BadBackup { path, problem },
        Error::Missing(path) => Error::BadBackup { path, problem: "there is no such file" },
        error => error,
    }
}
