//! The one pass over a pack as it arrives: whole objects are hashed, and deltas are noted.

use gix_hash::ObjectId;
use gix_object::Kind;
use gix_pack::data::entry::Header;
use zlib_rs::{Inflate, InflateFlush, Status};

use super::{Entry, Form, Look, Pack, Stored, delta, resolve::resolve};
use crate::{Commands, Error, limits, object::Hasher};

const PACK_HEADER_BYTES: usize = 12;
/// A size, and a distance or an id.
const ENTRY_HEADER_BYTES: usize = 48;

pub struct PackReader {
    hash: gix_hash::Kind,
    state: State,
    /// The start of a header, a delta or the checksum, which may lie across chunks.
    held: Vec<u8>,
    checksum: Hasher,
    length: u64,
    count: usize,
    entries: Vec<Entry>,
    content_bytes: u64,
    inflate: Inflate,
    buffer: Vec<u8>,
}

enum State {
    PackHeader,
    EntryHeader,
    /// The entry's size is still that of its data. A delta has no hasher.
    Data(Entry, Option<Hasher>),
    Checksum(ObjectId),
    Ended,
    Failed,
}

impl PackReader {
    pub fn new(commands: &Commands) -> Self {
        Self {
            hash: commands.hash(),
            state: State::PackHeader,
            held: Vec::new(),
            checksum: Hasher::new(commands.hash()),
            length: 0,
            count: 0,
            entries: Vec::new(),
            content_bytes: 0,
            inflate: Inflate::new(true, 15),
            buffer: vec![0; 128 << 10],
        }
    }

    /// Whether the pack has now ended, with a checksum that holds.
    pub fn push(&mut self, mut chunk: &[u8], look: &mut dyn Look) -> Result<bool, Error> {
        while !chunk.is_empty() {
            self.state = match std::mem::replace(&mut self.state, State::Failed) {
                State::PackHeader => self.pack_header(&mut chunk)?,
                State::EntryHeader => self.entry_header(&mut chunk)?,
                State::Data(entry, hasher) => self.data(entry, hasher, &mut chunk, look)?,
                State::Checksum(expected) => self.trailer(expected, &mut chunk)?,
                State::Ended => return Err(Error::Damaged("something follows its end")),
                State::Failed => return Err(Error::Stopped),
            };
        }
        Ok(matches!(self.state, State::Ended))
    }

    /// Resolves the deltas, and shows `look` the objects that they make.
    pub fn finish(self, stored: &dyn Stored, look: &mut dyn Look) -> Result<Pack, Error> {
        match self.state {
            State::Ended => resolve(self.hash, self.length, self.entries, stored, look),
            _ => Err(Error::Damaged("it is cut short")),
        }
    }

    fn pack_header(&mut self, chunk: &mut &[u8]) -> Result<State, Error> {
        let taken = self.hold(chunk, PACK_HEADER_BYTES);
        self.consume(chunk, taken);
        match self.held[..] {
            [b'P', b'A', b'C', b'K', 0, 0, 0, 2, a, b, c, d] => {
                self.count = u32::from_be_bytes([a, b, c, d]) as usize;
            }
            _ if self.held.len() < PACK_HEADER_BYTES => return Ok(State::PackHeader),
            _ => return Err(Error::Damaged("it does not start as a pack of version 2")),
        }
        if self.count > limits::OBJECTS {
            return Err(Error::Limit("it has over 2,000,000 objects"));
        }
        Ok(self.next_entry())
    }

    fn entry_header(&mut self, chunk: &mut &[u8]) -> Result<State, Error> {
        let before = self.held.len();
        let offset = self.length - before as u64;
        let taken = self.hold(chunk, ENTRY_HEADER_BYTES);
        let Ok(parsed) = gix_pack::data::Entry::from_bytes(&self.held, offset, self.hash) else {
            if self.held.len() == ENTRY_HEADER_BYTES {
                return Err(Error::Damaged("an object's header is malformed"));
            }
            self.consume(chunk, taken);
            return Ok(State::EntryHeader);
        };
        self.consume(chunk, parsed.header_size() - before);
        self.held.clear();
        self.inflate.reset(true);
        let mut entry = Entry {
            id: self.hash.null(),
            kind: parsed.header.as_kind().unwrap_or(Kind::Blob),
            size: self.admit(parsed.decompressed_size)?,
            offset,
            header_length: parsed.header_size() as u8,
            form: Form::Whole,
        };
        match parsed.header {
            Header::OfsDelta { base_distance } => {
                let base = offset.checked_sub(base_distance).and_then(|offset| {
                    self.entries.binary_search_by_key(&offset, |entry| entry.offset).ok()
                });
                let base = base.ok_or(Error::Damaged("a delta's base is not an object"))?;
                entry.form = Form::DeltaOf(base as u32);
            }
            Header::RefDelta { base_id } => (entry.form, entry.id) = (Form::DeltaOfId, base_id),
            _ => {}
        }
        let hasher = (entry.form == Form::Whole)
            .then(|| Hasher::of_object(self.hash, entry.kind, entry.size.into()));
        Ok(State::Data(entry, hasher))
    }

    fn data(
        &mut self,
        mut entry: Entry,
        mut hasher: Option<Hasher>,
        chunk: &mut &[u8],
        look: &mut dyn Look,
    ) -> Result<State, Error> {
        loop {
            let (read, made, ended) = inflate(&mut self.inflate, chunk, &mut self.buffer)?;
            self.consume(chunk, read);
            let (total, size) = (self.inflate.total_out(), u64::from(entry.size));
            if total > size || (ended && total < size) {
                return Err(Error::Damaged("an object is not of the size that it declares"));
            }
            let piece = &self.buffer[..made];
            if let Some(hasher) = &mut hasher {
                show(piece, hasher, look)?;
            } else {
                self.held.extend(piece.iter().take(delta::SIZES_BYTES - self.held.len()));
            }
            if ended {
                break;
            }
            if chunk.is_empty() && made < self.buffer.len() {
                return Ok(State::Data(entry, hasher));
            }
        }
        if let Some(hasher) = hasher {
            entry.id = hasher.id();
            look.end(&entry.id.to_string());
        } else {
            let (_, size) = delta::sizes(&mut &self.held[..])?;
            entry.size = self.admit(size)?;
        }
        if self.entries.len() == self.entries.capacity() {
            // The count is only a claim, so it bounds the growth but does not set it.
            let done = self.entries.len();
            self.entries.reserve_exact((done * 3).max(1024).min(self.count - done));
        }
        self.entries.push(entry);
        Ok(self.next_entry())
    }

    fn trailer(&mut self, expected: ObjectId, chunk: &mut &[u8]) -> Result<State, Error> {
        let taken = self.hold(chunk, self.hash.len_in_bytes());
        self.consume(chunk, taken);
        if self.held.len() < self.hash.len_in_bytes() {
            Ok(State::Checksum(expected))
        } else if self.held == expected.as_bytes() {
            Ok(State::Ended)
        } else {
            Err(Error::Damaged("its checksum is wrong"))
        }
    }

    fn next_entry(&mut self) -> State {
        self.held.clear();
        if self.entries.len() < self.count {
            return State::EntryHeader;
        }
        State::Checksum(std::mem::replace(&mut self.checksum, Hasher::new(self.hash)).id())
    }

    /// Counts a declared size, so that a bomb is refused before the work is done.
    fn admit(&mut self, size: u64) -> Result<u32, Error> {
        if size > limits::OBJECT_BYTES.into() {
            return Err(Error::Limit("an object is over 2 GiB"));
        }
        self.content_bytes += size;
        if self.content_bytes > limits::content_bytes(self.length) {
            return Err(Error::Limit("it unpacks to over 4 GiB and 256 times its size, or 64 GiB"));
        }
        Ok(size as u32)
    }

    fn hold(&mut self, chunk: &[u8], wanted: usize) -> usize {
        let taken = chunk.len().min(wanted - self.held.len());
        self.held.extend(&chunk[..taken]);
        taken
    }

    fn consume(&mut self, chunk: &mut &[u8], length: usize) {
        let (taken, rest) = chunk.split_at(length);
        self.checksum.update(taken);
        self.length += length as u64;
        *chunk = rest;
    }
}

pub(super) fn show(piece: &[u8], hasher: &mut Hasher, look: &mut dyn Look) -> Result<(), Error> {
    hasher.update(piece);
    if !piece.is_empty() && look.bytes(piece).is_break() { Err(Error::Stopped) } else { Ok(()) }
}

/// How much was read and written, and whether the stream has ended.
pub(super) fn inflate(
    state: &mut Inflate,
    input: &[u8],
    output: &mut [u8],
) -> Result<(usize, usize, bool), Error> {
    let before = (state.total_in(), state.total_out());
    let status = state.decompress(input, output, InflateFlush::NoFlush);
    let read = (state.total_in() - before.0) as usize;
    let made = (state.total_out() - before.1) as usize;
    match status {
        Ok(Status::StreamEnd) => Ok((read, made, true)),
        Ok(_) if read + made > 0 || input.is_empty() => Ok((read, made, false)),
        _ => Err(Error::Damaged("an object's compression is broken")),
    }
}
