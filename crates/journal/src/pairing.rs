//! Joins the records of each action. Memory holds only those under way, and a record is parsed
//! only once its row may be wanted.

use std::collections::{HashMap, VecDeque};

use esclusa_protocol::record::{Event, Outcome};

use crate::{
    Activity, Answered, Error, Filter, Journal, Sink, Time,
    journal::Fold,
    sieve::{Item, Raw, Sieve, What},
    skim::{Key, parse},
};

/// How long after its session's end, or a lock, an action's outcome can still come.
const GRACE_MS: u64 = 60_000;
/// While following, an action that lasts this many glances is shown before its end.
const PATIENCE: u8 = 10;
const MOST_ANSWERS: usize = 4096;

pub struct Pairing<'a> {
    sieve: &'a Sieve<'a>,
    open: HashMap<Key, Open>,
    /// The latest answers, since one card can decide several actions.
    answers: VecDeque<(String, Answered)>,
    cuts: VecDeque<(Time, u64, Key)>,
    /// No later action is begun.
    pub last: u64,
}

struct Open {
    number: u64,
    verdict: Raw,
    flags: Vec<Raw>,
    glances: u8,
}

enum End {
    Not,
    Done(Time, u16),
    Other(Raw),
}

impl Journal {
    /// Gives each action as it ends, and then those that have not.
    pub fn activity(&self, filter: &Filter, sink: &mut dyn Sink<Activity>) -> Result<(), Error> {
        let sieve = Sieve::new(filter)?;
        self.run(None, |number, json| sieve.select(number, json), &mut Pairing::new(&sieve), sink)
    }
}

impl<'a> Pairing<'a> {
    pub fn new(sieve: &'a Sieve<'a>) -> Self {
        let (open, answers, cuts) = Default::default();
        Self { sieve, open, answers, cuts, last: u64::MAX }
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    fn remove(&mut self, key: &Key) -> Option<Open> {
        if self.open.is_empty() { None } else { self.open.remove(key) }
    }

    /// Gives up on the actions that a crash, or a caller that left its card, never ended.
    fn expire(&mut self, now: Time, sink: &mut dyn Sink<Activity>) -> Result<(), Error> {
        while let Some((_, number, session)) = self.cuts.pop_front_if(|cut| cut.0 < now) {
            let session = session.split(|byte| *byte == 0).next().unwrap_or_default();
            let is_cut = |key: &Key, it: &mut Open| it.number < number && key.starts_with(session);
            let mut cut = Vec::from_iter(self.open.extract_if(is_cut).map(|(_, open)| open));
            cut.sort_by_key(|open| open.number);
            cut.retain(|open| open.glances < PATIENCE);
            cut.iter().try_for_each(|open| self.give(open, End::Not, sink))?;
        }
        Ok(())
    }

    fn give(&self, open: &Open, end: End, sink: &mut dyn Sink<Activity>) -> Result<(), Error> {
        let has_word = open.verdict.has_word
            || open.flags.iter().any(|flag| flag.has_word)
            || matches!(&end, End::Other(raw) if raw.has_word);
        if !has_word || (self.sieve.filter.flagged && open.flags.is_empty()) {
            return Ok(());
        }
        let record = parse(open.number, &open.verdict.json)?;
        let Event::Action(intent) = record.event else { return Ok(()) };
        let mut row = Activity::new(open.number, Time(record.time), intent);
        let answer = row.card().and_then(|card| self.answers.iter().rfind(|it| it.0 == card));
        answer.into_iter().for_each(|(_, answered)| row.answer(answered.clone()));
        for raw in &open.flags {
            if let Event::Flagged { flag, .. } = parse(open.number, &raw.json)?.event {
                row.flags.push(flag);
            }
        }
        match end {
            End::Not => {}
            End::Done(time, status) => row.end(time, Outcome::Done { status: Some(status) }, None),
            End::Other(raw) => {
                let record = parse(open.number, &raw.json)?;
                if let Event::Outcome { outcome, body, recording, .. } = record.event {
                    row.end(Time(record.time), outcome, body);
                    row.recording = recording;
                }
            }
        }
        if self.sieve.admits(&row) { Ok(sink.row(row)?) } else { Ok(()) }
    }
}

impl Fold<Item> for Pairing<'_> {
    type Row = Activity;

    fn take(
        &mut self,
        number: u64,
        item: Item,
        sink: &mut dyn Sink<Activity>,
    ) -> Result<(), Error> {
        let Item { time, key, what } = item;
        self.expire(time, sink)?;
        let (open, end) = match what {
            What::Tick => return Ok(()),
            What::Verdict { raw, is_last } if number <= self.last => {
                let open = Open { number, verdict: raw, flags: Vec::new(), glances: 0 };
                if !is_last {
                    self.open.insert(key, open);
                    return Ok(());
                }
                self.remove(&key);
                (Some(open), End::Not)
            }
            What::Verdict { .. } | What::Unwanted => {
                self.remove(&key);
                return Ok(());
            }
            What::Answer(raw) => {
                self.answers.extend(answer_in(number, &raw.json)?);
                self.answers.drain(..self.answers.len().saturating_sub(MOST_ANSWERS));
                self.open.entry(key).and_modify(|open| open.glances = 0);
                return Ok(());
            }
            What::Flag(raw) => {
                self.open.entry(key).and_modify(|open| open.flags.push(raw));
                return Ok(());
            }
            What::Cut => {
                self.cuts.push_back((Time(time.0.saturating_add(GRACE_MS)), number, key));
                return Ok(());
            }
            What::Done(status) => (self.remove(&key), End::Done(time, status)),
            What::Outcome(raw) => (self.remove(&key), End::Other(raw)),
        };
        open.map_or(Ok(()), |open| self.give(&open, end, sink))
    }

    fn rest(&mut self, all: bool, sink: &mut dyn Sink<Activity>) -> Result<(), Error> {
        let mut due = Vec::new();
        for (key, open) in self.open.iter_mut().filter(|(_, open)| open.glances < PATIENCE) {
            open.glances = if all { PATIENCE } else { open.glances + 1 };
            due.extend((open.glances == PATIENCE).then_some((open.number, *key)));
        }
        due.sort_unstable();
        due.iter().try_for_each(|(_, key)| self.give(&self.open[key], End::Not, sink))
    }
}

/// With the card's id.
pub fn answer_in(number: u64, json: &[u8]) -> Result<Option<(String, Answered)>, Error> {
    let record = parse(number, json)?;
    let Event::Answered { id, answer, by, .. } = record.event else { return Ok(None) };
    Ok(Some((id, Answered { time: Time(record.time), answer, by })))
}
