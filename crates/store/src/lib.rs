//! The state that replicas share: rows with a version and an expiry, in SQLite or PostgreSQL.
//!
//! Each call is one statement, so a kill leaves no half-done change. A [`Shelf`] seals one owner's
//! rows and binds each to its place.

#![forbid(unsafe_code)]

mod rows;
mod shelf;

pub use rows::{Expected, NEVER, Place, Row, Store, Version};
pub use shelf::Shelf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store cannot be used ({0}); check the database, then try again")]
    Down(String),
    #[error("the store was written by a newer esclusa; upgrade this replica")]
    Newer,
    #[error(
        "the store is another vault's, or was edited; start each replica from a backup of the \
         first, with `esclusa vault restore`"
    )]
    Foreign,
}

fn down(why: impl ToString) -> Error {
    Error::Down(why.to_string())
}
