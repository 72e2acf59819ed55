//! Reads a push into a sealed file, and looks through each of its objects as they arrive.

use std::{cell::RefCell, io, ops::ControlFlow, sync::Arc};

use bytes::{Bytes, BytesMut};
use esclusa_gate::{Carried, Objection};
use esclusa_git::{
    Advertisement, Commands, Look, NoObjects, Pack, PackReader, RemoteObjects, Review, Stored,
    review,
};
use esclusa_protocol::{Body, Code};
use tokio::sync::mpsc;

use super::unreadable;
use crate::{
    Session, Stream,
    body::{MEMORY, Rest, charged, mib, next_chunk, too_large},
    outbound::Lookout,
    spool::{PIECE, Spool},
    submit::Case,
};

const CHUNKS_AHEAD: usize = 16;
/// What a server that was not asked is taken to have: nothing, and no abilities.
const NO_REFS: &[u8] = b"0000";

/// `None` if there is nothing to push. Whatever is wrong with it is the case's objection.
pub async fn push<'a>(
    session: &'a Arc<Session>,
    input: &mut Stream,
    listing: Option<Arc<Advertisement>>,
) -> Option<(Option<Commands>, Case<'a>, Body, Rest)> {
    let (commands, read) = match commands(input).await {
        Ok(None) => return None,
        Ok(Some((commands, start))) => {
            (Some(commands.clone()), pack(session, commands, start, input, listing).await)
        }
        Err(why) => (None, Err(why)),
    };
    let mut case = session.case();
    let (body, rest) = match read {
        Ok((body, spool, found)) => {
            case.found = found;
            (body, Rest::Spooled(Arc::new(spool)))
        }
        Err(why) => {
            // Git hears no answer until it has sent everything.
            let is_sending = commands.as_ref().is_some_and(Commands::expects_pack);
            while is_sending && matches!(next_chunk(input).await, Ok(Some(_))) {}
            case.objection = Some(why);
            (Body::Unread, Rest::Nothing)
        }
    };
    Some((commands, case, body, rest))
}

/// With what has come of the pack.
async fn commands(input: &mut Stream) -> Result<Option<(Commands, Bytes)>, Objection> {
    use http_body_util::BodyExt;
    // Git says nothing while its pre-push hook runs, however long that takes.
    let first = input.frame().await.and_then(|frame| frame.ok()?.into_data().ok());
    let Some(mut start) = first.map(BytesMut::from) else { return Ok(None) };
    loop {
        if let Some((commands, length)) = Commands::parse(&start).map_err(unreadable)? {
            return Ok((!commands.is_empty()).then(|| (commands, start.split_off(length).freeze())));
        }
        start.extend_from_slice(&next_chunk(input).await?.ok_or_else(unfinished)?);
    }
}

async fn pack(
    session: &Arc<Session>,
    commands: Commands,
    start: Bytes,
    input: &mut Stream,
    listing: Option<Arc<Advertisement>>,
) -> Result<(Body, Spool, Carried), Objection> {
    use http_body_util::BodyExt;
    let turn = session.remotes.reading.clone().acquire_owned().await;
    let (sender, mut chunks) = mpsc::channel(CHUNKS_AHEAD);
    let reader = Reader::new(session.clone(), commands, listing)?;
    let mut reading = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        reader.read([start].into_iter().chain(std::iter::from_fn(|| chunks.blocking_recv())))
    });
    // Git may think for minutes before its first object, so no pause is too long here.
    let forwarding = async move {
        while let Some(Ok(frame)) = input.frame().await
            && sender.send(frame.into_data().unwrap_or_default()).await.is_ok()
        {}
    };
    let read = tokio::select! {
        read = &mut reading => read,
        () = forwarding => reading.await,
    };
    read.map_err(|_| unfinished())?
}

struct Reader {
    session: Arc<Session>,
    commands: Commands,
    listing: Arc<Advertisement>,
    spool: Spool,
    largest: u64,
    search: Search,
}

/// Goes on after a finding, so that the review can name its file.
struct Search {
    lookout: Lookout,
    /// With the object's id, once that is known.
    forbidden: Option<(Objection, Option<String>)>,
    shaped_in: Option<String>,
}

impl Reader {
    fn new(
        session: Arc<Session>,
        commands: Commands,
        listing: Option<Arc<Advertisement>>,
    ) -> Result<Self, Objection> {
        let listing = listing
            .map_or_else(|| Advertisement::parse(NO_REFS).map(Arc::new), Ok)
            .map_err(unreadable)?;
        let is_several = commands.len() > 1;
        if is_several && !listing.is_atomic() {
            return Err(Objection::new(
                Code::NotAtomic,
                "this server cannot move several refs all at once",
            ));
        }
        let (lookout, mut spool) = (Lookout::strictly(&session)?, session.spool());
        let largest = session.broker.rules().policy.limits.upload_mib.map_or(u64::MAX, mib);
        let (mut search, head) =
            (Search { lookout, forbidden: None, shaped_in: None }, commands.for_server(is_several));
        search.lookout.check(&head.clone().into())?;
        spool.append(&head)?;
        Ok(Self { session, commands, listing, spool, largest, search })
    }

    fn read(
        mut self,
        mut chunks: impl Iterator<Item = Bytes>,
    ) -> Result<(Body, Spool, Carried), Objection> {
        let start = self.spool.length();
        let mut reader = self.commands.expects_pack().then(|| PackReader::new(&self.commands));
        while let Some(reader) = &mut reader {
            let chunk = chunks.next().ok_or_else(unfinished)?;
            self.spool.append(&chunk)?;
            if self.spool.length() > self.largest {
                return Err(too_large());
            }
            if reader.push(&chunk, &mut self.search).map_err(unreadable)? {
                break;
            }
        }
        let stored = InSpool { spool: &self.spool, start, recent: RefCell::default() };
        let pack = reader.map_or_else(
            || Ok(Pack::empty(&self.commands)),
            |it| it.finish(&stored, &mut self.search),
        );
        let mut review = self.review(&pack.map_err(unreadable)?, &stored);

        let place =
            |id: &str| review.path_of(id).map_or_else(|| format!("the object {id}"), str::to_owned);
        let Search { lookout, forbidden, shaped_in } = self.search;
        let forbidden = forbidden.map(|(why, id)| {
            let reason = format!(
                "{} (in {}); take it out of every commit",
                why.reason,
                place(&id.unwrap_or_default())
            );
            Objection::new(why.code, reason)
        });
        let shaped =
            shaped_in.map(|id| format!("the text shaped like a secret is first in {}", place(&id)));
        review.push.gaps.extend(shaped);
        review.push.diff = charged(review.push.diff, self.session.memory.open(MEMORY))?;
        Ok((
            Body::Push(Arc::new(review.push)),
            self.spool,
            Carried { forbidden, shapes: lookout.shapes },
        ))
    }

    /// What the pack builds on is in the agent's own repository, which another process reads.
    fn review(&self, pack: &Pack, stored: &InSpool<'_>) -> Review {
        let mut child = self.session.ends.serve_objects();
        let pipes = child.as_mut().and_then(|child| child.stdout.take().zip(child.stdin.take()));
        let reviewed = match pipes {
            Some((answers, questions)) => review(
                &self.commands,
                &self.listing,
                pack,
                stored,
                &mut RemoteObjects::new(answers, questions),
            ),
            None => review(&self.commands, &self.listing, pack, stored, &mut NoObjects),
        };
        // An error means that it has ended already.
        let _ = child.map(|mut child| child.kill().and_then(|()| child.wait()));
        reviewed
    }
}

impl Look for Search {
    fn bytes(&mut self, piece: &[u8]) -> ControlFlow<()> {
        if self.forbidden.is_none() {
            self.forbidden = self.lookout.read(piece).err().map(|why| (why, None));
        }
        ControlFlow::Continue(())
    }

    fn end(&mut self, id: &str) {
        self.lookout.begin_anew();
        if let Some((_, place @ None)) = &mut self.forbidden {
            *place = Some(id.to_owned());
        }
        if !self.lookout.shapes.is_empty() {
            self.shaped_in.get_or_insert_with(|| id.to_owned());
        }
    }
}

const KEPT_PIECES: usize = 32;

/// The pack, which follows the commands.
struct InSpool<'a> {
    spool: &'a Spool,
    start: u64,
    /// A delta and its base are read by turns. The newest is last.
    recent: RefCell<Vec<(u64, Bytes)>>,
}

impl Stored for InSpool<'_> {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        let (at, mut recent) = (self.start.saturating_add(offset), self.recent.borrow_mut());
        let index = at / PIECE as u64;
        let piece = match recent.iter().position(|it| it.0 == index) {
            Some(place) => recent.remove(place).1,
            None => self.spool.piece(index)?,
        };
        if recent.len() == KEPT_PIECES {
            recent.remove(0);
        }
        recent.push((index, piece.clone()));
        io::Read::read(&mut piece.get((at % PIECE as u64) as usize..).unwrap_or_default(), into)
    }
}

fn unfinished() -> Objection {
    Objection::new(Code::BodyUnfinished, "the push broke off before its end")
}
