//! What a replica does by itself: it follows the store, lets time pass, and stops well.

use std::{
    sync::{Arc, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

use esclusa_protocol::control::{Failure, Keys, Reply};

use super::{Team, common::LOCK, shared::SESSION, unavailable};

const BETWEEN_SWEEPS: Duration = Duration::from_mins(1);
const BETWEEN_UNLOCKS: Duration = Duration::from_secs(10);
/// A user with no session is then dropped from memory.
const LONGEST_IDLE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Tending {
    checkpoint: Option<u64>,
    swept: Option<Instant>,
    failed_to_unlock: Option<Instant>,
}

impl Team {
    /// `keys` opens this replica again once a person has unlocked another.
    pub fn tick(&self, keys: impl FnOnce() -> Option<Keys>) -> Reply<()> {
        if self.common().is_ok() {
            // A service does not lock itself for being idle.
            self.operator.touch();
        }
        self.operator.tick();
        let (mut tending, brokers) = (self.tending.lock(), self.brokers());
        for broker in &brokers {
            broker.sessions().iter().for_each(|session| session.tick(broker.rules().epoch));
        }
        let followed = self.follow(&mut tending, keys);
        if followed.is_err() {
            // A revocation could not arrive now, so no stream goes on.
            brokers.iter().flat_map(|broker| broker.sessions()).for_each(|session| session.cut());
        }
        drop(brokers);
        if tending.swept.is_none_or(|then| then.elapsed() >= BETWEEN_SWEEPS) && followed.is_ok() {
            tending.swept = Some(Instant::now());
            self.users
                .lock()
                .retain(|_, it| Arc::strong_count(it) > 1 || it.idle_time() < LONGEST_IDLE);
            self.store.sweep().map_err(unavailable)?;
        }
        followed
    }

    fn follow(&self, tending: &mut Tending, keys: impl FnOnce() -> Option<Keys>) -> Reply<()> {
        self.pay_lock(&mut self.merging.lock())?;
        self.store_checkpoint(&mut tending.checkpoint)?;
        self.publish()?;
        if let Err(Failure::Locked) = self.catch_up()
            && self.store.get(LOCK).map_err(unavailable)?.is_none()
            && tending.failed_to_unlock.is_none_or(|then| then.elapsed() >= BETWEEN_UNLOCKS)
        {
            tending.failed_to_unlock = Some(Instant::now());
            self.operator.unlock(keys().ok_or(Failure::Locked)?)?;
            tending.failed_to_unlock = None;
        }
        self.catch_up()?;
        let users = Vec::from_iter(self.brokers().into_iter().map(|it| (it.sessions(), it)));
        let mut places = Vec::new();
        for (sessions, broker) in users.iter().filter(|(sessions, _)| !sessions.is_empty()) {
            let member = broker.member()?;
            places.push(member.vault_place());
            places.extend(sessions.iter().map(|session| member.place(SESSION, session.id())));
        }
        let mut versions = self.store.versions(&places).map_err(unavailable)?.into_iter();
        for (sessions, broker) in &users {
            let own = Vec::from_iter(
                versions.by_ref().take(sessions.len() + usize::from(!sessions.is_empty())),
            );
            let follow = |(vault, rows): (&_, &[_])| {
                broker.catch_up_to(*vault)?;
                sessions.iter().zip(rows).try_for_each(|(it, row)| {
                    it.catch_up_to(*row).and_then(|()| it.leave_the_store())
                })
            };
            // One user's trouble is that user's alone.
            if own.split_first().map_or(Ok(()), follow).is_err() {
                sessions.iter().for_each(|session| session.cut());
            }
            let _ = broker.member()?.store_records();
        }
        Ok(())
    }

    /// Refuses new actions, and waits for those under way. Cards stay for the other replicas.
    pub fn drain(&self, patience: Duration) {
        let start = Instant::now();
        self.is_stopping.store(true, Ordering::SeqCst);
        let sessions =
            || Vec::from_iter(self.brokers().iter().flat_map(|broker| broker.sessions()));
        sessions().iter().for_each(|session| session.withdraw_cards(|_| true));
        while self.counts()[3] > 0 && start.elapsed() < patience {
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// The sessions go on in the store.
    pub fn shut_down(&self) {
        let mut tending = self.tending.lock();
        // The log has all of these, and nobody is left to be told of a failure.
        let _ = self.brokers().iter().try_for_each(|broker| broker.flush());
        self.close("the daemon was stopped");
        self.operator.shut_down();
        let _ = self.store_checkpoint(&mut tending.checkpoint);
    }
}
