//! Copies of a user's records, kept in the store so that any replica can show that user's journal
//! and none needs the key that reads a log.

use esclusa_protocol::control::Reply;
use esclusa_store::Expected;
use serde::Deserialize;

use super::{Member, unavailable};
use crate::{
    Broker, invalid,
    journal::{after, now},
    random_text,
};

const RECORDS: &str = "records";
/// A journal shows about this much of the newest.
const MOST_BYTES: usize = 16 << 20;
const ROWS_AT_ONCE: u32 = 256;

#[derive(Deserialize)]
struct Stamp {
    time: u64,
}

impl Member {
    pub(crate) fn store_records(&self) -> Reply<()> {
        let _in_order = self.copies.storing.lock();
        let lines = self.copies.waiting.lock().clone();
        if !lines.is_empty() {
            let name = format!("{:015}{}", now(), random_text(4).map_err(invalid)?);
            let expires = after(self.common()?.whole_policy.serve.journal_life);
            self.shelf()?
                .put((RECORDS, &name), &lines, expires, Expected::Anything)
                .map_err(unavailable)?;
            let mut waiting = self.copies.waiting.lock();
            *waiting = waiting.split_off(lines.len());
        }
        Ok(())
    }
}

impl Broker {
    /// The oldest first.
    pub fn records(&self) -> Reply<Vec<String>> {
        self.member()?.store_records()?;
        let (shelf, mut batches, mut bytes, mut before) =
            (self.shelf()?, Vec::new(), 0, "9".to_owned());
        while bytes < MOST_BYTES {
            let rows =
                shelf.before::<String>(RECORDS, &before, ROWS_AT_ONCE).map_err(unavailable)?;
            let Some(last) = rows.last() else { break };
            before.clone_from(&last.name);
            bytes += rows.iter().map(|row| row.value.len()).sum::<usize>();
            batches.extend(rows.into_iter().map(|row| row.value));
        }
        let mut records =
            Vec::from_iter(batches.iter().rev().flat_map(|it| it.lines()).map(str::to_owned));
        records.sort_by_cached_key(|record| {
            serde_json::from_str(record).ok().map(|Stamp { time }| time)
        });
        Ok(records)
    }
}
