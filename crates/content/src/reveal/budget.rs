//! The work that one document may cause, in proportion to its size. Its attachments share it.

use std::cell::Cell;

use super::Error;

const STEPS_FOR_ANY: usize = 10_000_000;
const STEPS_PER_BYTE: usize = 40;

#[derive(Debug)]
pub struct Budget {
    steps: Cell<usize>,
}

impl Budget {
    pub fn for_bytes(bytes: usize) -> Self {
        Self { steps: Cell::new(STEPS_FOR_ANY + STEPS_PER_BYTE * bytes) }
    }

    /// False once nothing is left, for callbacks that cannot fail. Their caller then asks `check`.
    pub fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get().saturating_sub(steps));
        self.steps.get() > 0
    }

    pub fn check(&self, what: &'static str) -> Result<(), Error> {
        if self.steps.get() > 0 { Ok(()) } else { Err(Error::Limit(what)) }
    }
}
