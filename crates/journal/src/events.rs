//! What happened to the vault, the policy and the log: all that is about no action or session.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Error, Filter, Journal, Sink, Time, journal::Fold, sessions::is_of_session, sieve::Sieve,
    skim::skim,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Happening {
    pub time: Time,
    pub record: u64,
    pub kind: String,
    pub event: Map<String, Value>,
}

struct Each;

impl Journal {
    pub fn events(&self, filter: &Filter, sink: &mut dyn Sink<Happening>) -> Result<(), Error> {
        let sieve = Sieve::new(filter)?;
        let select = |number, json: &[u8]| {
            let record = skim(number, json)?;
            let is_elsewhere = record.is_about_action || is_of_session(record.kind);
            let is_wanted = filter.spans(record.time) && filter.has_session(record.subject);
            if is_elsewhere || record.kind == b"log-read" || !is_wanted {
                return Ok(None);
            }
            let row = Happening {
                time: record.time,
                record: number,
                kind: String::from_utf8_lossy(record.kind).into(),
                event: serde_json::from_slice(record.event).map_err(|_| Error::Newer(number))?,
            };
            let line = row.to_string();
            Ok(sieve.finds(|| [&*line].into_iter()).then_some(row))
        };
        self.run(None, select, &mut Each, sink)
    }
}

impl Fold<Happening> for Each {
    type Row = Happening;

    fn take(
        &mut self,
        _: u64,
        row: Happening,
        sink: &mut dyn Sink<Happening>,
    ) -> Result<(), Error> {
        Ok(sink.row(row)?)
    }
}

impl fmt::Display for Happening {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.time, self.kind)?;
        self.event.iter().try_for_each(|(name, value)| write!(out, " {name}={value}"))
    }
}
