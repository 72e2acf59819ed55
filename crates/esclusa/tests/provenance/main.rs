//! Where values came from, budgets, `explain` and `replay`, through the real binary.

#![expect(clippy::unwrap_used, clippy::panic, reason = "tests")]

mod aims;
mod budgets;
#[expect(dead_code, reason = "the tests of MCP use the rest")]
#[path = "../mcp/client.rs"]
mod client;
mod encoded;
mod exits;
mod explain;
mod lookups;
mod model;
mod pages;
mod reads;
mod replay;
mod repositories;
mod tools;
mod world;
mod writes;
