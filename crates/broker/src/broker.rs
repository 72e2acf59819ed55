//! What one daemon holds: the vault while it is open, the log, and the sessions.

use std::{
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use esclusa_audit::Log;
use esclusa_gate::Policy;
use esclusa_protocol::{
    Consoles,
    control::{Failure, Key, Keys, Reply, Status},
    record::Event,
};
use esclusa_vault::Vault;
use parking_lot::{Mutex, RwLock};

use tokio::sync::watch;

use crate::{
    Session, claims::Books, clock::steady, evidence::Evidence, invalid, journal::Journal,
    obtain::Leases, rules::Rules, team::Member, watch::News,
};

/// How long a lock waits for a refresh token that is on its way.
const REFRESH_GRACE: Duration = Duration::from_secs(65);

#[derive(Clone)]
pub struct Folders {
    pub vault: PathBuf,
    pub log: esclusa_audit::Paths,
    /// For bodies that wait for an answer. They are sealed, and have no name there.
    pub spool: PathBuf,
    /// A copy of the policy, for reading and editing.
    pub policy_copy: PathBuf,
}

pub struct Broker {
    pub(crate) folders: Folders,
    /// Taken before any other lock, by whatever changes the rules.
    pub(crate) open: Mutex<Option<Open>>,
    rules: RwLock<Arc<Rules>>,
    /// Open from the first unlock on, so that locking and what it refuses are recorded too.
    journal: OnceLock<Journal>,
    pub(crate) sessions: Mutex<Vec<Arc<Session>>>,
    pub(crate) leases: Leases,
    pub(crate) evidence: Evidence,
    /// Ticks when the rules change, or a session is authorised.
    pub(crate) changes: watch::Sender<()>,
    /// Read by each refresh that has yet to store its new token.
    pub(crate) refreshing: RwLock<()>,
    /// Nothing passes from here on, though the vault is not closed yet.
    pub(crate) locking: AtomicBool,
    last_use: AtomicU64,
    pub(crate) news: News,
    pub(crate) books: Books,
    /// Set if it acts for one user of `esclusa serve`.
    pub(crate) member: Option<Member>,
}

pub(crate) struct Open {
    pub vault: Vault,
    pub proof: Option<blake3::Hash>,
}

impl Broker {
    pub fn new(folders: Folders) -> Reply<Arc<Self>> {
        Ok(Self::locked(folders, Arc::new(Policy::parse("").map_err(invalid)?), None))
    }

    pub(crate) fn locked(
        folders: Folders,
        policy: Arc<Policy>,
        member: Option<(Member, Journal)>,
    ) -> Arc<Self> {
        let (rules, (member, journal)) = (Rules::locked(0, policy), member.unzip());
        let journal = journal.map(OnceLock::from).unwrap_or_default();
        let (open, sessions, leases, changes, refreshing, locking, last_use) = Default::default();
        Arc::new(Self {
            folders,
            open,
            rules: RwLock::new(Arc::new(rules)),
            journal,
            sessions,
            leases,
            evidence: Evidence::default(),
            changes,
            refreshing,
            locking,
            last_use,
            news: News::default(),
            books: Books::default(),
            member,
        })
    }

    pub fn status(&self) -> Status {
        let mut status = Status {
            pid: None,
            serves: false,
            locked: self.rules().keys.is_none(),
            sessions: self.sessions().len(),
            pending: self.pending().len(),
            log_writable: self.journal.get().map(Journal::is_writable),
            witnesses: Vec::new(),
            notices: Vec::new(),
        };
        // The rest is the business of whoever runs the machine.
        if self.member.is_none() {
            (status.pid, status.witnesses) = (Some(std::process::id()), self.witnesses());
            status.notices = self.notices();
            status.notices.extend(self.news.failures.lock().values().cloned());
        }
        status
    }

    /// The keys are themselves proof of a person, since only the passphrase gives them.
    pub fn unlock(&self, keys: Keys) -> Reply<()> {
        let mut open = self.open.lock();
        let vault = Vault::open(&self.folders.vault, keys.vault).map_err(invalid)?;
        if open.is_none() {
            let rules = Rules::read(self.rules().epoch + 1, &vault, &self.leases)?;
            if self.journal.get().is_none() {
                let log = Log::open(&self.folders.log, &keys.log_signing, &keys.log_reader_public)
                    .map_err(invalid)?;
                self.journal.get_or_init(|| Journal::new(log));
            }
            self.journal()?.commit(Event::Unlocked {})?;
            self.publish(rules);
        }
        *open = Some(Open { vault, proof: Some(blake3::hash(&*keys.proof)) });
        self.touch();
        Ok(())
    }

    /// Works with a dead log. It cuts every stream, since each holds a secret to scrub.
    pub fn lock(&self, why: &str) {
        self.halt();
        let _stored = self.refreshing.try_write_for(REFRESH_GRACE);
        let mut open = self.open.lock();
        if open.take().is_some() {
            let rules = self.rules();
            let mut locked = Rules::locked(rules.epoch + 1, rules.policy.clone());
            // Witnesses are still called.
            locked.roots = rules.roots.clone();
            self.publish(locked);
            self.leases.clear();
            self.books.0.lock().clear();
            if self.member.is_none() {
                self.note(Event::Locked { why: why.to_owned() });
            }
        }
        self.locking.store(false, Ordering::SeqCst);
    }

    pub(crate) fn halt(&self) {
        self.locking.store(true, Ordering::SeqCst);
        self.sessions().iter().for_each(|session| session.cut());
    }

    pub(crate) fn await_refreshes(&self) {
        drop(self.refreshing.try_write_for(REFRESH_GRACE));
    }

    pub(crate) fn idle_time(&self) -> Duration {
        Duration::from_millis(steady().saturating_sub(self.last_use.load(Ordering::Relaxed)))
    }

    pub fn is_passphrase(&self, proof: &Key) -> Reply<bool> {
        // Comparing hashes takes constant time.
        Ok(self.open.lock().as_ref().ok_or(Failure::Locked)?.proof == Some(blake3::hash(&**proof)))
    }

    /// How long a terminal counts as a person after the passphrase; `None` while locked.
    pub fn terminal_memory(&self) -> Option<Duration> {
        let rules = self.rules();
        rules.keys.as_ref().map(|_| rules.policy.timers.terminal)
    }

    /// Lets time pass: cards expire, and an idle vault locks. True if it has just locked.
    pub fn tick(self: &Arc<Self>) -> bool {
        self.tend_evidence();
        let (sessions, rules) = (self.sessions(), self.rules());
        sessions.iter().for_each(|session| session.tick(rules.epoch));
        let limit = if !sessions.iter().any(|session| session.is_authorised()) {
            rules.policy.timers.lock
        } else {
            rules.policy.timers.lock_in_session
        };
        let locks = rules.keys.is_some() && self.idle_time() >= limit;
        if locks {
            self.lock("idle");
        }
        locks
    }

    /// Takes back one grant, or else the whole session.
    pub fn revoke(&self, id: &str, grant: Option<&str>) -> Reply<()> {
        let session = self.session(id)?;
        match grant {
            Some(target) => session.revoke_grant(target)?,
            None => session.revoke("a person revoked it"),
        }
        session.leave_the_store()
    }

    pub fn stop(&self, id: &str) -> Reply<()> {
        self.session(id)?.stop_agent("a person stopped the agent")
    }

    fn session(&self, id: &str) -> Reply<Arc<Session>> {
        let session = self.sessions().into_iter().find(|session| session.id() == id);
        session
            .ok_or_else(|| invalid(format!("no session {id:?} is running; see `esclusa sessions`")))
    }

    pub fn flush(&self) -> Reply<()> {
        match &self.member {
            Some(member) => member.store_records(),
            None => self.journal.get().map_or(Ok(()), Journal::flush),
        }
    }

    pub fn shut_down(self: &Arc<Self>) {
        self.sessions().iter().for_each(|session| session.end(Some("the daemon was stopped")));
        self.lock("the daemon was stopped");
        self.close_log();
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().clone()
    }

    pub(crate) fn rules(&self) -> Arc<Rules> {
        self.rules.read().clone()
    }

    /// A card asked under other rules is withdrawn, and its action meets the gate again.
    pub(crate) fn publish(&self, mut rules: Rules) {
        rules.consoles = Consoles::of(&self.folders.vault);
        let epoch = rules.epoch;
        *self.rules.write() = Arc::new(rules);
        self.changes.send_replace(());
        self.sessions()
            .iter()
            .for_each(|session| session.withdraw_cards(|card| card.epoch != epoch));
    }

    pub(crate) fn journal(&self) -> Reply<&Journal> {
        self.journal.get().ok_or(Failure::Locked)
    }

    pub(crate) fn note(&self, event: Event<'_>) {
        self.journal.get().inspect(|journal| journal.note(event));
    }

    pub(crate) fn touch(&self) {
        self.last_use.store(steady(), Ordering::Relaxed);
    }
}
