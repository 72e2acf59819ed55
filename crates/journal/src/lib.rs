//! Reads the log as journals of sessions, activity and events, and as the story of one action.
//!
//! Every surface shows these same rows. Their text is as recorded, and much of it is a stranger's:
//! a surface must make it visible, or escape it.

#![forbid(unsafe_code)]

mod activity;
mod events;
mod export;
mod filter;
mod journal;
mod page;
mod pairing;
mod sessions;
mod sieve;
mod skim;
mod source;
mod story;
mod time;
mod trace;

pub use activity::{Activity, Answered, Ended};
pub use esclusa_audit::Progress;
pub use events::Happening;
pub use export::{Bookmark, Line};
pub use filter::Filter;
pub use journal::{Error, Journal, Sink};
pub use page::{Page, Query};
pub use sessions::{Change, Session, Step};
pub use time::{Time, parse_time};
pub use trace::{Sequel, Source, Trace};
