//! Compressed replies, which must be decoded before they can be scrubbed.

use std::{io, pin::Pin};

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use esclusa_gate::Objection;
use esclusa_protocol::Code;
use futures_util::TryStreamExt;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use tokio::io::{AsyncRead, BufReader};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{reply::Passing, tokens};
use crate::{BoxError, Stream, scrub::Sought};

const READABLE: [&str; 5] = ["gzip", "x-gzip", "deflate", "br", "zstd"];
const MOST_LAYERS: usize = 3;
const DECODED_CHUNK: usize = 64 << 10;

pub fn offer_only_readable(headers: &mut HeaderMap) {
    let readable = |offer: &&str| {
        let name = offer.split(';').next().unwrap_or_default().trim();
        READABLE.iter().chain(&["identity"]).any(|known| known.eq_ignore_ascii_case(name))
    };
    let offers = || headers.get_all(header::ACCEPT_ENCODING).iter().flat_map(tokens);
    if !offers().all(|offer| readable(&offer)) {
        let kept = HeaderValue::try_from(
            offers().filter(readable).chain(["identity"]).collect::<Vec<_>>().join(", "),
        );
        headers
            .insert(header::ACCEPT_ENCODING, kept.unwrap_or(HeaderValue::from_static("identity")));
    }
}

/// Outermost last. A reply to a request that carried a secret is read or refused; any other is
/// decoded only if the client would have done so, since it may want the file as it is.
pub fn layers_to_decode(
    passing: &Passing,
    head: &http::response::Parts,
    body: &Incoming,
) -> Result<Vec<String>, Objection> {
    let named =
        |name| head.headers.get_all(name).iter().flat_map(tokens).map(str::to_ascii_lowercase);
    let mut layers: Vec<String> =
        named(header::CONTENT_ENCODING).filter(|layer| layer != "identity").collect();
    let content_layers = layers.len();
    layers.extend(named(header::TRANSFER_ENCODING).filter(|layer| layer != "chunked"));
    let must_read = matches!(passing.sought, Sought::UniqueAnd(_)) || layers.len() > content_layers;
    let readable = layers.len() <= MOST_LAYERS
        && layers.iter().all(|layer| READABLE.contains(&layer.as_str()))
        && head.status != StatusCode::PARTIAL_CONTENT;
    // An object in a bucket has a checksum, and cannot echo the request.
    let is_object = passing.signed
        && head.headers.contains_key(header::ACCEPT_RANGES)
        && layers.len() == content_layers;
    if layers.is_empty() || body.is_end_stream() || is_object {
        return Ok(Vec::new());
    }
    if must_read && !readable {
        return Err(Objection::new(
            Code::UnreadableReply,
            "the reply is in an encoding that cannot be checked for secrets",
        ));
    }
    let decodes =
        must_read || (readable && passing.takes_encodings && !passing.scrubber.is_empty());
    Ok(if decodes { layers } else { Vec::new() })
}

pub fn decode(body: Incoming, layers: &[String]) -> Stream {
    let mut reader: Pin<Box<dyn AsyncRead + Send>> =
        Box::pin(StreamReader::new(body.into_data_stream().map_err(io::Error::other)));
    macro_rules! every_member {
        ($decoder:expr) => {{
            let mut decoder = $decoder;
            decoder.multiple_members(true);
            Box::pin(decoder)
        }};
    }
    for layer in layers.iter().rev() {
        let encoded = BufReader::with_capacity(DECODED_CHUNK, reader);
        reader = match layer.as_str() {
            "deflate" => every_member!(ZlibDecoder::new(encoded)),
            "br" => every_member!(BrotliDecoder::new(encoded)),
            "zstd" => every_member!(ZstdDecoder::new(encoded)),
            _ => every_member!(GzipDecoder::new(encoded)),
        };
    }
    StreamBody::new(
        ReaderStream::with_capacity(reader, DECODED_CHUNK)
            .map_ok(Frame::data)
            .map_err(BoxError::from),
    )
    .boxed_unsync()
}
