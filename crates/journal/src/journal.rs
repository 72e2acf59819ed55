use std::{io, thread, time::Duration};

use esclusa_audit::{Paths, Progress};
use zeroize::Zeroizing;

use crate::source::{Reader, Source};

const GLANCE: Duration = Duration::from_millis(100);

/// Each query reads afresh, so one value serves any number.
#[derive(Clone)]
pub struct Journal(Source);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Log(#[from] esclusa_audit::Error),
    #[error("record {0} is from a newer esclusa; upgrade to read it")]
    Newer(u64),
    #[error("the search is too long; give a few words")]
    LongSearch,
    #[error("the log has no action or card {0:?}; `esclusa audit activity` lists them")]
    NoSuchAction(String),
    #[error("{0} is a session; `esclusa audit activity --session {0}` lists its actions")]
    IsSession(String),
    #[error(
        "the cursor is at record {0} of another log, or this one was cut; run `esclusa audit \
         verify`, then remove the cursor's file to export this log from its start"
    )]
    OtherLog(u64),
    /// From a [`Sink`].
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Takes the rows of a query. An error ends the query.
pub trait Sink<Row> {
    fn row(&mut self, row: Row) -> io::Result<()>;

    fn progress(&mut self, _: Progress) {}

    /// Whether to wait for more at the log's end. A row is then given again when it has changed.
    fn follows(&self) -> bool {
        false
    }

    /// All that the log holds has been given. While following, this comes ten times a second.
    fn caught_up(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<Row> Sink<Row> for Vec<Row> {
    fn row(&mut self, row: Row) -> io::Result<()> {
        self.push(row);
        Ok(())
    }
}

/// Makes rows of the records that were selected for it.
pub(crate) trait Fold<Item> {
    type Row;

    fn take(
        &mut self,
        number: u64,
        item: Item,
        sink: &mut dyn Sink<Self::Row>,
    ) -> Result<(), Error>;

    /// At the log's end: gives what is unfinished, or with `all` unset only what has lasted.
    fn rest(&mut self, _all: bool, _: &mut dyn Sink<Self::Row>) -> Result<(), Error> {
        Ok(())
    }
}

impl Journal {
    pub fn new(paths: Paths, reading_key: &[u8; 32]) -> Self {
        Self(Source::Log(paths, Zeroizing::new(*reading_key)))
    }

    /// Over copies of some records, the oldest first.
    pub fn of(records: Vec<String>) -> Self {
        Self(Source::Copies(records.into()))
    }

    pub(crate) fn reader(&self, after: Option<u64>) -> Result<Reader, Error> {
        Ok(self.0.open(after)?)
    }

    /// What precedes a fault in the log is given before the fault is.
    pub(crate) fn run<Item: Send, F: Fold<Item>>(
        &self,
        after: Option<u64>,
        select: impl Fn(u64, &[u8]) -> Result<Option<Item>, Error> + Sync,
        fold: &mut F,
        sink: &mut dyn Sink<F::Row>,
    ) -> Result<(), Error> {
        let (mut reader, mut is_first) = (self.reader(after)?, true);
        loop {
            let shared = std::cell::RefCell::new(&mut *sink);
            let read = reader.read(
                |number, json| select(number, json).map_err(Box::new).transpose(),
                |number, item| fold.take(number, item.map_err(|it| *it)?, *shared.borrow_mut()),
                |progress| shared.borrow_mut().progress(progress),
            );
            if let Err(Error::Output(_)) = read {
                return read;
            }
            fold.rest(std::mem::take(&mut is_first) || read.is_err(), sink)?;
            sink.caught_up()?;
            if read.is_err() || !sink.follows() {
                return read;
            }
            thread::sleep(GLANCE);
        }
    }
}
