//! Decodes a compressed request as it goes by, only so that it can be looked through.

use bytes::Bytes;
use compression_codecs::{
    BrotliDecoder, DecodeV2, GzipDecoder, ZlibDecoder, ZstdDecoder,
    core::util::{PartialBuffer, WriteBuffer},
};
use esclusa_gate::Objection;
use esclusa_protocol::Code;
use http::{HeaderMap, header};

const PIECE: usize = 64 << 10;
/// What any body may grow to, and then how much for each byte. Text shrinks about tenfold.
const FREE: u64 = 16 << 20;
const GREATEST_RATIO: u64 = 100;

pub struct Inflater {
    decoder: Box<dyn DecodeV2 + Send + Sync>,
    allowance: u64,
}

impl Inflater {
    pub fn for_body(headers: &HeaderMap) -> Option<Self> {
        let name =
            headers.get(header::CONTENT_ENCODING)?.to_str().ok()?.trim().to_ascii_lowercase();
        let decoder: Box<dyn DecodeV2 + Send + Sync> = match &*name {
            "gzip" | "x-gzip" => Box::new(GzipDecoder::new()),
            "deflate" => Box::new(ZlibDecoder::new()),
            "br" => Box::new(BrotliDecoder::new()),
            "zstd" => Box::new(ZstdDecoder::new()),
            _ => return None,
        };
        Some(Self { decoder, allowance: FREE })
    }

    /// False if `chunk` is not in this encoding.
    pub fn feed(
        &mut self,
        chunk: &[u8],
        mut read: impl FnMut(Bytes) -> Result<(), Objection>,
    ) -> Result<bool, Objection> {
        let bomb = || {
            Objection::new(
                Code::TooLarge,
                "the body grows over a hundredfold when decoded; send it plain",
            )
        };
        self.allowance += chunk.len() as u64 * GREATEST_RATIO;
        let (mut input, mut space) = (PartialBuffer::new(chunk), vec![0; PIECE]);
        loop {
            let mut output = WriteBuffer::new_initialized(&mut space);
            let ended = self.decoder.decode(&mut input, &mut output);
            let piece = Bytes::copy_from_slice(output.written());
            let is_full = piece.len() == PIECE;
            self.allowance = self.allowance.checked_sub(piece.len() as u64).ok_or_else(bomb)?;
            read(piece)?;
            // One body may hold several compressed members.
            if ended.and_then(|ended| if ended { self.decoder.reinit() } else { Ok(()) }).is_err() {
                return Ok(false);
            }
            if input.unwritten().is_empty() && !is_full {
                return Ok(true);
            }
        }
    }
}
