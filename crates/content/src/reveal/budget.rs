//! The work that one document may cause, in proportion to its size. Its attachments share it.

use std::cell::Cell;

use super::{Error, MOST_BYTES};

const STEPS_FOR_ANY: usize = 10_000_000;
const STEPS_PER_BYTE: usize = 40;
const DEEPEST: usize = 32;

#[derive(Debug)]
pub struct Budget {
    steps: Cell<usize>,
    unpacked: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    pub fn for_bytes(bytes: usize) -> Self {
        let steps = Cell::new(STEPS_FOR_ANY + STEPS_PER_BYTE * bytes);
        Self { steps, unpacked: Cell::new(0), depth: Cell::new(0) }
    }

    /// False once nothing is left, for callbacks that cannot fail. Their caller then asks `check`.
    pub fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get().saturating_sub(steps));
        self.steps.get() > 0
    }

    pub fn check(&self, what: &'static str) -> Result<(), Error> {
        if self.steps.get() > 0 { Ok(()) } else { Err(Error::Limit(what)) }
    }

    /// Counts bytes that come out of an archive or a compressed stream.
    pub fn unpacked(&self, bytes: usize) -> Result<(), Error> {
        self.unpacked.set(self.unpacked.get().saturating_add(bytes));
        if self.unpacked.get() <= MOST_BYTES {
            Ok(())
        } else {
            Err(Error::Limit("it unpacks to more than 64 MiB"))
        }
    }

    /// Reads a part that lies inside another.
    pub fn nested<T>(&self, read: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        if self.depth.get() >= DEEPEST {
            return Err(Error::Limit("its parts nest more than 32 deep"));
        }
        self.depth.update(|depth| depth + 1);
        let result = read();
        self.depth.update(|depth| depth - 1);
        result
    }
}
