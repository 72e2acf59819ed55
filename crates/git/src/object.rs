//! Ids, and the links and text of commits, tags and trees.

use aws_lc_rs::digest;
use gix_hash::ObjectId;
use gix_object::{Kind, TreeRefIter, bstr::ByteSlice};

const SHORT_BYTES: usize = 300;

pub fn id(hex: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(hex).ok()
}

/// Text for one line of a card.
pub fn short(text: &[u8]) -> String {
    match text.get(..SHORT_BYTES).filter(|_| text.len() > SHORT_BYTES) {
        Some(start) => format!("{}…", start.to_str_lossy()),
        None => text.to_str_lossy().into_owned(),
    }
}

/// Several times as fast as gitoxide's, which also looks for SHA-1 collisions.
pub struct Hasher(digest::Context);

impl Hasher {
    pub fn new(hash: gix_hash::Kind) -> Self {
        Self(digest::Context::new(match hash {
            gix_hash::Kind::Sha256 => &digest::SHA256,
            _ => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        }))
    }

    pub fn of_object(hash: gix_hash::Kind, kind: Kind, size: u64) -> Self {
        let mut hasher = Self::new(hash);
        hasher.update(&gix_object::encode::loose_header(kind, size));
        hasher
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn id(self) -> ObjectId {
        ObjectId::from_bytes_or_panic(self.0.finish().as_ref())
    }
}

/// A commit or a tag. Like Git, and unlike gitoxide, this insists only on the links: old
/// histories hold commits whose other headers are malformed.
pub struct Text<'a> {
    pub headers: &'a [u8],
    pub message: &'a [u8],
}

impl<'a> Text<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        let (headers, message) = data.split_once_str("\n\n").unwrap_or((data, b""));
        Self { headers, message }
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.headers.split_str("\n")
    }

    pub fn header(&self, name: &str) -> Option<&'a [u8]> {
        self.lines().find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b" "))
    }

    /// The first paragraph, on one line.
    pub fn subject(&self) -> String {
        let lines = self.message.lines().map(<[u8]>::trim_ascii_end);
        let lines = lines.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty());
        short(&lines.take(SHORT_BYTES).collect::<Vec<_>>().join(&b' '))
    }

    /// A commit's tree and parents.
    pub fn links(&self, hash: gix_hash::Kind) -> Option<(ObjectId, Vec<ObjectId>)> {
        let link = |hex| id(hex).filter(|id| id.kind() == hash);
        let mut lines = self.lines();
        let tree = link(lines.next()?.strip_prefix(b"tree ")?)?;
        let mut parents = Vec::new();
        // Another header must follow: Git overlooks a parent on an unfinished last line.
        while let Some(parent) = lines.next()?.strip_prefix(b"parent ") {
            parents.push(link(parent)?);
        }
        Some((tree, parents))
    }

    /// What a tag is of.
    pub fn target(&self, hash: gix_hash::Kind) -> Option<ObjectId> {
        id(self.lines().next()?.strip_prefix(b"object ")?).filter(|id| id.kind() == hash)
    }
}

/// The name with its address, and the time.
pub fn person(line: &[u8]) -> (&[u8], Option<gix_date::Time>) {
    let (name, time) = line.split_at(line.rfind_byte(b'>').map_or(line.len(), |at| at + 1));
    (name, time.to_str().ok().and_then(gix_date::parse_header))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Folder = 0o040_000,
    File = 0o100_644,
    Program = 0o100_755,
    Link = 0o120_000,
    Submodule = 0o160_000,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub mode: Mode,
    pub id: ObjectId,
}

/// A tree's entries. `None` stands for the rest of a malformed one.
pub fn entries(tree: &[u8], hash: gix_hash::Kind) -> impl Iterator<Item = Option<(&[u8], Node)>> {
    TreeRefIter::from_bytes(tree, hash).map(|entry| {
        let entry = entry.ok()?;
        let bits = entry.mode.value();
        let mode = match bits & 0o170_000 {
            0o040_000 => Mode::Folder,
            0o100_000 if bits & 0o100 == 0 => Mode::File,
            0o100_000 => Mode::Program,
            0o120_000 => Mode::Link,
            0o160_000 => Mode::Submodule,
            _ => return None,
        };
        Some((entry.filename.as_bytes(), Node { mode, id: entry.oid.to_owned() }))
    })
}
