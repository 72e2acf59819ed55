//! One segment file, read from front to back.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use zeroize::Zeroizing;

use super::tail::Tail;
use super::trust;
use crate::format::Rejection;
use crate::format::chain::Position;
use crate::format::frame::{self, Frame};
use crate::format::key::PublicKey;
use crate::format::segment::{HEADER_LEN, Header, Leftover};
use crate::{Error, Paths};

/// Why no frame could be read at a position.
pub type Flaw = &'static str;

/// One signature is checked for about this many bytes of frames.
const RUN: usize = 1 << 20;

pub struct Segment {
    pub header: Header,
    /// The end of what has been verified.
    pub position: Position,
    /// The file's length when it was opened.
    pub length: u64,
    key: PublicKey,
    path: PathBuf,
    file: File,
    /// Frames are decrypted in place.
    pub buffer: Zeroizing<Vec<u8>>,
    verified: VecDeque<Frame>,
}

impl Segment {
    pub fn open(paths: &Paths, number: u64, key: PublicKey) -> Result<Self, Error> {
        let tampered = |why| Error::Tampered(format!("segment {number} {why}"));
        let path = paths.segment(number);
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => match trust::pruning(paths, &key)?
            {
                Some(pruning) if number <= pruning.end.segment => {
                    Err(Error::Pruned(pruning.end.records))
                }
                _ => Err(tampered("is missing")),
            },
            result => result.map_err(Error::io("open", &path)),
        }?;
        let length = file.metadata().map_err(Error::io("read", &path))?.len();
        let mut buffer = Vec::new();
        let header = (&file).take(HEADER_LEN as u64).read_to_end(&mut buffer);
        header.map_err(Error::io("read", &path))?;
        let (header, position) = match Header::decode(&buffer, &key) {
            Ok(decoded) => decoded,
            Err(Rejection::Invalid(why)) => return Err(tampered(why)),
            Err(Rejection::Newer) => return Err(Error::Newer(path)),
        };
        if position.segment != number {
            return Err(tampered("was written under another number"));
        }
        let (buffer, verified) = Default::default();
        Ok(Self { header, position, length, key, path, file, buffer, verified })
    }

    /// The frame's text stays in the buffer until the next call.
    pub fn next_frame(&mut self) -> Result<Result<Frame, Flaw>, Error> {
        let flaw = if self.verified.is_empty() { self.verify_run()? } else { "" };
        Ok(self.verified.pop_front().inspect(|frame| self.position = frame.end).ok_or(flaw))
    }

    /// Says what stopped the run.
    fn verify_run(&mut self) -> Result<Flaw, Error> {
        const CHANGED: Flaw = "was changed, or does not belong in this place";
        let left = self.length.saturating_sub(self.position.offset).min(RUN as u64);
        let mut filled = self.fill((left as usize).max(frame::HEADER_LEN))?;
        let first = frame::Header::parse(&self.buffer[..filled]);
        if let Some(header) = first.filter(|header| header.frame_len() > filled) {
            filled = self.fill(header.frame_len())?;
        }
        let (bytes, mut start, mut at) = (&self.buffer[..filled], 0, self.position);
        let flaw = loop {
            let header = match frame::Header::parse(&bytes[start..]) {
                None if filled - start < frame::HEADER_LEN => break "is missing or cut short",
                None => break "has no valid header",
                Some(header) if filled - start < header.frame_len() => break "is cut short",
                Some(header) => header,
            };
            let Some(frame) = header.frame(bytes, start, &at) else { break CHANGED };
            (start, at) = (start + header.frame_len(), frame.end);
            self.verified.push_back(frame);
        };
        let is_signed = |frame: &Frame| frame.link.is_signed(&self.key);
        if self.verified.back().is_none_or(is_signed) {
            return Ok(flaw);
        }
        let good = self.verified.iter().take_while(|frame| is_signed(frame)).count();
        self.verified.truncate(good);
        Ok(CHANGED)
    }

    pub fn seek(&mut self, position: Position) {
        self.position = position;
        self.verified.clear();
    }

    pub fn tail(&mut self) -> Result<Tail, Error> {
        let (mut file, offset) = (BufReader::new(&self.file), self.position.offset);
        let tail = file.seek(SeekFrom::Start(offset)).and_then(|_| Tail::read(&mut file, offset));
        tail.map_err(Error::io("read", &self.path))
    }

    /// Whether all that follows the verified frames is exactly `leftover`.
    pub fn ends_with(&mut self, leftover: &Leftover) -> Result<bool, Error> {
        let filled = self.fill(leftover.length.min(frame::LONGEST as u64) as usize + 1)?;
        Ok(Leftover::of(&self.buffer[..filled]) == *leftover)
    }

    /// Reads up to `wanted` bytes from the position, and says how many there were.
    fn fill(&mut self, wanted: usize) -> Result<usize, Error> {
        if self.buffer.len() < wanted {
            self.buffer = Zeroizing::new(vec![0; wanted]);
        }
        let mut filled = 0;
        while filled < wanted {
            let offset = self.position.offset + filled as u64;
            match self.file.read_at(&mut self.buffer[filled..wanted], offset) {
                Ok(0) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => filled += read.map_err(Error::io("read", &self.path))?,
            }
        }
        Ok(filled)
    }
}
