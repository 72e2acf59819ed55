//! Passes a reply on as it arrives: decoded, scrubbed, and recorded when it ends.

use std::{
    borrow::Cow,
    ops::Range,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use esclusa_gate::{Objection, names_a_credential, policy::Service};
use esclusa_protocol::Code;
use http::{
    HeaderMap, HeaderName, HeaderValue, Response, StatusCode,
    header::{self, Entry},
};
use http_body_util::{BodyExt, Either};
use hyper::body::{Body, Frame, Incoming};

use super::{
    Links, cut_short,
    encoding::{decode, layers_to_decode},
    failure,
    links::{Link, Origin},
    range::Asked,
    strip_hop_headers,
};
use crate::{
    BoxError, Stream,
    body::{mib, too_large},
    journal::Ending,
    scrub::{
        Scrubber, Scrubbing, Sought,
        issued::{self, Issued, Suspicion},
    },
};

/// What decides how one reply is passed on.
pub struct Passing {
    pub scrubber: Arc<Scrubber>,
    pub sought: Sought,
    /// The service, if a credential is bound to it.
    pub managed: Option<Arc<Service>>,
    pub suspicion: Option<Suspicion>,
    /// The request carried a signature, and not the secret.
    pub signed: bool,
    /// The client said that it decodes replies.
    pub takes_encodings: bool,
    /// What the agent asked for, of a range that was widened.
    pub range: Option<Asked>,
    pub download_mib: Option<u64>,
}

struct Reply {
    source: Either<Incoming, Stream>,
    passing: Passing,
    scrubbing: Scrubbing,
    issued: Option<Box<Issued>>,
    left: u64,
    /// The bytes to pass on, counted from the next.
    window: Range<u64>,
    /// Trailers that wait behind held bytes.
    trailers: Option<HeaderMap>,
    finished: bool,
    ending: Ending,
    links: Arc<Links>,
    reusable: Option<(Origin, Link)>,
}

pub fn pass(
    response: Response<Incoming>,
    passing: Passing,
    mut ending: Ending,
    links: Arc<Links>,
    reusable: Option<(Origin, Link)>,
) -> Result<Response<Stream>, (Box<Ending>, Objection)> {
    let (mut head, body) = response.into_parts();
    let left = passing.download_mib.map_or(u64::MAX, mib);
    if body.size_hint().lower() > left {
        return Err((ending.into(), too_large()));
    }
    if let (Some(length @ 1..), Entry::Occupied(mut stated)) =
        (body.size_hint().exact(), head.headers.entry(header::CONTENT_LENGTH))
        && stated.iter().count() > 1
    {
        // HTTP/1 lets a length be stated twice, and HTTP/2 does not.
        stated.insert(length.into());
    }
    let source = match layers_to_decode(&passing, &head, &body) {
        Ok(layers) if layers.is_empty() => Either::Left(body),
        Ok(layers) => {
            head.headers.remove(header::CONTENT_ENCODING);
            head.headers.remove(header::CONTENT_LENGTH);
            Either::Right(decode(body, &layers))
        }
        Err(objection) => return Err((ending.into(), objection)),
    };
    let window = match passing.range.filter(|_| head.status == StatusCode::PARTIAL_CONTENT) {
        Some(asked) => asked.narrow(&mut head),
        None => Some(0..u64::MAX),
    };
    let Some(window) = window else {
        return Err((
            ending.into(),
            Objection::new(Code::UnreadableReply, "the reply does not say which range it holds"),
        ));
    };
    passing.clean(&mut head.headers);
    ending.reader.iter_mut().for_each(|reader| reader.decode_as(&head.headers));
    let scrubbing = Scrubbing::new(passing.scrubber.clone(), passing.sought);
    let suspect = passing.suspicion.zip(passing.managed.as_ref());
    let issued =
        suspect.and_then(|(it, service)| it.for_body(service, &head.headers)).map(Box::new);
    let mut reply = Reply {
        issued,
        source,
        passing,
        scrubbing,
        left,
        window,
        trailers: None,
        finished: false,
        ending,
        links,
        reusable,
    };
    if reply.source.is_end_stream() {
        reply.finish();
    }
    // A fresh head, since the service's own reason phrase could hold a secret.
    let mut response = Response::new(reply.boxed_unsync());
    (*response.status_mut(), *response.headers_mut()) = (head.status, head.headers);
    Ok(response)
}

impl Passing {
    pub fn clean(&self, headers: &mut HeaderMap) {
        strip_hop_headers(headers);
        headers.remove(header::ALT_SVC);
        if let Some(service) = &self.managed {
            // A session cookie would be a credential of the agent's own.
            let is_issued = |name: &&HeaderName| {
                *name == header::SET_COOKIE || names_a_credential(service, name.as_str())
            };
            while let Some(name) = headers.keys().find(is_issued).cloned() {
                headers.remove(name);
            }
            if let (Some(location), Some(_)) = (headers.get_mut(header::LOCATION), self.suspicion) {
                *location = issued::mask_location(location, service)
                    .unwrap_or(HeaderValue::from_static("*"));
            }
        }
        while let Some(name) =
            headers.keys().find(|name| self.scrubber.finds(name.as_ref(), self.sought)).cloned()
        {
            headers.remove(name);
        }
        for value in headers.values_mut() {
            if let Cow::Owned(masked) = self.scrubber.scrub(value.as_bytes(), self.sought) {
                *value = HeaderValue::from_bytes(&masked).unwrap_or(HeaderValue::from_static("*"));
            }
        }
    }
}

impl Reply {
    fn finish(&mut self) -> Bytes {
        let held = self.scrubbing.finish();
        self.finished = true;
        self.ending.read(&held);
        self.ending.done();
        if let Some((origin, link)) = self.reusable.take() {
            self.links.put_idle(origin, link);
        }
        held
    }

    fn crop(&mut self, mut bytes: Bytes) -> Bytes {
        let length = bytes.len() as u64;
        bytes.truncate(self.window.end.min(length) as usize);
        bytes.advance(self.window.start.min(length) as usize);
        self.window =
            self.window.start.saturating_sub(length)..self.window.end.saturating_sub(length);
        if self.window.end == 0 {
            self.ending.done();
        }
        bytes
    }

    /// The next bytes for the agent, which may be none.
    fn take(&mut self, frame: Option<Result<Frame<Bytes>, BoxError>>) -> Result<Bytes, Objection> {
        match frame.transpose().map_err(|error| failure(&*error))?.map(Frame::into_data) {
            Some(Ok(chunk)) => {
                self.left = self.left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
                let chunk = match &mut self.issued {
                    Some(issued) => issued.push(chunk),
                    None => chunk,
                };
                let out = self.scrubbing.push(chunk);
                self.ending.read(&out);
                let held = if self.source.is_end_stream() { self.finish() } else { Bytes::new() };
                Ok(if held.is_empty() { out } else { [out, held].concat().into() })
            }
            Some(Err(frame)) => {
                self.trailers = frame.into_trailers().ok();
                self.trailers.iter_mut().for_each(|trailers| self.passing.clean(trailers));
                Ok(self.finish())
            }
            // A cut connection must not look like the end of the reply.
            None if self.links.is_cut() => Err(cut_short()),
            None => Ok(self.finish()),
        }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        while !self.finished {
            let frame = ready!(Pin::new(&mut self.source).poll_frame(context));
            match self.take(frame) {
                Ok(bytes) => match self.crop(bytes) {
                    bytes if bytes.is_empty() => {}
                    bytes => return Poll::Ready(Some(Ok(Frame::data(bytes)))),
                },
                Err(objection) => {
                    let objection = if self.links.is_cut() { cut_short() } else { objection };
                    self.ending.failed(format!("{}: {}", objection.code, objection.reason));
                    return Poll::Ready(Some(Err(objection.into())));
                }
            }
        }
        Poll::Ready(self.trailers.take().map(|trailers| Ok(Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.finished && self.trailers.is_none()
    }
}
