//! Pruning, when a person asks for it or has set `keep`.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use esclusa_gate::policy::Keep;
use esclusa_protocol::{
    control::{Failure, Pruned, Reply},
    record::Event,
};
use parking_lot::Mutex;

use crate::{Broker, invalid};

const PAUSE: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Retention {
    last: Mutex<Option<(Keep, Instant)>>,
    trouble: Mutex<Option<String>>,
}

impl Retention {
    pub fn complaint(&self) -> Option<String> {
        self.trouble.lock().as_ref().map(|why| format!("the log was not pruned: {why}"))
    }
}

impl Broker {
    /// `None` if nothing is that old.
    pub fn prune(&self, age: Duration) -> Reply<Option<Pruned>> {
        let (keep, journal) = (Keep::new(age).map_err(invalid)?, self.journal()?);
        let cutoff = SystemTime::now().checked_sub(keep.age()).unwrap_or(UNIX_EPOCH);
        let pruned = journal.log().prune(cutoff, |prunable| {
            let older_than = humantime::format_duration(age).to_string();
            let event = Event::Pruned { through: prunable.through(), older_than };
            pollster::block_on(journal.begin_commit(event))
        });
        let pruned = pruned.map_err(|error| Failure::Refused(error.to_string()))?;
        Ok(pruned.map(|it| Pruned { through: it.through(), bytes: it.bytes }))
    }

    pub(super) fn prune_if_due(self: &Arc<Self>) {
        let Retention { last, trouble } = &self.evidence.retention;
        let Some(keep) = self.rules().policy.audit.keep else { return drop(trouble.lock().take()) };
        let mut last = last.lock();
        if last.is_some_and(|(before, then)| before == keep && then.elapsed() < PAUSE) {
            return;
        }
        let broker = self.clone();
        let prune = move || {
            let trouble = broker.prune(keep.age()).err().map(|why| why.to_string());
            *broker.evidence.retention.trouble.lock() = trouble;
        };
        *last = thread::Builder::new().spawn(prune).ok().map(|_| (keep, Instant::now()));
    }
}
