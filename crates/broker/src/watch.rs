//! Lets a console wait for a change.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use esclusa_protocol::{Digest, control::Overview};
use parking_lot::{Condvar, Mutex};

use crate::Broker;

/// A card rings. Any other change is noticed within this.
const GLANCE: Duration = Duration::from_millis(250);
/// So that a console that has gone does not keep a thread.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct News {
    count: Mutex<u64>,
    bell: Condvar,
    /// For each notifier whose last try failed, why.
    pub failures: Mutex<BTreeMap<String, String>>,
}

impl News {
    pub fn ring(&self) {
        *self.count.lock() += 1;
        self.bell.notify_all();
    }

    pub fn wait_until(&self, mut holds: impl FnMut() -> bool) {
        loop {
            let heard = *self.count.lock();
            if holds() {
                return;
            }
            self.bell.wait_while_for(&mut self.count.lock(), |count| *count == heard, GLANCE);
        }
    }
}

impl Broker {
    pub fn watch(self: &Arc<Self>, seen: Option<Digest>) -> Overview {
        let start = Instant::now();
        self.news.wait_until(|| {
            self.gather().is_err()
                || Some(self.overview().digest) != seen
                || start.elapsed() >= LONGEST_WAIT
        });
        self.overview()
    }

    fn overview(&self) -> Overview {
        let (status, cards) = (self.status(), self.pending());
        let sessions: Vec<_> = self.sessions().iter().map(|session| session.info()).collect();
        // A card never changes, and a grant's time runs by itself.
        let ids: Vec<_> = cards.iter().map(|card| (&card.id, card.expires)).collect();
        let steady = sessions.iter().map(|it| {
            let grants: Vec<_> = it.grants.iter().map(|grant| &grant.target).collect();
            (&it.id, it.revoked, it.paused, grants)
        });
        let summary =
            serde_json::to_vec(&(&status, ids, Vec::from_iter(steady))).unwrap_or_default();
        Overview { digest: blake3::hash(&summary).into(), status, cards, sessions }
    }
}
