//! The real Claude Code, Codex, Gemini CLI and opencode under `esclusa run`, and the model route.

#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::disallowed_methods,
    reason = "tests"
)]

mod claude;
mod logins;
mod mcp;
mod model;
mod model_route;
mod others;
mod review;
mod sanitized;
mod state;
mod world;
