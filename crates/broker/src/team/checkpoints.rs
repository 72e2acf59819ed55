//! Each replica's signed checkpoints, which the store holds as a witness would.

use esclusa_protocol::control::Reply;
use esclusa_store::{Expected, NEVER, Place, Store};

use super::{Team, unavailable};

const CHECKPOINT: &str = "checkpoint";

impl Team {
    /// One row for each start, so that a replaced log cannot write over what the old one left.
    pub(super) fn store_checkpoint(&self, stored: &mut Option<u64>) -> Reply<()> {
        let checkpoint = self.operator.journal()?.log().checkpoint();
        if *stored != Some(checkpoint.records) {
            let place = Place {
                owner: "",
                kind: CHECKPOINT,
                name: &format!("{} {}", self.replica, self.run),
            };
            self.store
                .put(place, checkpoint.note.to_string(), NEVER, Expected::Anything)
                .map_err(unavailable)?;
            *stored = Some(checkpoint.records);
        }
        Ok(())
    }
}

/// Each after its replica's name. It needs no key.
pub fn checkpoints(store: &Store) -> Reply<Vec<(String, String)>> {
    let rows = store.list(Some(""), CHECKPOINT).map_err(unavailable)?.into_iter();
    Ok(rows.filter_map(|row| Some((row.name.split_once(' ')?.0.to_owned(), row.value))).collect())
}
