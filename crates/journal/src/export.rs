//! Every record in order, in a form that other programs can keep.

use esclusa_audit::Error::{BeyondEnd, Pruned};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::{Error, Journal, Sink, Time, journal::Fold, skim::skim};

const VERSION: u8 = 1;

#[derive(Debug, Serialize)]
pub struct Line {
    pub v: u8,
    /// The same in every export. It covers the content, since a new log counts from 1 again.
    pub id: String,
    pub record: u64,
    pub time: Time,
    pub kind: String,
    pub session: Option<String>,
    pub event: Box<RawValue>,
}

/// The last line that was delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub record: u64,
    pub id: String,
}

struct After(Option<Bookmark>);

impl Journal {
    /// Records that were pruned before their turn give one line of kind [`Line::GAP`].
    pub fn export(&self, after: Option<Bookmark>, sink: &mut dyn Sink<Line>) -> Result<(), Error> {
        let select = |number, json: &[u8]| Line::of(number, json).map(Some);
        let mut after = After(after);
        // The marked record is read again, to see that this is the same log.
        let mut cursor = after.0.as_ref().map(|mark| mark.record.saturating_sub(1));
        loop {
            let result = self.run(cursor, select, &mut after, sink);
            let reached = after.0.as_ref().map_or(0, |mark| mark.record);
            match result {
                Err(Error::Log(Pruned(last))) => {
                    if last > reached {
                        let gap = Line::gap(reached + 1, last)?;
                        after.0 = Some(gap.bookmark());
                        sink.row(gap)?;
                    }
                    cursor = Some(last);
                }
                Err(Error::Log(BeyondEnd { .. })) => return Err(Error::OtherLog(reached)),
                result => return result,
            }
        }
    }
}

impl Line {
    pub const GAP: &str = "gap";

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { record: self.record, id: self.id.clone() }
    }

    fn of(number: u64, json: &[u8]) -> Result<Self, Error> {
        let (record, text) = (skim(number, json)?, |it| String::from_utf8_lossy(it).into_owned());
        Ok(Self {
            v: VERSION,
            id: id_of(number, json),
            record: number,
            time: record.time,
            kind: text(record.kind),
            session: Some(record.session()).filter(|it| !it.is_empty()).map(text),
            event: serde_json::from_slice(record.event).map_err(|_| Error::Newer(number))?,
        })
    }

    fn gap(first: u64, last: u64) -> Result<Self, Error> {
        let event = to_raw_value(&serde_json::json!({ "first": first, "last": last }));
        let event = event.map_err(std::io::Error::from)?;
        let (id, kind) = (id_of(last, event.get().as_bytes()), Self::GAP.into());
        Ok(Self { v: VERSION, id, record: last, time: Time::now(), kind, session: None, event })
    }
}

fn id_of(number: u64, json: &[u8]) -> String {
    let digest = blake3::Hasher::new().update(&number.to_le_bytes()).update(json).finalize();
    digest.to_hex()[..32].to_owned()
}

impl Fold<Line> for After {
    type Row = Line;

    fn take(&mut self, number: u64, line: Line, sink: &mut dyn Sink<Line>) -> Result<(), Error> {
        match self.0.as_ref().filter(|mark| mark.record == number) {
            Some(mark) if mark.id == line.id => Ok(()),
            Some(_) => Err(Error::OtherLog(number)),
            None => {
                self.0 = Some(line.bookmark());
                Ok(sink.row(line)?)
            }
        }
    }
}
