//! A log that its writer cannot read and that anyone with its public key can check.
//!
//! Records are JSON, and opaque here. They are written in frames, each sealed to the reader's
//! key, chained to the one before and signed. `docs/formats.md` specifies the files.

#![forbid(unsafe_code)]

mod error;
mod format;
mod paths;
mod reading;
mod writing;

pub use error::Error;
pub use format::seal::reader_public_key;
pub use paths::Paths;
pub use reading::{Progress, Pruned, Reader, Report, Status, Witnessed, read, verify, verify_with};
pub use writing::{Commit, Log, Prunable, Receipt, SignedCheckpoint};
