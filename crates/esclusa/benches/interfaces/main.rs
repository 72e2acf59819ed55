//! Times each interface through the real binary, at its usual size and at ten times that.
//! `cargo bench -p esclusa -- NAME...` runs some of them.

#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::disallowed_methods,
    reason = "a benchmark"
)]
#![allow(dead_code, unused_macros, reason = "the tests use the rest of what is shared")]

mod api;
#[path = "../../tests/tools/backend.rs"]
mod backend;
mod content;
#[path = "../../tests/journals/filled.rs"]
mod filled;
#[path = "../../tests/remote/forge.rs"]
mod forge;
mod log;
mod mcp;
mod proxy;
mod remote;
#[path = "../../tests/serve/world.rs"]
mod served;
#[path = "../../tests/remote/sshd.rs"]
mod sshd;
#[path = "../../tests/tools/support.rs"]
mod support;
#[path = "../../tests/remote/world.rs"]
mod world;

use std::time::Instant;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let all: [(&str, fn()); 9] = [
        ("proxy", proxy::run),
        ("api", api::run),
        ("sessions", api::sessions),
        ("content", content::run),
        ("log", log::run),
        ("mcp", mcp::run),
        ("memory", mcp::memory),
        ("ssh", remote::ssh),
        ("git", remote::git),
    ];
    for (name, run) in all {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            run();
        }
    }
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(times: impl IntoIterator<Item = f64>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The medians of pairs that were timed by turns, so that a noisy spell falls on both alike.
fn by_turns(rounds: usize, mut pair: impl FnMut() -> (f64, f64)) -> (f64, f64) {
    let (direct, guarded): (Vec<_>, Vec<_>) = (0..rounds).map(|_| pair()).unzip();
    (median(direct), median(guarded))
}
