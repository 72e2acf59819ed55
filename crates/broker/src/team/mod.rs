//! Many users behind one process, and many processes over one store.
//!
//! Each user has a [`Broker`] of their own, so nothing of one is ever within reach of another's
//! code path. They share the operator's policy and this replica's log.

mod checkpoints;
mod common;
mod keys;
mod member;
mod merge;
mod oidc;
mod opening;
mod records;
mod shared;
mod tend;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

pub use checkpoints::checkpoints;
use common::Common;
use esclusa_content::reveal::Revealed;
use esclusa_gate::{Objection, Policy};
use esclusa_protocol::{
    Code,
    control::{Failure, Reply},
};
use esclusa_store::Store;
pub use member::{Connection, Member, Seat};
use merge::Merging;
pub use oidc::SignIn;
pub use opening::{Opened, Opening};
use parking_lot::{Mutex, RwLock};
pub use shared::{Shared, Stored};

use crate::{Broker, Ends, reading};

pub struct Team {
    operator: Arc<Broker>,
    store: Arc<Store>,
    ends: Arc<dyn Ends>,
    /// The same across restarts, as its log is.
    replica: String,
    /// Of this start.
    run: String,
    /// `None` while it is locked.
    common: RwLock<Option<Arc<Common>>>,
    merging: Mutex<Merging>,
    /// By their alias in the store.
    users: Mutex<HashMap<String, Arc<Broker>>>,
    provider: oidc::Provider,
    tending: Mutex<tend::Tending>,
    is_stopping: AtomicBool,
}

/// Whom a key or token stands for.
struct Identity {
    /// Never given to anyone else.
    id: String,
    name: String,
}

pub fn unavailable(error: esclusa_store::Error) -> Failure {
    Failure::Unavailable(error.to_string())
}

pub fn store_trouble(why: Failure) -> Objection {
    match why {
        Failure::Locked => Objection::halted(Code::VaultLocked),
        why => Objection::new(Code::StoreUnavailable, why.to_string()),
    }
}

impl Team {
    /// The operator's vault is open.
    pub fn new(
        operator: Arc<Broker>,
        store: Store,
        ends: Arc<dyn Ends>,
        replica: String,
    ) -> Reply<Arc<Self>> {
        let (common, merging, users, provider, tending, is_stopping) = Default::default();
        let (store, run) = (Arc::new(store), crate::random_text(8).map_err(crate::invalid)?);
        let team = Self {
            operator,
            store,
            ends,
            replica,
            run,
            common,
            merging,
            users,
            provider,
            tending,
            is_stopping,
        };
        match team.catch_up() {
            Ok(_) | Err(Failure::Locked) => Ok(Arc::new(team)),
            Err(why) => Err(why),
        }
    }

    /// The policy as last known, even while it is locked.
    pub fn policy(&self) -> Arc<Policy> {
        self.operator.policy()
    }

    /// The broker of the user whose key or OpenID Connect token this is.
    pub fn user(self: &Arc<Self>, token: &str) -> Reply<Arc<Broker>> {
        let common = self.catch_up()?;
        let identity = match token.starts_with(keys::PREFIX) {
            true => common.holder_of(token).ok_or(Failure::NeedsProof)?,
            false => self.identify(&common, token)?,
        };
        self.broker_of(&common.shelf.alias(&identity.id), &identity.name)
    }

    fn broker_of(self: &Arc<Self>, alias: &str, name: &str) -> Reply<Arc<Broker>> {
        let journal = self.operator.journal()?;
        let new = || {
            let member = Member::new(self, alias, name);
            let journal = journal.copying_to(Some(member.copies.clone()));
            Broker::locked(self.operator.folders.clone(), self.policy(), Some((member, journal)))
        };
        let broker = self.users.lock().entry(alias.to_owned()).or_insert_with(new).clone();
        broker.touch();
        broker.catch_up().map(|()| broker)
    }

    fn brokers(&self) -> Vec<Arc<Broker>> {
        self.users.lock().values().cloned().collect()
    }

    pub fn is_locked(&self) -> bool {
        self.common().is_err()
    }

    fn common(&self) -> Reply<Arc<Common>> {
        self.common.read().clone().ok_or(Failure::Locked)
    }

    pub async fn reveal(&self, document: Vec<u8>, media_type: &str) -> Result<Revealed, String> {
        reading::reveal(&*self.ends, document, media_type).await
    }

    /// Says why it cannot act now.
    pub fn check(&self) -> Reply<()> {
        self.catch_up()?;
        if !self.operator.journal()?.is_writable() {
            return Err(Failure::Unavailable("this replica's log cannot be written".into()));
        }
        self.check_running()
    }

    fn check_running(&self) -> Reply<()> {
        match self.is_stopping.load(Ordering::SeqCst) {
            true => Err(Failure::Unavailable("this replica is stopping".into())),
            false => Ok(()),
        }
    }

    /// What this replica holds: users, sessions, waiting cards and actions under way.
    pub fn counts(&self) -> [usize; 4] {
        self.brokers().iter().fold([0; 4], |[users, sessions, cards, actions], broker| {
            let (status, member) = (broker.status(), broker.member.as_ref());
            let under_way = member.map_or(0, |it| it.copies.under_way.load(Ordering::SeqCst));
            [users + 1, sessions + status.sessions, cards + status.pending, actions + under_way]
        })
    }
}
