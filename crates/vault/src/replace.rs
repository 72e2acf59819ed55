//! Replacing the keyring, the vault and the mark in one step.
//!
//! All three go into one file first. Once that exists, whoever next takes the lock carries it out.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::envelope::{Envelope, KEYRING, MARK, REPLACEMENT, VAULT, counted, take_counted};
use crate::files::{WriteLock, create_folder, sync_folder};
use crate::keyring::Keyring;
use crate::mark::Mark;
use crate::vault::{self, Stored};
use crate::{Error, Seed};

const FILES: [Envelope; 3] = [VAULT, MARK, KEYRING];

/// What a restore moves out of its way. All are names in the vault's folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Aside {
    /// Made only if there is something to keep.
    pub folder: String,
    /// What goes there besides the vault's own files.
    pub names: Vec<String>,
}

/// Makes the files in place the latest. Says whether they were not already.
///
/// The keychain's slot goes, since an old keyring may hold one that was revoked.
pub fn accept(dir: &Path, seed: &Seed, new_passphrase: Option<&str>) -> Result<bool, Error> {
    let (_lock, key) = (WriteLock::acquire(dir)?, seed.vault_key());
    let stored = Stored::read(dir, &key)?;
    match stored.check(dir, &key) {
        Err(Error::RolledBack(_) | Error::Unmarked(_)) => {}
        current => return current.map(|_| false),
    }
    install(dir, seed, Keyring::read(dir)?, stored, new_passphrase, &Aside::default())?;
    Ok(true)
}

pub fn restore(
    dir: &Path,
    seed: &Seed,
    keyring: Keyring,
    stored: Stored,
    new_passphrase: Option<&str>,
    mut aside: Aside,
) -> Result<(), Error> {
    create_folder(dir).map_err(Error::io("create", dir))?;
    let _lock = WriteLock::acquire(dir).or_else(|error| match error {
        // The advice for a damaged file is to restore, so this one must not stand in the way.
        Error::Damaged { .. } => set_damaged_replacement_aside(dir, &aside.folder),
        error => Err(error),
    })?;
    aside.names.extend(FILES.map(|file| file.name.to_owned()));
    aside.names.retain(|name| dir.join(name).symlink_metadata().is_ok());
    let folder = dir.join(&aside.folder);
    if aside.names.iter().any(|name| folder.join(name).symlink_metadata().is_ok()) {
        return Err(Error::AlreadyExists(folder));
    }
    install(dir, seed, keyring, stored, new_passphrase, &aside)
}

/// The new generation is above every one known, so that what it replaces counts as older.
fn install(
    dir: &Path,
    seed: &Seed,
    mut keyring: Keyring,
    mut stored: Stored,
    new_passphrase: Option<&str>,
    aside: &Aside,
) -> Result<(), Error> {
    keyring.drop_keychain();
    if let Some(passphrase) = new_passphrase {
        keyring.set_passphrase(seed, passphrase)?;
    }
    stored.contents.set_marked();
    let key = seed.vault_key();
    let marked = Mark::read(dir, &key).ok().flatten().map_or(0, |mark| mark.generation);
    let in_place = Stored::read(dir, &key).map_or(0, |found| found.generation);
    let generation = stored.generation.max(marked).max(in_place) + 1;
    let (vault, keyring) = (vault::seal(&key, generation, &stored.contents)?, keyring.encode()?);
    // Too large a vault must fail now, while nothing has been promised.
    VAULT.wrap(&vault)?;
    let mark = Mark::of(&vault, &keyring).encode(&key)?;
    let aside = serde_json::to_vec(aside).map_err(|_| Error::Crypto("encode the replacement"))?;
    REPLACEMENT.write(dir, &[aside, vault, mark, keyring].map(|part| counted(&part)).concat())?;
    finish(dir)
}

/// Can be repeated from any point. The caller holds the lock.
pub fn finish(dir: &Path) -> Result<(), Error> {
    let path = REPLACEMENT.path(dir);
    let body = match REPLACEMENT.read(dir) {
        Err(Error::Missing(_)) => return Ok(()),
        found => found?,
    };
    let (aside, bodies) =
        decode(&body).ok_or_else(|| Error::damaged(&path, "its parts cannot be parsed"))?;
    for name in &aside.names {
        move_aside(dir, &aside.folder, name)?;
    }
    for (file, body) in FILES.iter().zip(bodies) {
        file.write(dir, body)?;
    }
    fs::remove_file(&path).and_then(|()| sync_folder(dir)).map_err(Error::io("remove", &path))
}

fn decode(mut body: &[u8]) -> Option<(Aside, [&[u8]; 3])> {
    let mut part = || take_counted(&mut body);
    let aside: Aside = serde_json::from_slice(part()?).ok()?;
    let is_name = |name: &String| Path::new(name).file_name().is_some_and(|last| last == &**name);
    let stays_inside = aside.names.iter().all(|name| is_name(name) && is_name(&aside.folder));
    Some((stays_inside.then_some(aside)?, [part()?, part()?, part()?]))
}

fn move_aside(dir: &Path, folder: &str, name: &str) -> Result<(), Error> {
    let (from, folder) = (dir.join(name), dir.join(folder));
    // If it is there already, what has that name now is the new file.
    if folder.join(name).symlink_metadata().is_ok() || from.symlink_metadata().is_err() {
        return Ok(());
    }
    create_folder(&folder)
        .and_then(|()| fs::rename(&from, folder.join(name)))
        .and_then(|()| sync_folder(&folder))
        .map_err(Error::io("move", &from))
}

fn set_damaged_replacement_aside(dir: &Path, folder: &str) -> Result<WriteLock, Error> {
    move_aside(dir, folder, REPLACEMENT.name)?;
    WriteLock::acquire(dir)
}
