//! What was obtained for each credential, kept in memory until it expires or the vault locks.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use esclusa_gate::Objection;
use esclusa_protocol::Code;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::Fresh;
use crate::Deadline;

/// Long enough for the calls that waited for one renewal to share its failure.
const FAILURE_LASTS: Duration = Duration::from_secs(1);
/// An agent that can cause a 401 must not be able to flood the token endpoint.
const BETWEEN_DOUBTS: Duration = Duration::from_secs(30);
/// A replaced token may still work, so the last few stay scrubbed.
const REMEMBERED: usize = 4;

#[derive(Default)]
pub struct Leases(Mutex<HashMap<String, Arc<Lease>>>);

#[derive(Default)]
pub struct Lease {
    turn: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<State>,
    /// A refresh token that the vault could not store, after the one that it replaces.
    pub unsaved: Mutex<Option<(String, String)>>,
}

#[derive(Default)]
struct State {
    outcome: Option<Result<Arc<str>, Objection>>,
    epoch: u64,
    until: Deadline,
    next_doubt: Deadline,
    values: VecDeque<String>,
}

impl Leases {
    pub fn of(&self, name: &str) -> Arc<Lease> {
        self.0.lock().entry(name.to_owned()).or_default().clone()
    }

    /// Each with its credential's name.
    pub fn values(&self) -> Vec<(String, String)> {
        let of = |(name, lease): (&String, &Arc<Lease>)| {
            lease
                .state
                .lock()
                .values
                .iter()
                .map(|it| (name.clone(), it.clone()))
                .collect::<Vec<_>>()
        };
        self.0.lock().iter().flat_map(of).collect()
    }

    pub(super) fn remember(&self, name: &str, value: &str) {
        let lease = self.of(name);
        let values = &mut lease.state.lock().values;
        values.retain(|known| known != value);
        values.push_front(value.to_owned());
        values.truncate(REMEMBERED);
    }

    /// The service has refused this value, so the next call gets another.
    pub fn doubt(&self, name: &str, value: &str) {
        let lease = self.of(name);
        let mut state = lease.state.lock();
        if matches!(&state.outcome, Some(Ok(held)) if **held == *value)
            && state.next_doubt.has_passed()
        {
            (state.outcome, state.next_doubt) = (None, Deadline::after(BETWEEN_DOUBTS));
        }
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Lease {
    pub(super) fn known(&self, epoch: u64) -> Option<Result<Arc<str>, Objection>> {
        let state = self.state.lock();
        state.outcome.clone().filter(|_| state.epoch == epoch && !state.until.has_passed())
    }

    /// One renewal at a time, across all sessions.
    pub(super) async fn turn(&self) -> OwnedMutexGuard<()> {
        self.turn.clone().lock_owned().await
    }

    pub(super) fn settle(
        &self,
        renewed: Result<Fresh, Objection>,
        epoch: u64,
    ) -> Result<Arc<str>, Objection> {
        let life = match &renewed {
            Ok(fresh) => fresh.life,
            // Only a person can mend that, which begins a new epoch.
            Err(why) if why.code == Code::LoginRequired => Duration::MAX,
            Err(_) => FAILURE_LASTS,
        };
        let outcome = renewed.map(|fresh| fresh.value.into());
        let mut state = self.state.lock();
        (state.outcome, state.epoch, state.until) =
            (Some(outcome.clone()), epoch, Deadline::after(life));
        outcome
    }
}
