//! Separates who reads from who acts. The agent knows a stranger's text only by a handle, and a
//! model with no tools reads it.

#![forbid(unsafe_code)]

mod extract;
mod handles;
mod model;
mod schema;

pub use extract::extract;
pub use handles::{Handles, Held};
pub use model::ask;
pub use schema::Schema;
