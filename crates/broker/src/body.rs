//! A request's body: held in memory, sealed on disk, or watched as it streams.

use std::{collections::BTreeSet, path::Path, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use esclusa_gate::{FormGuard, Meaning, Objection};
use esclusa_protocol::{Body, Code, HttpRequest, Target};
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, Empty, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;

use parking_lot::Mutex;

use crate::{
    Session,
    budget::Charge,
    journal::{Ending, Tally},
    outbound::Lookout,
    rules::Rules,
    spool::{PIECE, Spool},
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

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Watch {
    pub fn new(
        request: &HttpRequest,
        meaning: &mut Meaning,
        rules: &Rules,
        session: &Session,
    ) -> Self {
        let left = rules.policy.limits.upload_mib.map_or(u64::MAX, mib);
        let lookout = Lookout::new(request, meaning, rules, &session.protected);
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
        self.writer =
            (!meaning.class.is_read()).then(|| (session.clone(), meaning.targets.clone()));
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

/// Reads all of a body so that a person can be shown it. Adds what it seems to hold to `shapes`.
pub async fn spool(
    stream: &mut Stream,
    mut watch: Watch,
    folder: &Path,
    mut charge: Charge,
    shapes: &mut BTreeSet<&'static str>,
) -> Result<(Body, Rest), Objection> {
    let unwritable =
        |error| Objection::new(Code::TooLarge, format!("the body cannot wait on disk: {error}"));
    let (mut buffer, mut hasher, mut spooled) = (BytesMut::new(), blake3::Hasher::new(), None);
    while let Some(chunk) = next_chunk(stream).await? {
        watch.check(&chunk)?;
        charge.add(chunk.len())?;
        hasher.update(&chunk);
        buffer.extend_from_slice(&chunk);
        while buffer.len() > PIECE {
            let piece = buffer.split_to(PIECE).freeze();
            let (spool, _) = match &mut spooled {
                Some(spooled) => spooled,
                None => spooled.insert((Spool::create(folder).map_err(unwritable)?, piece.clone())),
            };
            spool.append(&piece).map_err(unwritable)?;
        }
    }
    shapes.append(&mut watch.lookout.shapes);
    let Some((mut spool, start)) = spooled else {
        return Ok((Body::Held(buffer.freeze()), Rest::Nothing));
    };
    spool.append(&buffer).map_err(unwritable)?;
    spool.charge = Some(charge);
    Ok((
        Body::Spooled { start, length: hasher.count(), digest: hasher.finalize().into() },
        Rest::Spooled(Arc::new(spool)),
    ))
}

/// Trailers are dropped, since no card would show them.
async fn next_chunk(stream: &mut Stream) -> Result<Option<Bytes>, Objection> {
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
        match (self, body) {
            (Self::Nothing, Body::Held(bytes)) => whole(bytes.clone()),
            (Self::Nothing, _) => whole(Bytes::new()),
            (Self::Spooled(spool), _) => {
                let pieces = (0..)
                    .map(move |index| spool.piece(index))
                    .take_while(|piece| !piece.as_ref().is_ok_and(Bytes::is_empty));
                StreamBody::new(stream::iter(pieces.map(|piece| Ok(Frame::data(piece?)))))
                    .boxed_unsync()
            }
            (Self::Unread(unread), _) => {
                let mut watch = watch();
                let checked = BodyStream::new(unread).map(move |frame| {
                    let frame = frame?;
                    frame.data_ref().map_or(Ok(()), |chunk| watch.check(chunk))?;
                    Ok(frame)
                });
                StreamBody::new(checked).boxed_unsync()
            }
        }
    }
}
