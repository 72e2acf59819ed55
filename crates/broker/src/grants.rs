//! What a person has allowed for one session, each for a time and a number of writes.

use esclusa_gate::{Grant, Meaning, Policy};
use esclusa_protocol::{Target, control::GrantInfo};
use serde::{Deserialize, Serialize};

use crate::Deadline;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Grants(Vec<Given>);

#[derive(Clone, Serialize, Deserialize)]
struct Given {
    grant: Grant,
    expiry: Deadline,
    writes_left: u32,
}

impl Grants {
    pub fn add(&mut self, grant: Grant, policy: &Policy) {
        let (expiry, writes_left) =
            (Deadline::after(policy.timers.grant), policy.limits.grant_uses);
        self.0.push(Given { grant, expiry, writes_left });
    }

    pub fn extend(&mut self, more: &Self) {
        self.0.extend_from_slice(&more.0);
    }

    pub fn in_force(&mut self) -> Vec<Grant> {
        self.0.retain(|given| !given.expiry.has_passed());
        self.0.iter().map(|given| given.grant.clone()).collect()
    }

    /// Counts a write, and returns the targets whose grants it has used up.
    pub fn spend(&mut self, meaning: &Meaning) -> Vec<Target> {
        let covers =
            |grant: &Grant| meaning.class <= grant.class && meaning.targets.contains(&grant.target);
        self.take(|given| {
            let is_used = !meaning.class.is_read() && covers(&given.grant);
            given.writes_left = given.writes_left.saturating_sub(is_used.into());
            is_used && given.writes_left == 0
        })
    }

    pub fn revoke(&mut self, which: impl Fn(&str) -> bool) -> Vec<Target> {
        self.take(|given| which(given.grant.target.as_str()))
    }

    fn take(&mut self, which: impl FnMut(&mut Given) -> bool) -> Vec<Target> {
        self.0.extract_if(.., which).map(|given| given.grant.target).collect()
    }

    pub fn info(&self) -> Vec<GrantInfo> {
        let info = |given: &Given| {
            let seconds_left = Some(given.expiry.left()).filter(|left| !left.is_zero())?.as_secs();
            Some(GrantInfo { target: given.grant.target.clone(), seconds_left })
        };
        self.0.iter().filter_map(info).collect()
    }
}
