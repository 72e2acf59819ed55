//! What all the files share: a line with name and version, a body, and a checksum.
//!
//! The checksum stops no attacker. It tells a damaged file from a wrong passphrase or key.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::{Error, write_atomically};

const VERSION: u32 = 1;

pub const KEYRING: Envelope = Envelope { name: "keyring", largest: 64 << 10 };
pub const VAULT: Envelope = Envelope { name: "vault", largest: 64 << 20 };
pub const MARK: Envelope = Envelope { name: "vault-mark", largest: 4 << 10 };
pub const REPLACEMENT: Envelope = Envelope { name: "replacement", largest: 65 << 20 };
pub const BACKUP: Envelope = Envelope { name: "backup", largest: 65 << 20 };

pub struct Envelope {
    pub name: &'static str,
    largest: usize,
}

impl Envelope {
    pub fn path(&self, dir: &Path) -> PathBuf {
        dir.join(self.name)
    }

    pub fn first_line(&self) -> String {
        format!("esclusa-{} {VERSION}\n", self.name)
    }

    pub fn is_in(&self, dir: &Path) -> bool {
        self.path(dir).symlink_metadata().is_ok()
    }

    pub fn write(&self, dir: &Path, body: &[u8]) -> Result<(), Error> {
        let path = self.path(dir);
        write_atomically(&path, &self.wrap(body)?).map_err(Error::io("write", &path))
    }

    pub fn wrap(&self, body: &[u8]) -> Result<Vec<u8>, Error> {
        let mut bytes = [self.first_line().as_bytes(), body].concat();
        bytes.extend(*blake3::hash(&bytes).as_bytes());
        if bytes.len() > self.largest {
            return Err(Error::Full);
        }
        Ok(bytes)
    }

    pub fn read(&self, dir: &Path) -> Result<Vec<u8>, Error> {
        self.read_file(self.path(dir))
    }

    pub fn read_file(&self, path: PathBuf) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let limit = self.largest as u64;
        match File::open(&path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(Error::Missing(path)),
            result => result.map_err(Error::io("read", &path))?,
        };
        let (content, _) = bytes
            .split_last_chunk()
            .filter(|(content, checksum)| blake3::hash(content) == **checksum)
            .ok_or_else(|| Error::damaged(&path, "its checksum does not match"))?;
        match content.strip_prefix(self.first_line().as_bytes()) {
            Some(body) => Ok(body.to_vec()),
            None if self.version_of(content) > Some(VERSION) => Err(Error::Newer(path)),
            None => Err(Error::damaged(&path, "it is another kind of file")),
        }
    }

    fn version_of(&self, content: &[u8]) -> Option<u32> {
        let line = str::from_utf8(content.split(|&byte| byte == b'\n').next()?).ok()?;
        line.strip_prefix(&format!("esclusa-{} ", self.name))?.parse().ok()
    }
}

/// Puts a u32 length in front of `part`.
pub fn counted(part: &[u8]) -> Vec<u8> {
    [(part.len() as u32).to_le_bytes().as_slice(), part].concat()
}

pub fn take_counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}
