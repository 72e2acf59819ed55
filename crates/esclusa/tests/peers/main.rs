//! Credentials against servers on loopback that check them with other people's code.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests")]

mod aws;
mod gh;
mod github;
mod internet;
mod login;
mod mcp_discovery;
mod mcp_login;
mod oauth;
mod packs;
#[expect(dead_code, reason = "the tests of tools use the rest")]
#[path = "../tools/registry.rs"]
mod registry;
mod s3;
mod server;
mod services;
#[expect(dead_code, reason = "the tests of tools use the rest")]
#[path = "../tools/support.rs"]
mod support;
