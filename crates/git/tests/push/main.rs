//! Real pushes by real Git, and packs that Git would never make.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests run Git")]

mod forge;
mod histories;
mod hostile;
mod local;
mod mutations;
mod packs;
mod refs;
mod wire;
mod world;
