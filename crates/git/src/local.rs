//! Objects that a pack lacks, from the agent's own repository.
//!
//! Those files are parsed only in a child process, which needs no privilege and is not believed.
//! A question is a line, `ID LIMIT`. An answer is a letter, a length of four bytes, and the object.

use std::{
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::PathBuf,
};

use gix_object::{Find, FindHeader, Kind};

use crate::object;

const KINDS: [(u8, Kind); 4] =
    [(b'c', Kind::Commit), (b't', Kind::Tree), (b'b', Kind::Blob), (b'g', Kind::Tag)];
const MISSING: u8 = b'-';
const TOO_LARGE: u8 = b'+';

const CACHE_BYTES: usize = 32 << 20;

pub trait Objects {
    /// The object with this id in hex, unless it is over `limit` bytes. The caller checks it.
    fn find(&mut self, id: &str, limit: usize) -> Found;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    Object(Kind, Vec<u8>),
    TooLarge,
    Missing,
}

/// For a push whose repository was not found.
pub struct NoObjects;

impl Objects for NoObjects {
    fn find(&mut self, _: &str, _: usize) -> Found {
        Found::Missing
    }
}

/// Asks a child that runs [`serve_objects`]. Once that fails, everything is missing.
pub struct RemoteObjects<R, W>(Option<(BufReader<R>, W)>);

impl<R: Read, W: Write> RemoteObjects<R, W> {
    /// `input` is what the child writes, and `output` what it reads.
    pub fn new(input: R, output: W) -> Self {
        Self(Some((BufReader::new(input), output)))
    }

    fn ask(&mut self, id: &str, limit: usize) -> Option<Found> {
        let (input, output) = self.0.as_mut()?;
        output
            .write_all(format!("{id} {limit}\n").as_bytes())
            .and_then(|()| output.flush())
            .ok()?;
        let mut head = [0; 5];
        input.read_exact(&mut head).ok()?;
        let [letter, length @ ..] = head;
        match (letter, u32::from_be_bytes(length) as usize) {
            (MISSING, 0) => Some(Found::Missing),
            (TOO_LARGE, 0) => Some(Found::TooLarge),
            (_, length) if length > limit => None,
            (_, length) => {
                let (_, kind) = KINDS.into_iter().find(|(its, _)| *its == letter)?;
                let mut data = vec![0; length];
                input.read_exact(&mut data).ok()?;
                Some(Found::Object(kind, data))
            }
        }
    }
}

impl<R: Read, W: Write> Objects for RemoteObjects<R, W> {
    fn find(&mut self, id: &str, limit: usize) -> Found {
        self.ask(id, limit).unwrap_or_else(|| {
            self.0 = None;
            Found::Missing
        })
    }
}

/// Answers from these object folders until `input` ends. It reads no Git config. Hostile files
/// can make it hang or crash, so it belongs in a process of its own.
pub fn serve_objects(folders: &[PathBuf], input: impl Read, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    let mut stores = None;
    for line in BufReader::new(input).lines() {
        let line = line?;
        let question = line
            .split_once(' ')
            .and_then(|(id, limit)| Some((object::id(id.as_bytes())?, limit.parse::<u32>().ok()?)));
        let (id, limit) = question.ok_or(io::ErrorKind::InvalidInput)?;
        // Only the config says which hash a repository has, so the first question decides.
        let stores = stores.get_or_insert_with(|| open(folders, id.kind()));
        let answer = stores.iter().find_map(|store| {
            if store.store_ref().object_hash() != id.kind() {
                return None;
            }
            if store.try_header(&id).ok()??.size > limit.into() {
                return Some((TOO_LARGE, Vec::new()));
            }
            let mut buffer = Vec::new();
            let found = store.try_find(&id, &mut buffer).ok()??;
            let (letter, _) = KINDS.into_iter().find(|(_, kind)| *kind == found.kind)?;
            Some((letter, found.data.to_vec()))
        });
        let (letter, data) = answer.unwrap_or((MISSING, Vec::new()));
        output.write_all(&[letter])?;
        output.write_all(&u32::try_from(data.len()).map_err(io::Error::other)?.to_be_bytes())?;
        output.write_all(&data)?;
        output.flush()?;
    }
    Ok(())
}

fn open(folders: &[PathBuf], hash: gix_hash::Kind) -> Vec<gix_odb::Handle> {
    let open = |folder: &PathBuf| {
        let options =
            gix_odb::store::init::Options { current_dir: Some("/".into()), ..Default::default() };
        let mut store = gix_odb::at_opts(folder, hash, None, options).ok()?;
        // Or each missing object would have the folder listed again.
        store.refresh_never();
        let share = CACHE_BYTES / folders.len();
        store.set_pack_cache(move || {
            Box::new(gix_pack::cache::lru::StaticLinkedList::<64>::new(share))
        });
        Some(store)
    };
    folders.iter().filter_map(open).collect()
}
