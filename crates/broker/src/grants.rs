//! What a person has allowed for one session, each for a time and a number of writes.

use esclusa_gate::{Grant, Meaning, Policy};
use esclusa_protocol::{Target, control::GrantInfo};
use parking_lot::Mutex;

use crate::journal::{after, now};

#[derive(Default)]
pub struct Grants(Mutex<Vec<Given>>);

struct Given {
    grant: Grant,
    expiry: u64,
    writes_left: u32,
}

impl Grants {
    pub fn add(&self, grant: Grant, policy: &Policy) {
        let (expiry, writes_left) = (after(policy.timers.grant), policy.limits.grant_uses);
        self.0.lock().push(Given { grant, expiry, writes_left });
    }

    pub fn in_force(&self) -> Vec<Grant> {
        let mut all = self.0.lock();
        all.retain(|given| now() < given.expiry);
        all.iter().map(|given| given.grant.clone()).collect()
    }

    /// Counts a write, and returns the targets whose grants it has used up.
    pub fn spend(&self, meaning: &Meaning) -> Vec<Target> {
        let covers =
            |grant: &Grant| meaning.class <= grant.class && meaning.targets.contains(&grant.target);
        self.take(|given| {
            let is_used = !meaning.class.is_read() && covers(&given.grant);
            given.writes_left = given.writes_left.saturating_sub(is_used.into());
            is_used && given.writes_left == 0
        })
    }

    pub fn revoke(&self, which: impl Fn(&str) -> bool) -> Vec<Target> {
        self.take(|given| which(given.grant.target.as_str()))
    }

    fn take(&self, which: impl FnMut(&mut Given) -> bool) -> Vec<Target> {
        self.0.lock().extract_if(.., which).map(|given| given.grant.target).collect()
    }

    pub fn info(&self) -> Vec<GrantInfo> {
        let info = |given: &Given| {
            let seconds_left = given.expiry.checked_sub(now())? / 1000;
            Some(GrantInfo { target: given.grant.target.clone(), seconds_left })
        };
        self.0.lock().iter().filter_map(info).collect()
    }
}
