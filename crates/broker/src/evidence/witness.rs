//! What one witness holds, and when to try it next. Only the newest checkpoint is ever owed.

use std::{
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use esclusa_audit::{Receipt, SignedCheckpoint};
use esclusa_gate::policy::Witness;
use esclusa_protocol::{
    control::{Reply, WitnessState},
    record::Event,
};
use parking_lot::Mutex;

use super::deliver::deliver;
use crate::{Broker, journal::Journal};

const USUAL_PAUSE: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
const SLOW: Duration = Duration::from_secs(10);

pub struct Post {
    pub witness: Witness,
    /// One record covers every sending: a record for each would call for another checkpoint.
    receipt: OnceLock<Receipt>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    holds: Option<SignedCheckpoint>,
    last_try: Option<Instant>,
    busy: bool,
    failures: u32,
    trouble: Option<String>,
}

impl Post {
    pub fn new(witness: Witness) -> Self {
        Self { witness, receipt: OnceLock::new(), state: Mutex::default() }
    }

    pub fn send_if_due(self: &Arc<Self>, broker: &Arc<Broker>) {
        let usual = broker.rules().policy.audit.witness_every.unwrap_or(USUAL_PAUSE);
        let State { failures, last_try, .. } = *self.state.lock();
        let pause = match failures {
            0 => usual,
            _ => LONGEST_RETRY.min(FIRST_RETRY * (1 << (failures - 1).min(8))),
        };
        if last_try.is_none_or(|then| then.elapsed() >= pause) {
            self.send_now(broker);
        }
    }

    /// Starts a sending if one is owed. False if an earlier one is still under way.
    pub fn send_now(self: &Arc<Self>, broker: &Arc<Broker>) -> bool {
        let Ok(journal) = broker.journal().cloned() else { return true };
        let (mut state, checkpoint) = (self.state.lock(), journal.log().checkpoint());
        if state.busy || state.holds.as_ref() == Some(&checkpoint) {
            return !state.busy;
        }
        let (post, broker) = (self.clone(), broker.clone());
        let send = move || {
            let receipt = post.receipt(&journal).map_err(|why| why.to_string());
            let sent = receipt.and_then(|it| deliver(&broker, &post.witness, &checkpoint, it));
            let mut state = post.state.lock();
            state.failures = if sent.is_ok() { 0 } else { state.failures.saturating_add(1) };
            state.holds = sent.is_ok().then_some(checkpoint).or(state.holds.take());
            (state.busy, state.last_try, state.trouble) = (false, Some(Instant::now()), sent.err());
        };
        state.busy = thread::Builder::new().spawn(send).is_ok();
        state.last_try = Some(Instant::now());
        true
    }

    pub fn receipt(&self, journal: &Journal) -> Reply<&Receipt> {
        if let Some(receipt) = self.receipt.get() {
            return Ok(receipt);
        }
        let receipt = journal.receipt(Event::Witnessing { witness: self.witness.to_string() })?;
        Ok(self.receipt.get_or_init(|| receipt))
    }

    pub fn is_busy(&self) -> bool {
        self.state.lock().busy
    }

    pub fn state(&self) -> WitnessState {
        let state = self.state.lock();
        let is_slow = state.busy && state.last_try.is_some_and(|then| then.elapsed() > SLOW);
        WitnessState {
            witness: self.witness.to_string(),
            records: state.holds.as_ref().map(|checkpoint| checkpoint.records),
            problem: state.trouble.clone().or_else(|| is_slow.then(|| "it does not answer".into())),
        }
    }
}
