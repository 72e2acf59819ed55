//! Real tools inside `esclusa run`, with only what the launcher sets, against servers on loopback.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests")]

mod backend;
mod capture;
mod certificates;
mod clients;
mod coding;
mod fidelity;
mod git;
mod grpc;
mod leaks;
mod packages;
mod parent;
mod ports;
mod registry;
mod support;
mod websocket;
