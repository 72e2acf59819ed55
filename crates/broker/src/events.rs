//! Reads a body as server-sent events.

use futures_util::{StreamExt, stream::BoxStream};
use http::{HeaderMap, header};
use http_body_util::{BodyExt, Limited};
use sse_stream::{Sse, SseStream};

use crate::{Stream, body::LARGEST_HELD};

const EVENTS: &str = "text/event-stream";

pub type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

pub fn has_events(headers: &HeaderMap) -> bool {
    headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|name| name.as_bytes().starts_with(EVENTS.as_bytes()))
}

pub fn events(body: Stream) -> Events {
    let limited = Limited::new(body, LARGEST_HELD as usize).map_err(std::io::Error::other);
    SseStream::new(limited).boxed()
}
