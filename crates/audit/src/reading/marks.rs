//! The points that the chain must pass through: its checkpoint's, and those that witnesses hold.

use std::sync::Arc;

use crate::Error;
use crate::format::chain::Position;

#[derive(Clone)]
pub struct Marks {
    all: Arc<[Mark]>,
    next: usize,
    /// After a mismatch, the records up to the mark before it. Any later one may be forged.
    pub agreed: Option<u64>,
    pruned: u64,
}

struct Mark {
    at: Position,
    holder: &'static str,
}

impl Marks {
    pub fn new(checkpoint: Option<Position>, witnessed: &[Position], start: &Position) -> Self {
        let own = checkpoint.map(|at| Mark { at, holder: "the checkpoint" });
        let others = witnessed.iter().map(|&at| Mark { at, holder: "a witness" });
        let mut all: Vec<_> =
            own.into_iter().chain(others).filter(|mark| mark.at.has_reached(start)).collect();
        all.sort_by_key(|mark| (mark.at.segment, mark.at.offset));
        Self { all: all.into(), next: 0, agreed: None, pruned: start.records }
    }

    pub fn skip_to(&mut self, position: &Position) {
        self.next = self.all.partition_point(|mark| !mark.at.has_reached(position));
    }

    pub fn compare(&mut self, position: &Position) -> Result<(), Error> {
        while let Some(Mark { at, holder }) =
            self.all.get(self.next).filter(|mark| position.has_reached(&mark.at))
        {
            if at != position {
                // The log's own checkpoint is no evidence against a witness.
                let mut earlier = self.all[..self.next].iter().rev();
                let agreed = earlier.find(|mark| mark.holder == *holder);
                self.agreed = Some(agreed.map_or(self.pruned, |mark| mark.at.records));
                return Err(Error::Tampered(format!(
                    "the log up to record {} is not the one that {holder} describes",
                    at.records
                )));
            }
            self.next += 1;
        }
        Ok(())
    }

    pub fn is_past_all(&self) -> bool {
        self.next == self.all.len()
    }

    /// The furthest claim that the walk has yet to meet.
    pub fn unreached(&self) -> Option<String> {
        let Mark { at, holder } = self.all[self.next..].last()?;
        Some(format!("{holder} covers {} records", at.records))
    }
}
