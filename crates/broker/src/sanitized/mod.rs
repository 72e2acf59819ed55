//! Sanitises a model's reply on its way to an application that will render it.

mod texts;

use std::sync::Arc;

use bytes::Bytes;
use esclusa_content::sanitize::Sanitizer;
use esclusa_gate::Objection;
use esclusa_protocol::{Code, HttpRequest, record::Event};
use futures_util::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::Value;
use sse_stream::Sse;
use texts::Texts;

use crate::{
    BoxError, Session, Stream,
    body::{LARGEST_HELD, MEMORY, hold, whole},
    events::{events, has_events},
};

const MOST_RECORDED: usize = 20;

/// Records what was removed when the reply ends, however it ends.
struct Sanitizing {
    texts: Texts,
    session: Arc<Session>,
    id: String,
}

/// The text of such a reply is JSON for a program to read, and escapes would break it.
pub fn asks_for_data(request: &HttpRequest) -> bool {
    let body: Value = serde_json::from_slice(request.body.start()).unwrap_or_default();
    let places = [
        "/response_format/type",
        "/text/format/type",
        "/output_config/format/type",
        "/output_format/type",
        "/generationConfig/responseMimeType",
        "/request/generationConfig/responseMimeType",
    ];
    places.iter().filter_map(|at| body.pointer(at)?.as_str()).any(|form| form.contains("json"))
}

pub async fn pass(
    reply: Response<Stream>,
    sanitizer: Sanitizer,
    session: &Arc<Session>,
    id: &str,
) -> Result<Response<Stream>, Objection> {
    let (mut head, mut body) = reply.into_parts();
    if !head.status.is_success() {
        return Ok(Response::from_parts(head, body));
    }
    head.headers.remove(header::CONTENT_LENGTH);
    let mut work =
        Sanitizing { texts: Texts::new(sanitizer), session: session.clone(), id: id.into() };
    let body = if has_events(&head.headers) {
        let events = events(body).map(Some).chain(stream::iter([None]));
        let frames = events.map(move |event| work.event(event.transpose()?).map(Frame::data));
        StreamBody::new(frames).boxed_unsync()
    } else {
        whole(work.json(hold(&mut body, LARGEST_HELD, session.memory.open(MEMORY)).await?)?)
    };
    Ok(Response::from_parts(head, body))
}

impl Sanitizing {
    fn json(&mut self, bytes: Bytes) -> Result<Bytes, Objection> {
        let given: Value = serde_json::from_slice(&bytes).map_err(unreadable)?;
        let mut reply = given.clone();
        match &mut reply {
            // Gemini's stream, unless it is asked for events.
            Value::Array(list) => {
                for mut event in std::mem::take(list) {
                    list.extend(self.texts.event(&mut event).map_err(unreadable)?);
                    list.push(event);
                }
                list.extend(self.texts.flush(""));
            }
            reply => self.texts.whole(reply),
        }
        Ok(if reply == given { bytes } else { reply.to_string().into() })
    }

    /// `None` is the end of the stream.
    fn event(&mut self, mut event: Option<Sse>) -> Result<Bytes, BoxError> {
        let before = match event.as_mut().map(|event| &mut event.data) {
            Some(None) => Vec::new(),
            Some(Some(data)) if data.trim() != "[DONE]" => {
                let mut value = serde_json::from_str(data).map_err(unreadable)?;
                let before = self.texts.event(&mut value).map_err(unreadable)?;
                *data = value.to_string();
                before
            }
            _ => self.texts.flush(""),
        };
        let made = |value: Value| Sse {
            event: value["type"].as_str().map(str::to_owned),
            data: Some(value.to_string()),
            ..Sse::default()
        };
        Ok(before.into_iter().map(made).chain(event).flat_map(Bytes::from).collect())
    }
}

impl Drop for Sanitizing {
    fn drop(&mut self) {
        let mut removed = Vec::new();
        for what in self.texts.removed().into_iter().map(|it| it.what) {
            if removed.len() < MOST_RECORDED && !removed.contains(&what) {
                removed.push(what);
            }
        }
        if !removed.is_empty() {
            let removed = removed.into_iter().map(|what| self.session.redact(what)).collect();
            self.session.journal.note(Event::Sanitized { id: self.id.clone(), removed });
        }
    }
}

fn unreadable(why: impl std::fmt::Display) -> Objection {
    Objection::new(Code::UnreadableReply, format!("the model's reply cannot be sanitised: {why}"))
}
