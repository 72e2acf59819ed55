//! A body that waits on disk, sealed under a key that lives only in memory.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use bytes::Bytes;
use esclusa_gate::Objection;
use esclusa_protocol::Code;

use crate::budget::Charge;

pub const PIECE: usize = 256 << 10;
const TAG: usize = 16;

pub struct Spool {
    folder: PathBuf,
    /// Made when the first piece is full.
    sealed: Option<(File, LessSafeKey)>,
    full_pieces: u64,
    last: Vec<u8>,
    charge: Charge,
}

impl Spool {
    pub fn new(folder: &Path, charge: Charge) -> Self {
        Self { folder: folder.to_owned(), sealed: None, full_pieces: 0, last: Vec::new(), charge }
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<(), Objection> {
        self.charge.add(bytes.len())?;
        while let Some(fitting) = bytes.split_off(..PIECE - self.last.len()) {
            self.last.extend_from_slice(fitting);
            self.seal().map_err(|error| {
                Objection::new(Code::TooLarge, format!("the body cannot wait on disk: {error}"))
            })?;
        }
        self.last.extend_from_slice(bytes);
        Ok(())
    }

    fn seal(&mut self) -> io::Result<()> {
        let (file, key) = match &mut self.sealed {
            Some(sealed) => sealed,
            None => {
                let mut key = [0; 32];
                aws_lc_rs::rand::fill(&mut key).map_err(io::Error::other)?;
                let key = UnboundKey::new(&AES_256_GCM, &key).map_err(io::Error::other)?;
                self.sealed.insert((tempfile::tempfile_in(&self.folder)?, LessSafeKey::new(key)))
            }
        };
        key.seal_in_place_append_tag(nonce(self.full_pieces), Aad::empty(), &mut self.last)
            .map_err(io::Error::other)?;
        file.write_all_at(&self.last, self.full_pieces * (PIECE + TAG) as u64)?;
        self.full_pieces += 1;
        self.last.clear();
        Ok(())
    }

    pub fn length(&self) -> u64 {
        self.full_pieces * PIECE as u64 + self.last.len() as u64
    }

    /// Empty past the end. A piece that was changed on disk is an error.
    pub fn piece(&self, index: u64) -> io::Result<Bytes> {
        let Some((file, key)) = self.sealed.as_ref().filter(|_| index < self.full_pieces) else {
            return Ok(if index == self.full_pieces {
                self.last.clone().into()
            } else {
                Bytes::new()
            });
        };
        let mut sealed = vec![0; PIECE + TAG];
        file.read_exact_at(&mut sealed, index * (PIECE + TAG) as u64)?;
        key.open_in_place(nonce(index), Aad::empty(), &mut sealed)
            .map_err(|_| io::Error::other("the spool file was changed"))?;
        sealed.truncate(PIECE);
        Ok(sealed.into())
    }
}

fn nonce(index: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&index.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_shows_nothing_and_a_change_to_it_is_caught() {
        let folder = tempfile::tempdir().unwrap();
        let mut spool = Spool::new(folder.path(), crate::budget::Budget::default().open(u64::MAX));
        spool.append(&vec![b'a'; PIECE]).unwrap();
        spool.append(b"the end").unwrap();
        let mut stored = [0; 8];
        spool.sealed.as_ref().unwrap().0.read_exact_at(&mut stored, 0).unwrap();
        assert_ne!(&stored, b"aaaaaaaa");
        assert_eq!(spool.piece(1).unwrap(), "the end");
        assert!(spool.piece(2).unwrap().is_empty());

        spool.sealed.as_ref().unwrap().0.write_all_at(&[!stored[0]], 0).unwrap();
        assert!(spool.piece(0).is_err());
    }
}
