//! MCP and named actions, through the real binary.

#![expect(clippy::unwrap_used, clippy::panic, clippy::disallowed_methods, reason = "tests")]

/// Each test runs once for each of these kinds of agent.
macro_rules! for_agents {
    ($places:tt $(fn $name:ident($place:ident) $body:block)*) => {$(
        mod $name {
            use super::*;
            fn run($place: crate::world::Place) $body
            for_agents!(@each $places);
        }
    )*};
    (@each [$($place:ident),*]) => {$(
        #[test]
        fn $place() {
            run(crate::world::$place());
        }
    )*};
}

mod actions;
#[path = "../tools/backend.rs"]
mod backend;
mod built_in;
mod classes;
mod client;
mod data;
mod http;
mod lifecycle;
mod pins;
mod processes;
mod proxied;
mod pushes;
mod reference;
mod revisions;
#[expect(dead_code, reason = "the tests of SSH use the rest")]
#[path = "../remote/sshd.rs"]
mod sshd;
mod stdio;
#[expect(dead_code, reason = "the tests of tools use the rest")]
#[path = "../tools/support.rs"]
mod support;
mod waiting;
mod world;
