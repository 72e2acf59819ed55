//! A request's body: held in memory, sealed on disk, or watched as it streams.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use esclusa_gate::{Carried, FormGuard, Meaning, Objection};
use esclusa_protocol::{Body, Code, Target};
use futures_util::{StreamExt, stream};
use http::HeaderMap;
use http_body_util::{BodyExt, BodyStream, Empty, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;

use parking_lot::Mutex;

use crate::{
    Session,
    budget::Charge,
    journal::{Ending, Tally},
    outbound::Lookout,
    rules::Rules,
    spool::Spool,
};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Stream = UnsyncBoxBody<Bytes, BoxError>;

/// A body up to this size is read before the verdict, so that its record can show it.
pub const SMALL: u64 = 64 << 10;
/// The most that the gate reads whole: twice what model providers take.
pub const LARGEST_HELD: u64 = 64 << 20;
/// The most that one session's bodies may take up in memory together.
pub const MEMORY: u64 = 3 * LARGEST_HELD;
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// The part of a body that its action does not hold.
#[derive(Default)]
pub enum Rest {
    #[default]
    Nothing,
    Unread(Stream),
    /// One side of a conversation, which is never read ahead.
    Talk(Stream),
    Spooled(Arc<Spool>),
}

/// Checks each chunk of a body before it goes anywhere.
pub struct Watch {
    left: u64,
    form: Option<FormGuard>,
    lookout: Lookout,
    /// For a write that is under way: whom to tell, so that its retry is read before it is sent.
    writer: Option<(Arc<Session>, Vec<Target>)>,
    tally: Option<Arc<Mutex<Tally>>>,
}

/// Bytes that count against a budget for as long as anything refers to them.
struct Held(Vec<u8>, Charge);

/// Reads all of a body so that a person can be shown it.
pub struct Gathering {
    watch: Watch,
    spool: Spool,
    hasher: blake3::Hasher,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Watch {
    pub fn new(
        headers: Option<&HeaderMap>,
        meaning: &mut Meaning,
        rules: &Rules,
        session: &Session,
    ) -> Self {
        let left = rules.policy.limits.upload_mib.map_or(u64::MAX, mib);
        let lookout = Lookout::new(headers, meaning, rules, &session.protected);
        let tally =
            rules.keys.as_ref().map(|keys| Arc::new(Mutex::new(Tally::new(keys.scrubber.clone()))));
        Self { left, form: meaning.guard.take(), lookout, writer: None, tally }
    }

    /// For a body that is sent as it arrives. What goes by is recorded with the action's outcome.
    pub fn under_way(
        mut self,
        meaning: &Meaning,
        session: &Arc<Session>,
        ending: &mut Ending,
    ) -> Self {
        ending.streamed = self.tally.clone();
        // A conversation cannot be read ahead, and its card has said that it goes unseen.
        self.writer = (!meaning.class.is_read() && meaning.ssh.is_none())
            .then(|| (session.clone(), meaning.targets.clone()));
        self
    }

    pub fn check(&mut self, chunk: &Bytes) -> Result<(), Objection> {
        self.left = self.left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        self.lookout.check(chunk)?;
        if let (Some((session, targets)), Some(shape)) = (&self.writer, self.lookout.shapes.first())
        {
            session.read_first(targets);
            let why = format!("the body was cut before text shaped like {shape}");
            return Err(Objection::new(Code::NeedsRetry, why));
        }
        self.form.as_mut().map_or(Ok(()), |form| form.check(chunk))?;
        self.tally.iter().for_each(|tally| tally.lock().add(chunk));
        Ok(())
    }
}

pub fn mib(count: u64) -> u64 {
    count.saturating_mul(1 << 20)
}

pub fn too_large() -> Objection {
    Objection::new(Code::TooLarge, "the body is larger than the limit")
}

pub fn whole(bytes: Bytes) -> Stream {
    if bytes.is_empty() {
        Empty::new().map_err(Into::into).boxed_unsync()
    } else {
        Full::new(bytes).map_err(Into::into).boxed_unsync()
    }
}

pub async fn hold(stream: &mut Stream, limit: u64, charge: Charge) -> Result<Bytes, Objection> {
    let mut held = Held(Vec::new(), charge);
    while let Some(chunk) = next_chunk(stream).await? {
        if (held.0.len() + chunk.len()) as u64 > limit {
            return Err(too_large());
        }
        held.1.add(chunk.len())?;
        held.0.extend_from_slice(&chunk);
    }
    Ok(Bytes::from_owner(held))
}

pub fn charged(bytes: Bytes, mut charge: Charge) -> Result<Bytes, Objection> {
    charge.add(bytes.len())?;
    Ok(Bytes::from_owner(Held(bytes.into(), charge)))
}

impl Gathering {
    pub fn new(watch: Watch, session: &Session) -> Self {
        Self { watch, spool: session.spool(), hasher: blake3::Hasher::new() }
    }

    /// For a body that is read before the gate has said where it goes.
    pub fn strictly(session: &Session) -> Result<Self, Objection> {
        let left = session.broker.rules().policy.limits.upload_mib.map_or(u64::MAX, mib);
        let lookout = Lookout::strictly(session)?;
        Ok(Self::new(Watch { left, form: None, lookout, writer: None, tally: None }, session))
    }

    pub fn add(&mut self, chunk: &Bytes) -> Result<(), Objection> {
        self.watch.check(chunk)?;
        self.hasher.update(chunk);
        self.spool.append(chunk)
    }

    /// Adds what the body seems to hold to `found`.
    pub fn finish(mut self, found: &mut Carried) -> Result<(Body, Rest), Objection> {
        found.shapes.append(&mut self.watch.lookout.shapes);
        let start = self
            .spool
            .piece(0)
            .map_err(|error| Objection::new(Code::TooLarge, error.to_string()))?;
        let (length, digest) = (self.hasher.count(), self.hasher.finalize().into());
        if length == start.len() as u64 {
            return Ok((Body::Held(start), Rest::Nothing));
        }
        Ok((Body::Spooled { start, length, digest }, Rest::Spooled(Arc::new(self.spool))))
    }
}

/// Trailers are dropped, since no card would show them.
pub async fn next_chunk(stream: &mut Stream) -> Result<Option<Bytes>, Objection> {
    let broken =
        |why: &str| Objection::new(Code::BodyUnfinished, format!("the body {why} before its end"));
    loop {
        let frame = tokio::time::timeout(LONGEST_PAUSE, stream.frame()).await.map_err(|_| {
            broken("must be read whole before it is sent, and paused for 20 seconds")
        })?;
        match frame.transpose().map_err(|_| broken("broke off"))?.map(Frame::into_data) {
            Some(Err(_trailers)) => {}
            chunk => return Ok(chunk.and_then(Result::ok)),
        }
    }
}

impl Rest {
    /// The body as it is sent.
    pub fn into_stream(self, body: &Body, watch: impl FnOnce() -> Watch) -> Stream {
        let (Self::Unread(unread) | Self::Talk(unread)) = self else { return self.gathered(body) };
        let mut watch = watch();
        let checked = BodyStream::new(unread).map(move |frame| {
            let frame = frame?;
            frame.data_ref().map_or(Ok(()), |chunk| watch.check(chunk))?;
            Ok(frame)
        });
        StreamBody::new(checked).boxed_unsync()
    }

    /// What of the body has been read and checked.
    pub fn gathered(self, body: &Body) -> Stream {
        let Self::Spooled(spool) = self else { return whole(body.start_shared()) };
        let pieces = (0..)
            .map(move |index| spool.piece(index))
            .take_while(|piece| !piece.as_ref().is_ok_and(Bytes::is_empty));
        StreamBody::new(stream::iter(pieces.map(|piece| Ok(Frame::data(piece?))))).boxed_unsync()
    }
}
