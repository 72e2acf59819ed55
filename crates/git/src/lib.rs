//! Reads a Git push from the wire and says what it does.
//!
//! ```text
//! Advertisement ─┐
//! Commands ──────┼─► review ─► Push
//! PackReader ────┘      ▲
//!                 RemoteObjects ◄── pipes ── serve_objects, in a child process
//! ```
//!
//! All but the advertisement comes from the agent. An object is believed only because it hashes
//! to its id, and what cannot be shown within the [`limits`] is said to be missing.

mod error;
pub mod limits;
mod local;
mod object;
mod pack;
mod review;
mod signable;
mod wire;

pub use error::Error;
pub use gix_object::Kind;
pub use local::{Found, NoObjects, Objects, RemoteObjects, serve_objects};
pub use pack::{Look, Pack, PackReader, Stored};
pub use review::{Review, review};
pub use signable::{Signable, signable};
pub use wire::{Advertisement, Commands, end_of_section};
