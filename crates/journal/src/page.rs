//! Activity from the newest back, a page at a time. It reads ever longer stretches from the log's
//! end, so a page costs as much as lies between its rows, whatever the size of the log.

use std::{collections::BTreeMap, io};

use esclusa_audit::Progress;
use serde::{Deserialize, Serialize};

use crate::{
    Activity, Error, Filter, Journal, Sink,
    journal::Fold,
    pairing::{Pairing, answer_in},
    sieve::Sieve,
    skim::skim,
};

const FIRST_STRETCH: u64 = 1 << 12;
const LONGEST_STRETCH: u64 = 1 << 19;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    #[serde(default)]
    pub filter: Filter,
    /// From 1 to [`Page::LARGEST`].
    pub limit: usize,
    /// The `next` of the page before.
    pub before: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// The latest verdict first.
    pub rows: Vec<Activity>,
    /// Set unless there is sure to be nothing older.
    pub next: Option<u64>,
}

impl Page {
    pub const LARGEST: usize = 10_000;
}

struct Newest {
    rows: BTreeMap<u64, Activity>,
    limit: usize,
}

/// Why a stretch was not read to the log's end.
enum Stop {
    Enough,
    Failed(Error),
}

impl Journal {
    /// `progress` counts records.
    pub fn page(&self, query: &Query, progress: &mut dyn FnMut(Progress)) -> Result<Page, Error> {
        let sieve = Sieve::new(&query.filter)?;
        let mut newest =
            Newest { rows: BTreeMap::new(), limit: query.limit.clamp(1, Page::LARGEST) };
        let oldest = self.reader(None)?.cursor();
        let top = self.length()?.min(query.before.map_or(u64::MAX, |it| it.saturating_sub(1)));
        let (mut last, mut length) = (top, FIRST_STRETCH);
        while last > oldest && newest.rows.len() < newest.limit {
            let after = last.saturating_sub(length).max(oldest);
            self.read_stretch(after, last, &sieve, &mut newest)?;
            (last, length) = (after, LONGEST_STRETCH.min(length * 4));
            progress(Progress { done: top - last, total: top - oldest });
        }
        let is_full = newest.rows.len() == newest.limit;
        let next = newest.rows.keys().next().copied().filter(|_| is_full);
        let mut rows = Vec::from_iter(newest.rows.into_values().rev());
        self.find_answers(&mut rows)?;
        Ok(Page { rows, next })
    }

    /// The number of the last record.
    fn length(&self) -> Result<u64, Error> {
        let nothing = |_, _: &[u8]| None::<()>;
        match self.reader(Some(u64::MAX))?.read(nothing, |_, ()| Ok(()), |_| {}) {
            Err(esclusa_audit::Error::BeyondEnd { end, .. }) => Ok(end),
            other => Ok(other.map(|()| u64::MAX)?),
        }
    }

    /// Reads on past `last` for as long as an action that began by then has not ended.
    fn read_stretch(
        &self,
        after: u64,
        last: u64,
        sieve: &Sieve<'_>,
        newest: &mut Newest,
    ) -> Result<(), Error> {
        let mut pairing = Pairing::new(sieve);
        pairing.last = last;
        let read = self.reader(Some(after))?.read(
            |number, json| sieve.select(number, json).map_err(Box::new).transpose(),
            |number, item| {
                let taken = item.map_err(|it| *it).and_then(|it| pairing.take(number, it, newest));
                taken.map_err(Stop::Failed)?;
                if number > last && pairing.is_idle() { Err(Stop::Enough) } else { Ok(()) }
            },
            |_| {},
        );
        match read {
            Ok(()) | Err(Stop::Enough) => pairing.rest(true, newest),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    /// For the few rows whose answer lies before the stretch that they were found in.
    fn find_answers(&self, rows: &mut [Activity]) -> Result<(), Error> {
        let lacks = |row: &&mut Activity| row.answered.is_none() && row.intent.card.is_some();
        let mut lacking = Vec::from_iter(rows.iter_mut().filter(lacks));
        if lacking.is_empty() {
            return Ok(());
        }
        self.reader(None)?.read(
            |number, json| {
                skim(number, json).ok().filter(|record| record.kind == b"answered")?;
                answer_in(number, json).ok()?
            },
            |_, (card, answered)| {
                let rows = lacking.iter_mut().filter(|row| row.card() == Some(&card));
                rows.for_each(|row| row.answer(answered.clone()));
                Ok(())
            },
            |_| {},
        )
    }
}

impl Sink<Activity> for Newest {
    fn row(&mut self, row: Activity) -> io::Result<()> {
        self.rows.insert(row.record, row);
        if self.rows.len() > self.limit {
            self.rows.pop_first();
        }
        Ok(())
    }
}

impl From<esclusa_audit::Error> for Stop {
    fn from(error: esclusa_audit::Error) -> Self {
        Self::Failed(error.into())
    }
}
