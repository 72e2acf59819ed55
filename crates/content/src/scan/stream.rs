//! Reads bytes in blocks of a fixed size, so that how they arrived cannot matter, and reads what
//! base64 or hex holds as a stream of its own.

use super::{
    encoded::{Encoding, PIECE},
    escapes,
    letters::{INVISIBLE, LETTER, SPECIAL},
    model::Model,
    token::{Origin, Sink},
    words::Words,
};

/// No step looks further ahead than this.
const AHEAD: usize = PIECE + 64;
/// The size of a block, and how much of what was read stays in it, for excerpts.
const OUTER: (usize, usize) = (32 << 10, 8 << 10);
const INNER: (usize, usize) = (1 << 10, 0);
const DEEPEST: u8 = 3;

pub struct Stream {
    model: Model,
    block: Vec<u8>,
    /// Where the block starts in the stream.
    base: usize,
    /// How much of the block has been read.
    at: usize,
    depth: u8,
    words: Words,
    encoding: Option<Encoding>,
    inner: Option<Box<Stream>>,
}

/// The concepts of a whole text.
#[cfg(feature = "train")]
pub fn tokens(model: Model, text: &[u8]) -> Vec<super::token::Token> {
    let (mut stream, mut tokens) = (Stream::new(model), Vec::new());
    stream.push(text, &mut tokens);
    stream.finish(&mut tokens);
    tokens
}

impl Stream {
    pub fn new(model: Model) -> Self {
        let (block, words) = (Vec::new(), Words::new(model));
        Self { model, block, base: 0, at: 0, depth: 0, words, encoding: None, inner: None }
    }

    pub fn push(&mut self, mut bytes: &[u8], sink: &mut impl Sink) {
        let (size, kept) = if self.depth == 0 { OUTER } else { INNER };
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(size - self.block.len()));
            self.block.extend_from_slice(now);
            bytes = later;
            if self.block.len() == size {
                self.read(size - AHEAD, sink);
                self.forget(self.at - kept, sink);
            }
        }
    }

    pub fn finish(&mut self, sink: &mut impl Sink) {
        self.read(self.block.len(), sink);
        self.end_encoding(sink);
        self.words.finish(sink);
        self.forget(self.block.len(), sink);
    }

    fn forget(&mut self, len: usize, sink: &mut impl Sink) {
        if self.depth == 0 {
            sink.passing(&self.block, self.base, len);
        }
        self.block.drain(..len);
        self.base += len;
        self.at -= len;
    }

    fn read(&mut self, limit: usize, sink: &mut impl Sink) {
        while self.at < limit {
            match self.encoding {
                Some(encoding) => self.read_encoded(encoding, sink),
                None => self.read_plain(limit, sink),
            }
        }
    }

    /// Stops at `limit`, or where an encoded run starts.
    fn read_plain(&mut self, limit: usize, sink: &mut impl Sink) {
        let (model, block, words) = (self.model, &self.block[..], &mut self.words);
        let mut at = self.at;
        while at < limit {
            let (rest, offset) = (&block[at..], self.base + at);
            let folded = model.fold_ascii(rest[0]);
            at += if folded >= LETTER {
                let starts = words.is_between();
                let len = words.ascii(rest, offset, sink);
                if starts
                    && self.depth < DEEPEST
                    && let Some(encoding) = Encoding::starting(rest, len)
                {
                    words.drop_word(sink);
                    self.encoding = Some(encoding);
                    break;
                }
                len
            } else if folded < INVISIBLE {
                words.gap(folded, sink);
                1
            } else if folded == SPECIAL {
                match rest[0] {
                    b'@' | b'$' => words.sign(rest, offset, sink),
                    _ => {
                        let (letter, len, disguise) = escapes::next(rest);
                        words.any(letter, offset..offset + len, disguise, sink);
                        len
                    }
                }
            } else {
                1
            };
        }
        self.at = at;
    }

    fn read_encoded(&mut self, encoding: Encoding, sink: &mut impl Sink) {
        let mut out = [0; PIECE];
        let piece = encoding.decode(&self.block[self.at..], &mut out);
        let inner = self.inner.get_or_insert_with(|| {
            Box::new(Self { depth: self.depth + 1, ..Self::new(self.model) })
        });
        let outer = self.words.origin;
        if inner.base == 0 && inner.block.is_empty() {
            inner.words.place = self.words.place;
        }
        inner.words.origin = Origin {
            inner: inner.base + inner.block.len(),
            outer: outer.locate(self.base + self.at),
            stretch: outer.stretch * encoding.width() as isize / 3,
            disguise: outer.disguise | encoding.disguise(),
        };
        inner.push(&out[..piece.written], sink);
        self.at += piece.read;
        if !piece.goes_on {
            self.end_encoding(sink);
        }
    }

    fn end_encoding(&mut self, sink: &mut impl Sink) {
        if let (Some(_), Some(inner)) = (self.encoding.take(), &mut self.inner) {
            inner.finish(sink);
            inner.base = 0;
            self.words.place = inner.words.place;
        }
    }
}
