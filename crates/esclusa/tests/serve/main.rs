//! `esclusa serve`: users, their doors, and replicas on a real PostgreSQL.

#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::disallowed_methods,
    reason = "tests"
)]

mod api;
#[path = "../tools/backend.rs"]
mod backend;
#[expect(dead_code, reason = "shared with other suites")]
#[path = "../web/browser.rs"]
mod browser;
mod console;
mod doors;
mod logins;
mod postgres;
mod released;
mod replicas;
#[expect(dead_code, reason = "shared with other suites")]
#[path = "../peers/server.rs"]
mod server;
mod service;
#[expect(dead_code, reason = "shared with other suites")]
#[path = "../tools/support.rs"]
mod support;
mod users;
mod world;
