//! A sealed file of entries beside the vault, for what is too large or changes too often to be in it.

use std::{
    fs::{self, File},
    io::ErrorKind,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use zeroize::Zeroizing;

use crate::{Error, Key, cipher, files};

const NAME: &[u8] = b"esclusa-ledger ";
const FIRST_LINE: &[u8] = b"esclusa-ledger 1\n";
const ID: usize = 16;

/// The ledgers of one folder, under one key.
pub struct Ledgers {
    folder: PathBuf,
    key: Key,
}

pub struct Ledger {
    path: PathBuf,
    key: Key,
    /// New with each rewrite, so that no entry of an older file fits this one.
    id: [u8; ID],
    /// With the first entry, which is the ledger's name.
    count: u64,
    end: u64,
    name: Vec<u8>,
}

type Entries = Vec<Zeroizing<Vec<u8>>>;

impl Ledgers {
    pub(crate) fn new(folder: PathBuf, vault_key: &Key) -> Self {
        Self {
            folder,
            key: Key::new(blake3::derive_key("esclusa v1 ledger key", vault_key.as_slice())),
        }
    }

    /// One that does not exist is empty, and is made when it is first written.
    pub fn open(&self, name: &[u8]) -> Result<(Ledger, Entries), Error> {
        let path = self.folder.join(&blake3::keyed_hash(&self.key, name).to_hex()[..32]);
        let mut ledger = Ledger {
            path,
            key: self.key.clone(),
            id: [0; ID],
            count: 0,
            end: 0,
            name: name.into(),
        };
        let mut entries = ledger.read(u64::MAX)?.into_iter();
        if ledger.end > 0 && entries.next().is_none_or(|first| *first != name) {
            return Err(damaged(&ledger.path));
        }
        Ok((ledger, entries.collect()))
    }

    /// Those of another vault, which a restore leaves behind, are passed over.
    pub fn names(&self) -> Vec<Vec<u8>> {
        let name = |path| {
            let mut ledger = Ledger {
                path,
                key: self.key.clone(),
                id: [0; ID],
                count: 0,
                end: 0,
                name: Vec::new(),
            };
            Some(ledger.read(1).ok()?.first()?.to_vec())
        };
        fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|it| name(it.path()))
            .collect()
    }
}

impl Ledger {
    /// An entry that a crash left unfinished is no part of it, and the next takes its place.
    fn read(&mut self, most: u64) -> Result<Entries, Error> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(Error::io("read", &self.path))?,
        };
        let Some((id, mut rest)) =
            bytes.strip_prefix(FIRST_LINE).and_then(|it| it.split_first_chunk())
        else {
            let is_newer = bytes.starts_with(NAME) && !bytes.starts_with(FIRST_LINE);
            return Err(if is_newer {
                Error::Newer(self.path.clone())
            } else {
                damaged(&self.path)
            });
        };
        let mut entries = Vec::new();
        self.id = *id;
        while self.count < most
            && let Some((head, body)) = rest.split_first_chunk::<8>()
            && rest.iter().any(|byte| *byte != 0)
        {
            let length = u64::from_le_bytes(*head) as u32;
            if *head != frame(length) {
                return Err(damaged(&self.path));
            }
            let Some((sealed, after)) = body.split_at_checked(length as usize) else { break };
            match cipher::open(&self.key, &self.context(self.count), sealed) {
                Some(entry) => entries.push(entry),
                None if after.is_empty() && sealed.ends_with(&[0; 4]) => break,
                None => return Err(damaged(&self.path)),
            }
            (rest, self.count) = (after, self.count + 1);
        }
        self.end = (bytes.len() - rest.len()) as u64;
        Ok(entries)
    }

    /// Returns once it is on disk.
    pub fn append(&mut self, entry: &[u8]) -> Result<(), Error> {
        if self.count == 0 {
            return self.rewrite([entry]);
        }
        let bytes = self.sealed(self.count, entry)?;
        let write = |file: File| {
            file.set_len(self.end)?;
            file.write_all_at(&bytes, self.end)?;
            file.sync_data()
        };
        File::options()
            .write(true)
            .open(&self.path)
            .and_then(write)
            .map_err(Error::io("write", &self.path))?;
        (self.count, self.end) = (self.count + 1, self.end + bytes.len() as u64);
        Ok(())
    }

    /// A crash leaves the old entries or the new.
    pub fn rewrite(
        &mut self,
        entries: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<(), Error> {
        let (path, key, name) = (self.path.clone(), self.key.clone(), self.name.clone());
        let mut new = Self { path, key, id: cipher::random()?, count: 1, end: 0, name };
        let mut bytes = [FIRST_LINE, &new.id, &new.sealed(0, &new.name)?].concat();
        for entry in entries {
            bytes.extend(new.sealed(new.count, entry.as_ref())?);
            new.count += 1;
        }
        let folder = new.path.parent().map_or(Ok(()), files::create_folder);
        folder
            .and_then(|()| files::write_atomically(&new.path, &bytes))
            .map_err(Error::io("write", &new.path))?;
        *self = Self { end: bytes.len() as u64, ..new };
        Ok(())
    }

    fn sealed(&self, index: u64, entry: &[u8]) -> Result<Vec<u8>, Error> {
        let sealed = cipher::seal(&self.key, &self.context(index), entry)?;
        Ok([&frame(sealed.len().try_into().map_err(|_| Error::Full)?)[..], &sealed].concat())
    }

    fn context(&self, index: u64) -> Vec<u8> {
        [FIRST_LINE, &self.id, &index.to_le_bytes()].concat()
    }
}

/// A length, and the same with every bit inverted, so that damage is not taken for an unfinished end.
fn frame(length: u32) -> [u8; 8] {
    (u64::from(length) | (u64::from(!length) << 32)).to_le_bytes()
}

fn damaged(path: &Path) -> Error {
    Error::DamagedLedger(path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_loses_only_its_own_entry_and_any_other_change_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let ledgers = Ledgers::new(folder.path().join("made"), &Key::new([7; 32]));
        let (mut ledger, _) = ledgers.open(b"name").unwrap();
        ledger.append(b"one").unwrap();
        let first = ledger.end as usize;
        ledger.append(b"two").unwrap();
        let whole = fs::read(&ledger.path).unwrap();
        let read = |bytes: &[u8]| {
            fs::write(&ledger.path, bytes).unwrap();
            ledgers.open(b"name")
        };
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            assert!(read(&changed).is_err(), "{at}");
        }
        for end in first..whole.len() {
            read(&whole[..end]).unwrap().0.append(b"three").unwrap();
            let entries = ledgers.open(b"name").unwrap().1;
            assert_eq!(
                entries.iter().map(|it| it.to_vec()).collect::<Vec<_>>(),
                [&b"one"[..], b"three"]
            );
        }
        assert_eq!(ledgers.names(), [b"name"]);
        assert!(Ledgers::new(ledgers.folder.clone(), &Key::new([8; 32])).names().is_empty());
    }
}
