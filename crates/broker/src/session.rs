//! One authorised run of an agent.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use esclusa_gate::{Carried, Decision, Grant, HostPattern, Meaning, Placeholder, Scope, Situation};
use esclusa_protocol::{
    Action, Code, Target,
    control::{self, GrantInfo, Hidden, InheritedProxy, Reply, SessionInfo},
    record::Event,
};
use parking_lot::Mutex;

use crate::{
    Broker, Ends,
    approval::Desk,
    body::mib,
    budget::Budget,
    execute::Links,
    git::Remotes,
    invalid,
    journal::{Journal, now},
    obtain::Surroundings,
    outbound::{self, Protected},
    rules::Rules,
    spool::Spool,
};

const MOST_CUT_WRITES: usize = 64;

pub struct Session {
    pub(crate) broker: Arc<Broker>,
    pub(crate) journal: Journal,
    pub(crate) terms: Terms,
    pub(crate) ends: Ends,
    pub(crate) desk: Mutex<Desk>,
    pub(crate) answering: Mutex<()>,
    /// Each with the time at which it expires.
    pub(crate) grants: Mutex<Vec<(Grant, u64)>>,
    pub(crate) memory: Budget,
    disk: Budget,
    pub(crate) remotes: Remotes,
    /// Held while a new host key is asked about.
    pub(crate) pinning: tokio::sync::Mutex<()>,
    pub(crate) protected: Protected,
    /// The targets of writes that were cut on their way.
    cut_writes: Mutex<Vec<Target>>,
    links: Mutex<Arc<Links>>,
    revoked: AtomicBool,
    actions: AtomicU64,
}

/// What a person authorised at launch.
pub(crate) struct Terms {
    pub id: String,
    pub process: String,
    pub workspace: PathBuf,
    pub task: Option<String>,
    pub unattended: bool,
    pub scope: Scope,
    pub task_urls: Vec<String>,
    pub unneeded: Vec<(HostPattern, String)>,
    pub placeholders: Vec<Placeholder>,
    pub parent_proxy: Option<InheritedProxy>,
    pub surroundings: Surroundings,
}

impl Session {
    pub(crate) fn new(broker: Arc<Broker>, journal: Journal, terms: Terms, ends: Ends) -> Self {
        let (
            desk,
            answering,
            grants,
            memory,
            disk,
            remotes,
            pinning,
            cut_writes,
            links,
            revoked,
            actions,
        ) = Default::default();
        let protected = Protected::new(&terms.placeholders);
        Self {
            broker,
            journal,
            terms,
            ends,
            desk,
            answering,
            grants,
            memory,
            disk,
            remotes,
            pinning,
            protected,
            cut_writes,
            links,
            revoked,
            actions,
        }
    }

    pub fn id(&self) -> &str {
        &self.terms.id
    }

    pub fn protect(&self, hidden: Hidden) {
        self.protected.hidden.get_or_init(|| hidden);
    }

    pub(crate) fn read_first(&self, targets: &[Target]) {
        let mut cut = self.cut_writes.lock();
        cut.splice(0..0, targets.iter().cloned());
        cut.truncate(MOST_CUT_WRITES);
    }

    pub(crate) fn reads_first(&self, targets: &[Target]) -> bool {
        self.cut_writes.lock().iter().any(|target| targets.contains(target))
    }

    pub fn info(&self) -> SessionInfo {
        let left = |expiry: u64| expiry.checked_sub(now()).map(|left| left / 1000);
        let grants = self.grants.lock();
        let grants = grants.iter().filter_map(|(grant, expiry)| {
            Some(GrantInfo { target: grant.target.clone(), seconds_left: left(*expiry)? })
        });
        let Terms { id, process, workspace, .. } = &self.terms;
        SessionInfo {
            id: id.clone(),
            process: process.clone(),
            workspace: workspace.clone(),
            revoked: self.is_revoked(),
            grants: grants.collect(),
        }
    }

    /// Ends the session's authority and cuts its streams. Works with a dead log.
    pub(crate) fn revoke(&self, why: &str) {
        if !self.revoked.swap(true, Ordering::SeqCst) {
            self.cut();
            self.withdraw_cards(|_| true);
            self.journal
                .note(Event::SessionEnded { session: self.id().to_owned(), why: why.to_owned() });
        }
    }

    pub(crate) fn revoke_grant(&self, target: &str) -> Reply<()> {
        let revoked =
            self.grants.lock().extract_if(.., |(grant, _)| grant.target.as_str() == target).count();
        if revoked == 0 {
            return Err(invalid(format!(
                "this session has no grant for {target:?}; see `esclusa sessions`"
            )));
        }
        self.journal
            .note(Event::GrantRevoked { session: self.id().to_owned(), what: target.to_owned() });
        Ok(())
    }

    /// Revokes the session, ends its processes and forgets it. With no reason, its launcher has left.
    pub fn end(&self, why: Option<&str>) {
        self.revoke(why.unwrap_or("its process ended"));
        self.tell(control::Event::Ended(why.map(str::to_owned)));
        (self.ends.stop)();
        self.broker.sessions.lock().retain(|session| session.id() != self.id());
        self.broker.touch();
    }

    pub(crate) fn cut(&self) {
        std::mem::take(&mut *self.links.lock()).cut();
    }

    pub(crate) fn links(&self) -> Arc<Links> {
        self.links.lock().clone()
    }

    pub(crate) fn spool(&self) -> Spool {
        let charge = self.disk.open(mib(self.broker.rules().policy.limits.spool_mib));
        Spool::new(&self.broker.folders.spool, charge)
    }

    pub(crate) fn next_action_id(&self) -> String {
        format!("{}-{}", self.id(), self.actions.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(crate) fn tell(&self, event: control::Event) {
        (self.ends.tell)(event);
    }

    pub(crate) fn is_revoked(&self) -> bool {
        self.revoked.load(Ordering::SeqCst)
    }

    pub(crate) fn halted(&self, rules: &Rules) -> Option<Code> {
        let reasons = [
            (self.is_revoked(), Code::SessionRevoked),
            (rules.keys.is_none() || self.broker.locking.load(Ordering::SeqCst), Code::VaultLocked),
            (!self.journal.is_writable(), Code::LogUnwritable),
        ];
        reasons.into_iter().find_map(|(holds, code)| holds.then_some(code))
    }

    /// `found` is from the part of the body that waits on disk.
    pub(crate) fn decide(&self, action: &Action, rules: &Rules, found: &Carried) -> Decision {
        let inspect = |meaning: &Meaning| {
            let mut carried = outbound::inspect(action, meaning, rules, &self.protected);
            carried.shapes.extend(&found.shapes);
            Carried { forbidden: carried.forbidden.or(found.forbidden.clone()), ..carried }
        };
        let time = now();
        let grants: Vec<Grant> = self
            .grants
            .lock()
            .iter()
            .filter(|(_, expiry)| time < *expiry)
            .map(|(grant, _)| grant.clone())
            .collect();
        let situation = Situation {
            halted: self.halted(rules),
            scope: &self.terms.scope,
            grants: &grants,
            task_urls: &self.terms.task_urls,
            unneeded: &self.terms.unneeded,
            placeholders: &self.terms.placeholders,
            secrets: &rules.secrets,
            logins: &rules.logins,
            speaks_git: action.http().is_some_and(|request| self.remotes.has_answered(request)),
            inspect: &inspect,
        };
        esclusa_gate::decide(action, &rules.policy, &situation)
    }
}
