//! MCP and named actions, through the real binary.

#![expect(clippy::unwrap_used, clippy::panic, clippy::disallowed_methods, reason = "tests")]

/// Runs a test once for each kind of agent. `both` leaves out the unprivileged user.
macro_rules! try_as {
    (both, $test:ident) => { try_as!($test: confined, unconfined); };
    (confined, $test:ident) => { try_as!($test: confined, confined_unprivileged); };
    (unconfined, $test:ident) => { try_as!($test: unconfined, unconfined_unprivileged); };
    (all, $test:ident) => {
        try_as!($test: confined, unconfined, confined_unprivileged, unconfined_unprivileged);
    };
    ($test:ident: $($place:ident),*) => {
        mod $test {$(
            #[test]
            fn $place() {
                super::$test(crate::world::$place());
            }
        )*}
    };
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
mod relayed;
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
