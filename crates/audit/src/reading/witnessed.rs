//! The checkpoints that witnesses hold.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use crate::Error;
use crate::format::Rejection;
use crate::format::chain::Position;
use crate::format::checkpoint::Checkpoint;
use crate::format::key::{NAME, PublicKey};

const MOST_BYTES: usize = 256 << 20;
/// A key's hash and an Ed25519 signature, in base64.
const SIGNATURE_CHARS: usize = 92;

#[derive(Default)]
pub struct Witnessed {
    notes: BTreeSet<String>,
    bytes: usize,
}

impl Witnessed {
    /// Adds a file of checkpoints one after another, or every such file in a folder.
    pub fn add(&mut self, path: &Path) -> Result<(), Error> {
        let mut files = vec![path.to_owned()];
        if path.is_dir() {
            let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let entries = entries.map_err(Error::io("list", path))?.into_iter();
            let shown = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
            files = shown.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
        }
        let mut found = 0;
        for file in files {
            let (mut bytes, room) = (Vec::new(), (MOST_BYTES + 1 - self.bytes) as u64);
            let read = File::open(&file).and_then(|it| it.take(room).read_to_end(&mut bytes));
            self.bytes += read.map_err(Error::io("read", &file))?;
            if self.bytes > MOST_BYTES {
                return Err(Error::WitnessTooLarge(path.to_owned()));
            }
            found += self.add_text(&String::from_utf8_lossy(&bytes));
        }
        if found == 0 { Err(Error::EmptyWitness(path.to_owned())) } else { Ok(()) }
    }

    /// Whatever a witness wrote between the notes, such as the time, is passed over.
    fn add_text(&mut self, text: &str) -> usize {
        let (mut note, mut found, signature) = (String::new(), 0, format!("— {NAME} "));
        for line in text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()) {
            // A delivery that broke off has no line end before the next.
            if line.ends_with(NAME) {
                note = format!("{NAME}\n");
            } else if note.is_empty() || line.is_empty() {
                continue;
            } else if line.strip_prefix(&signature).is_some_and(|it| it.len() == SIGNATURE_CHARS) {
                self.notes.insert(format!("{}\n{line}\n", std::mem::take(&mut note)));
                found += 1;
            } else if !line.starts_with("— ") {
                note.extend([line, "\n"]);
            }
        }
        found
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.notes.is_empty()
    }

    pub(crate) fn ends(&self, key: &PublicKey) -> Result<Vec<Position>, Error> {
        let end = |note: &String| match Checkpoint::decode(note.as_bytes(), key) {
            Ok(checkpoint) => Ok(checkpoint.end),
            Err(Rejection::Newer) => Err(Error::Newer("a witness's checkpoint".into())),
            Err(Rejection::Invalid(why)) => Err(Error::Tampered(format!(
                "a witness holds a checkpoint that {why}, so this is not the log that it saw"
            ))),
        };
        self.notes.iter().map(end).collect()
    }
}
