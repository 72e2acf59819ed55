//! The web console, in Chromium and on the wire.

#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::disallowed_methods,
    reason = "tests"
)]

mod answers;
mod browser;
mod entry;
mod hostile;
mod memory;
mod passkeys;
mod world;
