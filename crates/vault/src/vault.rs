//! The open vault. Each change rewrites the whole file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::contents::Contents;
use crate::envelope::VAULT;
use crate::files::WriteLock;
use crate::mark::Mark;
use crate::{Error, Key, Ledgers, Sealer, Secret, cipher};

/// A change that returns an error has changed neither this value nor the file.
pub struct Vault {
    home: Home,
    contents: Contents,
}

/// Stores a vault that has no folder, and seals it.
pub trait Keeper: Send {
    /// Fails if someone else has stored it since it was read.
    fn store(&mut self, plain: &[u8]) -> Result<(), String>;
}

enum Home {
    Folder(Folder),
    Kept(Box<dyn Keeper>),
}

struct Folder {
    dir: PathBuf,
    key: Key,
    generation: u64,
    /// Of the body that was last read or written, to notice another writer.
    digest: blake3::Hash,
    /// False until the first write to a vault from before there were marks.
    expects_mark: bool,
}

impl Vault {
    /// Refuses a vault or keyring that is older than the one last written.
    pub fn open(dir: &Path, key: Key) -> Result<Vault, Error> {
        let _lock = WriteLock::acquire(dir)?;
        let Stored { body, generation, mut contents } = Stored::read(dir, &key)?;
        let expects_mark = contents.is_marked();
        // A full disk must not keep the vault shut. The next write insists on the mark.
        let _ = Mark::check(dir, &key, &body, expects_mark)?.write_if_new(dir, &key);
        contents.set_marked();
        let digest = blake3::hash(&body);
        let folder = Folder { dir: dir.to_owned(), key, generation, digest, expects_mark };
        Ok(Vault { home: Home::Folder(folder), contents })
    }

    /// `plain` is what the keeper was last given, or nothing.
    pub fn kept_by(keeper: Box<dyn Keeper>, plain: &[u8]) -> Result<Vault, Error> {
        let newer = || Error::NotKept("a user's vault is from a newer esclusa; upgrade".into());
        Ok(Vault { home: Home::Kept(keeper), contents: Contents::decode(plain).ok_or_else(newer)? })
    }

    pub fn ledgers(&self, name: &str) -> Option<Ledgers> {
        self.folder().map(|folder| Ledgers::new(folder.dir.join(name), &folder.key))
    }

    pub fn sealer(&self) -> Option<Sealer> {
        self.folder().map(|folder| Sealer::new(&folder.key))
    }

    /// How many changes have been stored in its folder.
    pub fn generation(&self) -> u64 {
        self.folder().map_or(0, |folder| folder.generation)
    }

    fn folder(&self) -> Option<&Folder> {
        if let Home::Folder(folder) = &self.home { Some(folder) } else { None }
    }

    /// In order of name.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &Secret)> {
        self.contents.secrets.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn secret(&self, name: &str) -> Option<&Secret> {
        self.contents.secrets.get(name)
    }

    pub fn set_secret(&mut self, name: &str, value: Secret) -> Result<(), Error> {
        self.change(|contents| &mut contents.secrets, name, Some(value))
    }

    /// Says whether there was such a secret.
    pub fn remove_secret(&mut self, name: &str) -> Result<bool, Error> {
        if self.secret(name).is_none() {
            return Ok(false);
        }
        self.change(|contents| &mut contents.secrets, name, None).map(|()| true)
    }

    pub fn document(&self, name: &str) -> Option<&str> {
        self.contents.documents.get(name).map(String::as_str)
    }

    pub fn set_document(&mut self, name: &str, text: String) -> Result<(), Error> {
        self.change(|contents| &mut contents.documents, name, Some(text))
    }

    fn change<T>(
        &mut self,
        table: fn(&mut Contents) -> &mut BTreeMap<String, T>,
        name: &str,
        value: Option<T>,
    ) -> Result<(), Error> {
        let put = |contents: &mut Contents, value| match value {
            Some(value) => table(contents).insert(name.to_owned(), value),
            None => table(contents).remove(name),
        };
        let before = put(&mut self.contents, value);
        let stored = match &mut self.home {
            Home::Folder(folder) => folder.store(&self.contents),
            Home::Kept(keeper) => keeper.store(&self.contents.encode()).map_err(Error::NotKept),
        };
        stored.inspect_err(|_| drop(put(&mut self.contents, before)))
    }
}

impl Folder {
    fn store(&mut self, contents: &Contents) -> Result<(), Error> {
        let _lock = WriteLock::acquire(&self.dir)?;
        let stored = VAULT.read(&self.dir)?;
        let mark = Mark::check(&self.dir, &self.key, &stored, self.expects_mark)?;
        if blake3::hash(&stored) != self.digest {
            return Err(Error::Changed(VAULT.path(&self.dir)));
        }
        mark.write_if_new(&self.dir, &self.key)?;
        let body = seal(&self.key, self.generation + 1, contents)?;
        if let Err(error) = VAULT.write(&self.dir, &body) {
            // When only the folder's sync failed, the new file is already in place.
            if VAULT.read(&self.dir).is_ok_and(|found| found == body) {
                let _ = VAULT.write(&self.dir, &stored);
            }
            return Err(error);
        }
        // The change is stored by now. A mark that lags catches up at the next opening or write.
        let _ = mark.with_vault(&body).write(&self.dir, &self.key);
        self.expects_mark = true;
        self.generation += 1;
        self.digest = blake3::hash(&body);
        Ok(())
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vault").field("generation", &self.generation()).finish_non_exhaustive()
    }
}

/// The vault file, authenticated but not yet held against the mark.
pub struct Stored {
    pub body: Vec<u8>,
    pub generation: u64,
    pub contents: Contents,
}

impl Stored {
    pub fn read(dir: &Path, key: &Key) -> Result<Self, Error> {
        Self::decode(VAULT.read(dir)?, key, &VAULT.path(dir))
    }

    pub fn decode(body: Vec<u8>, key: &Key, path: &Path) -> Result<Self, Error> {
        let (generation, sealed) =
            split(&body).ok_or_else(|| Error::damaged(path, "it is too short"))?;
        let plain = cipher::open(key, &context(generation), sealed)
            .ok_or_else(|| Error::WrongKey(path.to_owned()))?;
        let contents = Contents::decode(&plain)
            .ok_or_else(|| Error::damaged(path, "its entries cannot be parsed"))?;
        Ok(Self { body, generation, contents })
    }

    pub fn check(&self, dir: &Path, key: &Key) -> Result<Mark, Error> {
        Mark::check(dir, key, &self.body, self.contents.is_marked())
    }
}

/// An interrupted creation leaves a vault that never held anything. Any other is worth keeping.
pub fn is_absent_or_unused(dir: &Path) -> Result<bool, Error> {
    match VAULT.read(dir) {
        Ok(body) => Ok(matches!(split(&body), Some((0, rest)) if rest.len() == cipher::OVERHEAD)),
        Err(Error::Missing(_)) => Ok(true),
        Err(error) => Err(error),
    }
}

pub fn seal(key: &Key, generation: u64, contents: &Contents) -> Result<Vec<u8>, Error> {
    let sealed = cipher::seal(key, &context(generation), &contents.encode())?;
    Ok([generation.to_le_bytes().as_slice(), &sealed].concat())
}

pub fn split(body: &[u8]) -> Option<(u64, &[u8])> {
    body.split_first_chunk().map(|(generation, sealed)| (u64::from_le_bytes(*generation), sealed))
}

fn context(generation: u64) -> Vec<u8> {
    [VAULT.first_line().as_bytes(), &generation.to_le_bytes()].concat()
}
