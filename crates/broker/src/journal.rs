//! Writes the broker's records to the log.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use esclusa_audit::{Commit, Log, Receipt};
use esclusa_gate::{Meaning, Traffic};
use esclusa_protocol::{
    Action, Body, Digest, Target,
    control::{Failure, Reply},
    record::{self, BodyView, Event, Outcome, Record, Recording},
};

use parking_lot::Mutex;

use crate::{
    reading::Reader,
    rules::Rules,
    scrub::{Scrubber, Sought},
};

const BODY_VIEW: usize = 2048;
/// Past this, while the store is down, only the log gets a record.
const MOST_WAITING: usize = 8 << 20;
const LONGEST_URL: usize = 16 << 10;

#[derive(Clone)]
pub struct Journal {
    log: Log,
    copies: Option<Arc<Copies>>,
}

/// One user's records on their way to the store, where that user can read them.
#[derive(Default)]
pub struct Copies {
    /// A line for each.
    pub waiting: Mutex<String>,
    pub storing: Mutex<()>,
    /// Actions that were permitted and have not ended.
    pub under_way: AtomicUsize,
}

/// Records how an action ended, even if its task is dropped midway.
pub struct Ending {
    journal: Journal,
    pub id: String,
    pub status: Option<u16>,
    outcome: Option<Outcome>,
    pub streamed: Option<Arc<Mutex<Tally>>>,
    pub recording: Option<Box<Recording>>,
    pub reader: Option<Box<Reader>>,
}

/// What the log keeps of a body that streams by.
pub struct Tally {
    scrubber: Arc<Scrubber>,
    hasher: blake3::Hasher,
    start: Vec<u8>,
}

impl Tally {
    pub fn new(scrubber: Arc<Scrubber>) -> Self {
        Self { scrubber, hasher: blake3::Hasher::new(), start: Vec::new() }
    }

    pub fn add(&mut self, chunk: &[u8]) {
        self.hasher.update(chunk);
        // One byte more than is shown, so that the scrubber knows of the cut.
        self.start.extend(chunk.iter().take(BODY_VIEW + 1 - self.start.len()));
    }

    fn view(&self) -> BodyView {
        view(&self.scrubber, &self.start, (self.hasher.count(), self.hasher.finalize().into()))
    }
}

fn view(scrubber: &Scrubber, start: &[u8], (length, digest): (u64, Digest)) -> BodyView {
    BodyView {
        length,
        digest,
        start: String::from_utf8_lossy(&scrubber.view(start, BODY_VIEW)).into_owned(),
    }
}

/// Milliseconds since 1970. Unlike a monotonic clock, it runs on while the machine sleeps.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

pub fn after(wait: Duration) -> u64 {
    now().saturating_add(u64::try_from(wait.as_millis()).unwrap_or(u64::MAX))
}

impl Journal {
    pub fn new(log: Log) -> Self {
        Self { log, copies: None }
    }

    pub fn copying_to(&self, copies: Option<Arc<Copies>>) -> Self {
        Self { log: self.log.clone(), copies }
    }

    fn stamp<'a>(&self, event: Event<'a>) -> Record<'a> {
        let record = Record { v: record::VERSION, time: now(), event };
        if let Some(mut waiting) = self.copies.as_ref().map(|it| it.waiting.lock())
            && waiting.len() < MOST_WAITING
        {
            waiting.extend(serde_json::to_string(&record).map(|line| line + "\n"));
        }
        record
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn is_writable(&self) -> bool {
        self.log.is_writable()
    }

    pub fn begin_commit(&self, event: Event<'_>) -> Commit {
        self.log.commit(&self.stamp(event))
    }

    /// Blocks until the record is on disk.
    pub fn commit(&self, event: Event<'_>) -> Reply<()> {
        self.receipt(event).map(drop)
    }

    pub fn receipt(&self, event: Event<'_>) -> Reply<Receipt> {
        pollster::block_on(self.begin_commit(event))
            .map_err(|error| Failure::Refused(error.to_string()))
    }

    pub fn note(&self, event: Event<'_>) {
        self.log.note(&self.stamp(event));
    }

    pub fn flush(&self) -> Reply<()> {
        self.commit(Event::LogRead {})
    }

    pub fn close(&self) {
        // A log that has failed has already said so, and its checkpoint shows how far it got.
        let _ = self.log.close();
    }

    pub fn ending(&self, id: String) -> Ending {
        self.copies.iter().for_each(|it| _ = it.under_way.fetch_add(1, Ordering::SeqCst));
        Ending {
            journal: self.clone(),
            id,
            status: None,
            outcome: None,
            streamed: None,
            recording: None,
            reader: None,
        }
    }
}

impl Ending {
    /// Takes the next of what the agent is given.
    pub fn read(&mut self, chunk: &[u8]) {
        self.reader.iter_mut().for_each(|reader| reader.add(chunk));
    }

    fn finish_reading(&mut self) {
        if let Some(flag) = self.reader.take().and_then(|reader| reader.finish()) {
            self.journal.note(Event::Flagged { id: self.id.clone(), flag });
        }
    }

    pub fn done(&mut self) {
        self.finish_reading();
        self.outcome.get_or_insert(Outcome::Done { status: self.status });
    }

    pub fn exited(&mut self, status: u32) {
        self.status = Some(status.try_into().unwrap_or(u16::MAX));
        self.done();
    }

    pub fn failed(&mut self, why: String) {
        self.outcome.get_or_insert(Outcome::Failed { why });
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        self.finish_reading();
        let outcome = self.outcome.take().unwrap_or(Outcome::Abandoned { status: self.status });
        let body = self.streamed.as_ref().map(|tally| tally.lock().view());
        self.journal.note(Event::Outcome {
            id: self.id.as_str().into(),
            outcome,
            body,
            recording: self.recording.take().map(|it| *it),
        });
        self.journal.copies.iter().for_each(|it| _ = it.under_way.fetch_sub(1, Ordering::SeqCst));
    }
}

/// The request as the log keeps it. Headers are left out, since they hold the agent's own logins.
pub fn redacted<'a>(action: &'a Action, meaning: &Meaning, rules: &Rules) -> record::Request<'a> {
    let Some(keys) = &rules.keys else {
        // A locked vault cannot tell what is secret, so only the site is kept.
        let site = action
            .http()
            .map(|request| format!("{}://{}/…", request.scheme.name(), request.site()));
        return record::Request {
            method: action.verb().into(),
            url: site.unwrap_or_else(|| action.url()),
            command: String::new(),
            body: None,
        };
    };
    let withheld = meaning.traffic == Traffic::Login || meaning.carried.forbidden.is_some();
    let body = action.body().filter(|body| !body.is_empty()).and_then(|body| {
        let start = match body {
            _ if withheld => Vec::new().into(),
            Body::Push(push) => push.to_string().into_bytes().into(),
            other => std::borrow::Cow::Borrowed(other.start()),
        };
        Some(view(&keys.scrubber, &start, body.measure()?))
    });
    let [url, command] = [action.url(), action.subject().to_owned()].map(|text| {
        let mut text = rules.redact(text);
        text.truncate(text.floor_char_boundary(LONGEST_URL));
        text
    });
    let verb = action.verb();
    let method = if keys.scrubber.finds(verb.as_bytes(), Sought::All) {
        rules.redact(verb.to_owned()).into()
    } else {
        verb.into()
    };
    record::Request { method, url, command, body }
}

/// The service of an action whose targets do not name it, as those of a named action do not.
pub fn unnamed_service(meaning: &Meaning) -> Option<&str> {
    let ssh = meaning.ssh.as_ref().map(|host| &*host.account.name);
    let name = meaning.service.as_ref().map(|service| &*service.name).or(ssh)?;
    let names_it = |target: &Target| target.as_str().split(':').next() == Some(name);
    Some(name).filter(|_| !meaning.targets.iter().any(names_it))
}
