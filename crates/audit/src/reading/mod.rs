//! Checking and reading a log, whether or not it is being written.

mod marks;
mod read;
mod reader;
pub mod scan;
mod segment;
mod tail;
pub mod trust;
mod verify;
mod walk;
mod witnessed;

pub use read::read;
pub use reader::Reader;
pub use verify::{Pruned, Report, Status, verify, verify_with};
pub use walk::Progress;
pub use witnessed::Witnessed;
