//! How fast a session may act, and the pause that a flood of refusals brings.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicU64, Ordering},
};

use esclusa_gate::Objection;
use esclusa_protocol::{Code, record::Event};
use parking_lot::Mutex;

use crate::{Session, clock::steady};

const MINUTE: u64 = 60_000;

#[derive(Default)]
pub struct Pace {
    actions: LastMinute,
    refusals: LastMinute,
    paused_until: AtomicU64,
}

#[derive(Default)]
pub struct LastMinute(Mutex<VecDeque<u64>>);

impl LastMinute {
    /// Counts one more, unless there have been `most` already.
    pub fn admits(&self, most: usize) -> bool {
        let (mut times, time) = (self.0.lock(), steady());
        while times.pop_front_if(|first| time - *first >= MINUTE).is_some() {}
        let has_room = times.len() < most;
        times.extend(has_room.then_some(time));
        has_room
    }
}

impl Session {
    pub(crate) fn count_action(&self) -> Result<(), Objection> {
        self.broker.count_request()?;
        match self.broker.rules().policy.limits.actions_per_minute {
            Some(most) if !self.pace.actions.admits(most) => Err(Objection::new(
                Code::TooFast,
                format!("this session has taken {most} actions in a minute"),
            )),
            _ => Ok(()),
        }
    }

    /// An agent that is refused this often is looking for a way round.
    pub(crate) fn count_refusal(&self, code: Code, rule: Option<u8>) {
        let counts = rule != Some(1)
            && ![Code::NotNeeded, Code::TooFast, Code::StoreUnavailable].contains(&code)
            && !self.is_paused();
        if counts
            && !self.pace.refusals.admits(self.broker.rules().policy.limits.refusals_per_minute)
        {
            // With nobody to say yes, the pause can only slow it down.
            let until = if self.terms.unattended { steady() + MINUTE } else { u64::MAX };
            self.pace.paused_until.store(until, Ordering::SeqCst);
            self.journal.note(Event::SessionPaused { session: self.id().to_owned() });
        }
    }

    pub(crate) fn is_paused(&self) -> bool {
        let until = self.pace.paused_until.load(Ordering::SeqCst);
        until != 0 && steady() < until
    }

    pub(crate) fn resume(&self) {
        self.pace.refusals.0.lock().clear();
        self.pace.paused_until.store(0, Ordering::SeqCst);
        self.journal.note(Event::SessionResumed { session: self.id().to_owned() });
    }
}
