//! SSH and Git through the real binary, against OpenSSH's `sshd` and `git http-backend`.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests")]

#[path = "../tools/backend.rs"]
mod backend;
mod classes;
mod commands;
mod copies;
mod endings;
mod forge;
mod hosts;
mod input;
mod keys;
mod limits;
mod output;
mod pushes;
mod repositories;
mod signing;
mod sshd;
#[expect(dead_code, reason = "the tests of tools use the rest")]
#[path = "../tools/support.rs"]
mod support;
mod world;
