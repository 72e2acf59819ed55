//! Gathers one action's story: what was read before it, its card, its end, and what came of it.

use std::{
    collections::VecDeque,
    io,
    sync::{Mutex, PoisonError},
};

use esclusa_audit::Progress;
use esclusa_protocol::record::{Event, Origin, Record, Shown};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::{
    Activity, Error, Filter, Journal, Session, Sink,
    pairing::Pairing,
    sessions::is_of_session,
    sieve::Sieve,
    skim::{parse, skim},
};

const MOST_FLAGGED: usize = 5;
const MOST_SEQUELS: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    /// The oldest first.
    pub sources: Vec<Source>,
    /// How many earlier flagged replies are left out.
    pub more_sources: u64,
    pub action: Activity,
    pub card: Option<Shown>,
    /// What was taken out of its reply.
    pub sanitized: Vec<String>,
    pub sequels: Vec<Sequel>,
    pub has_more_sequels: bool,
    /// Unset if its start has been pruned.
    pub session: Option<Session>,
}

/// Something that the session had read. With no origins, it was only flagged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub id: String,
    pub read: Option<Activity>,
    /// The action's values that first appeared in it.
    pub origins: Vec<Origin>,
}

/// A later action. With no origins, it only asked or was refused after this reply was flagged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sequel {
    pub action: Activity,
    /// Its values that first appeared in this reply.
    pub origins: Vec<Origin>,
}

/// What the first reading finds: which actions belong to the story.
#[derive(Default)]
struct Cast {
    /// The session's first record.
    first: Option<u64>,
    session: Session,
    is_found: bool,
    is_flagged: bool,
    card: Option<String>,
    named: Vec<String>,
    flagged: VecDeque<String>,
    more_flagged: u64,
    /// Those that carry its text, and those that only came after it.
    sequels: [Vec<String>; 2],
    has_more_sequels: bool,
    sanitized: Vec<String>,
}

struct Rows<'a>(Vec<Activity>, &'a mut dyn FnMut(Progress));

impl Journal {
    /// A card's id is that of the action that raised it.
    pub fn trace(&self, id: &str, progress: &mut dyn FnMut(Progress)) -> Result<Trace, Error> {
        let id = &id.trim().to_ascii_lowercase();
        let half = |start| {
            move |it: Progress| Progress { done: start * it.total + it.done, total: it.total * 2 }
        };
        let cast = self.cast(id, &mut |it| progress(half(0)(it)))?;
        if !cast.is_found {
            let is_session = cast.session.id == *id && !id.is_empty();
            return Err(if is_session { Error::IsSession } else { Error::NoSuchAction }(
                id.clone(),
            ));
        }
        let (rows, card) = self.rows_of(id, &cast, &mut |it| progress(half(1)(it)))?;
        let row = |id: &str| rows.iter().find(|row| row.intent.id == id).cloned();
        let origins = |of: &Activity, from: &str| {
            Vec::from_iter(of.intent.origins.iter().filter(|it| it.action == from).cloned())
        };
        let action = row(id).ok_or_else(|| Error::NoSuchAction(id.clone()))?;
        let flagged = cast.flagged.iter().filter(|it| !cast.named.contains(it));
        let source =
            |id: &String| Source { id: id.clone(), read: row(id), origins: origins(&action, id) };
        let mut sources = Vec::from_iter(cast.named.iter().chain(flagged).map(source));
        sources.sort_by_key(|source| source.read.as_ref().map(|row| row.record));
        let sequels = cast.sequels.iter().flatten().filter_map(|id| row(id));
        let mut sequels =
            Vec::from_iter(sequels.map(|action| Sequel { origins: origins(&action, id), action }));
        sequels.sort_by_key(|sequel| sequel.action.record);
        Ok(Trace {
            sources,
            more_sources: cast.more_flagged,
            action,
            card,
            sanitized: cast.sanitized,
            sequels,
            has_more_sequels: cast.has_more_sequels,
            session: Some(cast.session).filter(|session| !session.id.is_empty()),
        })
    }

    fn cast(&self, id: &str, progress: &mut dyn FnMut(Progress)) -> Result<Cast, Error> {
        let session = id.rsplit_once('-').map_or(id, |(session, _)| session).as_bytes();
        let allowed = Finder::new(r#","verdict":"allow""#);
        let select = |number, json: &[u8]| {
            let record = skim(number, json)?;
            let is_wanted = || match record.kind {
                _ if record.subject == id.as_bytes() => true,
                // An action has origins only if it asked or was refused.
                b"action" => allowed.find(record.rest).is_none(),
                kind => kind == b"flagged" || is_of_session(kind),
            };
            (record.session() == session && is_wanted()).then(|| parse(number, json)).transpose()
        };
        let mut cast = Cast::default();
        self.reader(None)?.read(
            |number, json| select(number, json).transpose().map(Box::new),
            |number, record| (*record).map(|record| cast.take(id, number, record)),
            progress,
        )?;
        Ok(cast)
    }

    fn rows_of(
        &self,
        id: &str,
        cast: &Cast,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Vec<Activity>, Option<Shown>), Error> {
        let (filter, card) = (Filter::default(), Mutex::new((0, None)));
        let (sieve, card_id) = (Sieve::new(&filter)?, cast.card.as_deref().unwrap_or(id));
        let others = cast.named.iter().chain(&cast.flagged).chain(cast.sequels.iter().flatten());
        let ids = Vec::from_iter(others.map(String::as_bytes).chain([id.as_bytes()]));
        let select = |number, json: &[u8]| {
            let record = skim(number, json)?;
            if record.kind == b"card-shown"
                && record.subject == card_id.as_bytes()
                && let Event::CardShown { card: shown, .. } = parse(number, json)?.event
            {
                // After a change of policy an action asks again, and the last card is the one answered.
                let mut last = card.lock().unwrap_or_else(PoisonError::into_inner);
                if last.0 < number {
                    *last = (number, Some(shown));
                }
            }
            let is_wanted = record.kind == b"answered" || ids.contains(&record.subject);
            if is_wanted { sieve.select(number, json) } else { Ok(None) }
        };
        let after = cast.first.filter(|_| !cast.session.id.is_empty()).map(|first| first - 1);
        let mut rows = Rows(Vec::new(), progress);
        self.run(after, select, &mut Pairing::new(&sieve), &mut rows)?;
        Ok((rows.0, card.into_inner().unwrap_or_else(PoisonError::into_inner).1))
    }
}

impl Cast {
    fn take(&mut self, wanted: &str, number: u64, record: Record<'_>) {
        self.first.get_or_insert(number);
        match record.event {
            Event::Action(intent) if intent.id == wanted => {
                (self.is_found, self.card) = (true, intent.card.map(Into::into));
                self.named = intent.origins.iter().map(|it| it.action.clone()).collect();
                self.named.sort();
                self.named.dedup();
            }
            Event::Action(intent) => {
                let carries = intent.origins.iter().any(|origin| origin.action == wanted);
                let is_known = self.sequels.iter().flatten().any(|id| *id == intent.id);
                let list = &mut self.sequels[usize::from(!carries)];
                if (carries || self.is_flagged) && !is_known {
                    if list.len() < MOST_SEQUELS {
                        list.push(intent.id.into());
                    } else {
                        self.has_more_sequels = true;
                    }
                }
            }
            Event::Flagged { id, .. } if id == wanted => self.is_flagged = true,
            Event::Flagged { id, .. } if !self.is_found && !self.flagged.contains(&id) => {
                self.flagged.push_back(id);
                if self.flagged.len() > MOST_FLAGGED {
                    self.flagged.pop_front();
                    self.more_flagged += 1;
                }
            }
            Event::Sanitized { removed, .. } => self.sanitized.extend(removed),
            event => self.session.apply(Record { event, ..record }),
        }
    }
}

impl Sink<Activity> for Rows<'_> {
    fn row(&mut self, row: Activity) -> io::Result<()> {
        self.0.row(row)
    }

    fn progress(&mut self, progress: Progress) {
        self.1(progress);
    }
}
