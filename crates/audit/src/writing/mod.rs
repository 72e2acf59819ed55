//! Group commit. Callers fill a queue, one thread turns it into frames, another writes checkpoints.

mod anchor;
mod appender;
mod commit;
mod disk;
mod files;
mod log;
mod prune;
mod queue;
mod recover;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use commit::{Commit, Receipt};
pub use log::Log;
pub use prune::Prunable;
pub use store::SignedCheckpoint;
