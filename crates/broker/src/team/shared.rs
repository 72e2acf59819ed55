//! A session as replicas share it. Every change is one write that fails if another came first.

use std::sync::atomic::Ordering;

use esclusa_gate::{Objection, Placeholder};
use esclusa_protocol::{
    Digest,
    control::{Failure, Reply},
};
use esclusa_store::{Expected, Version};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Opening, store_trouble, unavailable};
use crate::{
    Session,
    approval::{Approvals, Posted},
    grants::Grants,
    journal::now,
};

pub const SESSION: &str = "session";
/// Each visitor numbers its actions and handles from a multiple of this, so that no two agree.
const STRIDE: u64 = 1_000_000_000;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub(super) user: String,
    pub(super) token: Digest,
    pub(super) expires: u64,
    pub(super) opening: Opening,
    pub(super) placeholders: Vec<Placeholder>,
    pub(super) ca_key: String,
    /// How many processes have served its agent, which of them did so last, and how often that changed.
    pub(super) visitors: u64,
    pub(super) visitor: Option<u64>,
    pub(super) moves: u64,
    pub grants: Grants,
    pub approvals: Approvals,
    pub cards: Vec<Posted>,
}

pub struct Shared {
    pub(super) token: Digest,
    pub(super) ca_key: String,
    expires: u64,
    /// Held from reading the row until its copy here agrees.
    seen: Mutex<Seen>,
    /// This process's number among the visitors.
    own: Mutex<Option<u64>>,
}

#[derive(Default)]
struct Seen {
    version: Option<Version>,
    /// Which cards are copied depends on it.
    epoch: u64,
    visitor: Option<u64>,
}

impl Shared {
    pub(super) fn new(stored: &Stored) -> Self {
        let (seen, own) = Default::default();
        Self {
            token: stored.token,
            ca_key: stored.ca_key.clone(),
            expires: stored.expires,
            seen,
            own,
        }
    }
}

impl Session {
    /// Before each verdict, so that a lock or revocation at any replica counts at once.
    pub(crate) fn catch_up_to_act(&self) -> Result<(), Objection> {
        let (Some(member), Some(_)) = (&self.broker.member, &self.shared) else { return Ok(()) };
        member
            .team()
            .and_then(|team| team.check_running())
            .and_then(|()| self.visit())
            .map_err(store_trouble)
    }

    /// Catches up, and notes that the agent is served here now.
    pub(super) fn visit(&self) -> Reply<()> {
        let (Some(shared), member) = (&self.shared, self.broker.member()?) else { return Ok(()) };
        self.catch_up_to(self.broker.catch_up_and_find(&[member.place(SESSION, self.id())])?[0])?;
        let mut own = shared.own.lock();
        if self.is_revoked() || (own.is_some() && shared.seen.lock().visitor == *own) {
            return Ok(());
        }
        let (number, moves) = self.update(shared, |stored| {
            let number = own.unwrap_or(stored.visitors);
            stored.visitors = stored.visitors.max(number + 1);
            stored.moves += u64::from(stored.visitor.replace(number).is_some());
            Ok((number, stored.moves))
        })?;
        self.reading.memory.write().gap = Some(moves).filter(|moves| *moves > 0);
        self.actions.fetch_max(number * STRIDE, Ordering::SeqCst);
        *own = Some(number);
        Ok(())
    }

    /// Where this process starts to number the session's handles.
    pub fn first_number(&self) -> u64 {
        self.shared.as_ref().and_then(|shared| *shared.own.lock()).unwrap_or(0) * STRIDE
    }

    /// The key of its interception CA, which is the same at every replica.
    pub fn ca_key(&self) -> Option<&str> {
        self.shared.as_ref().map(|shared| &*shared.ca_key)
    }

    pub(super) fn catch_up_to(&self, version: Option<Version>) -> Reply<()> {
        let Some(shared) = &self.shared else { return Ok(()) };
        let is_current = |seen: &Seen| {
            version.is_some() && (seen.version, seen.epoch) == (version, self.broker.rules().epoch)
        };
        if is_current(&shared.seen.lock()) {
            return Ok(());
        }
        match self.update(shared, |_| Ok(())) {
            Err(_) if self.is_revoked() => Ok(()),
            updated => updated,
        }
    }

    /// `change` runs again if another replica wrote meanwhile.
    pub(crate) fn update<T>(
        &self,
        shared: &Shared,
        change: impl Fn(&mut Stored) -> Reply<T>,
    ) -> Reply<T> {
        let (mut seen, shelf) = (shared.seen.lock(), self.broker.shelf()?);
        loop {
            let Some(row) = shelf.get::<Stored>(SESSION, self.id()).map_err(unavailable)? else {
                self.notice_the_end(shared);
                return Err(Failure::Refused("this session has ended; open another".into()));
            };
            let (mut stored, mut version) = (row.value, Some(row.version));
            let json = |stored: &Stored| serde_json::to_vec(stored).ok();
            let (before, done) = (json(&stored), change(&mut stored)?);
            if json(&stored) != before {
                let expected = Expected::Version(row.version);
                version = shelf
                    .put((SESSION, self.id()), &stored, stored.expires, expected)
                    .map_err(unavailable)?;
            }
            if version.is_some() {
                let epoch = self.broker.rules().epoch;
                *self.grants.lock() = stored.grants;
                (seen.version, seen.visitor) = (None, stored.visitor);
                // The write stands, and what could not be copied is tried again at the next look.
                if self.is_revoked() || self.copy_cards(&stored.cards).is_ok() {
                    (seen.version, seen.epoch) = (version, epoch);
                }
                return Ok(done);
            }
        }
    }

    fn notice_the_end(&self, shared: &Shared) {
        if shared.expires <= now() {
            self.revoke("it expired");
        }
        // The replica that ended it has told its user why.
        self.revoke_recording_in(&self.journal.copying_to(None), "it was ended elsewhere");
        self.end(None);
    }

    /// A revoked session stays known here until this has worked, so that it is never loaded again.
    pub(crate) fn leave_the_store(&self) -> Reply<()> {
        if let Some(member) = self.broker.member.as_ref().filter(|_| self.is_revoked()) {
            member.team()?.store.remove(member.place(SESSION, self.id())).map_err(unavailable)?;
            self.end(None);
        }
        Ok(())
    }
}
