//! Time that runs on while the machine sleeps, and that setting the clock back does not return.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::journal::now;

/// The two clocks differ by less than this many milliseconds unless one has jumped.
const JITTER: u64 = 1000;

/// Passes when either the wall clock or the steady one says so. Another process can only go by
/// the former, so just that is stored.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Deadline {
    wall: u64,
    #[serde(skip)]
    steady: Option<u64>,
}

/// What the clocks said when they last disagreed.
struct Reading {
    monotonic: Instant,
    wall: u64,
    steady: u64,
}

/// Milliseconds since the first call. The daemon's tick calls it, so no jump goes unseen.
pub fn steady() -> u64 {
    static LAST: Mutex<Option<Reading>> = Mutex::new(None);
    let mut last = LAST.lock();
    let (monotonic, wall) = (Instant::now(), now());
    let last = last.get_or_insert(Reading { monotonic, wall, steady: 0 });
    let awake = (monotonic - last.monotonic).as_millis() as u64;
    if wall.abs_diff(last.wall + awake) < JITTER {
        return last.steady + awake;
    }
    let steady = last.steady + awake.max(wall.saturating_sub(last.wall));
    *last = Reading { monotonic, wall, steady };
    steady
}

impl Deadline {
    pub fn after(wait: Duration) -> Self {
        let wait = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
        Self { wall: now().saturating_add(wait), steady: Some(steady().saturating_add(wait)) }
    }

    pub fn left(self) -> Duration {
        let by_steady = self.steady.map_or(u64::MAX, |it| it.saturating_sub(steady()));
        Duration::from_millis(self.wall.saturating_sub(now()).min(by_steady))
    }

    pub fn has_passed(self) -> bool {
        self.left().is_zero()
    }
}
