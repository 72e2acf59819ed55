//! Handles, extraction, plans and memory, through the real binary.

#![expect(clippy::unwrap_used, clippy::panic, reason = "tests")]

#[expect(dead_code, reason = "the tests of MCP use the rest")]
#[path = "../mcp/client.rs"]
mod client;
mod extract;
mod handles;
mod memory;
mod plans;
mod world;
