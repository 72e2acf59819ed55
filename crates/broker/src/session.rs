//! One authorised run of an agent.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use esclusa_gate::{
    Carried, Decision, Handling, HostPattern, Meaning, Memory, Placeholder, Policy, Scope,
    Situation,
};
use esclusa_protocol::{
    Action, AgentProcess, Code, Plea, Target,
    control::{self, Hidden, InheritedProxy, Reply, SessionInfo},
    record::Event,
};
use parking_lot::Mutex;

use crate::{
    Brief, Broker, Ends,
    approval::Desk,
    body::{MEMORY, mib},
    budget::{Budget, Charge},
    execute::Links,
    git::Remotes,
    grants::Grants,
    invalid,
    journal::Journal,
    mcp::Changed,
    obtain::Surroundings,
    outbound::{self, Protected},
    pace::Pace,
    reading::Reading,
    rules::Rules,
    spool::Spool,
    team::Shared,
};

const MOST_CUT_WRITES: usize = 64;

pub struct Session {
    pub(crate) broker: Arc<Broker>,
    pub(crate) journal: Journal,
    pub(crate) terms: Terms,
    pub(crate) ends: Arc<dyn Ends>,
    pub(crate) desk: Mutex<Desk>,
    pub(crate) answering: Mutex<()>,
    /// A session shares them with its helpers.
    pub(crate) grants: Arc<Mutex<Grants>>,
    /// Set if replicas share it. Its desk and grants are then copies of what the store holds.
    pub(crate) shared: Option<Shared>,
    pub(crate) reading: Arc<Reading>,
    pub(crate) pace: Pace,
    pub(crate) is_notifying: AtomicBool,
    /// By server and tool.
    pub(crate) changed_tools: Mutex<HashMap<(String, String), Changed>>,
    pub(crate) authorised: AtomicBool,
    pub(crate) memory: Budget,
    disk: Budget,
    pub(crate) remotes: Remotes,
    pub(crate) nodes: crate::nodes::Nodes,
    /// Held while a new host key is asked about.
    pub(crate) pinning: tokio::sync::Mutex<()>,
    pub(crate) protected: Protected,
    /// The targets of writes that were cut on their way.
    cut_writes: Mutex<Vec<Target>>,
    links: Mutex<Arc<Links>>,
    revoked: AtomicBool,
    pub(crate) actions: AtomicU64,
}

/// What a person authorised at launch.
#[derive(Default)]
pub(crate) struct Terms {
    pub id: String,
    pub process: String,
    pub workspace: PathBuf,
    pub remotes: Vec<String>,
    pub task: Option<String>,
    pub unattended: bool,
    pub scope: Scope,
    pub task_urls: Vec<String>,
    pub unneeded: Vec<(HostPattern, String)>,
    pub placeholders: Vec<Placeholder>,
    pub parent_proxy: Option<InheritedProxy>,
    pub surroundings: Surroundings,
    /// What its sandbox hides by name, which no helper may show it.
    pub hide: Vec<PathBuf>,
    /// The session that this one serves.
    pub parent: Option<Arc<Session>>,
    /// For an agent that no `run` started.
    pub agent: Option<AgentProcess>,
}

impl Session {
    pub(crate) fn new(
        broker: Arc<Broker>,
        journal: Journal,
        terms: Terms,
        ends: Arc<dyn Ends>,
        shared: Option<Shared>,
    ) -> Self {
        let (
            desk,
            answering,
            changed_tools,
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
        let grants = terms.parent.as_ref().map(|parent| parent.grants.clone()).unwrap_or_default();
        let authorised = terms.agent.is_none().into();
        // A stranger may have written the task of an unattended run.
        let task = terms.task.as_deref().filter(|_| !terms.unattended);
        let policy = &broker.rules().policy;
        let own = terms.remotes.iter().flat_map(|remote| policy.repositories_at(remote)).collect();
        Self {
            reading: Reading::new(Memory::new(task, own)),
            pace: Pace::default(),
            is_notifying: false.into(),
            changed_tools,
            authorised,
            nodes: Default::default(),
            shared,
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

    /// With its epoch.
    pub fn policy(&self) -> (Arc<Policy>, u64) {
        let rules = self.broker.rules();
        (rules.policy.clone(), rules.epoch)
    }

    pub fn changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.broker.changes()
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.broker.rules().secrets.contains(name)
    }

    pub fn launch_scope(&self) -> impl Iterator<Item = String> {
        self.terms.scope.entries().map(str::to_owned)
    }

    /// A locked vault cannot tell what is secret, so it shows nothing.
    pub fn redact(&self, text: String) -> String {
        Some(self.broker.rules())
            .filter(|rules| rules.keys.is_some())
            .map(|rules| rules.redact(text))
            .unwrap_or_default()
    }

    pub(crate) fn helpers(&self) -> Vec<Arc<Self>> {
        let mut sessions = self.broker.sessions();
        sessions
            .retain(|session| session.terms.parent.as_ref().is_some_and(|it| it.id() == self.id()));
        sessions
    }

    /// Takes back what was granted for a server whose tools have changed.
    pub(crate) fn lapse(&self, server: &str) {
        let prefix = format!("{server}:");
        let lapsed = self.take_grants(|grants| grants.revoke(|target| target.starts_with(&prefix)));
        if lapsed.and_then(|_| self.forget_answers_about(server)).is_err() {
            self.revoke("what was granted for a changed tool could not be taken back");
        }
    }

    /// Records the targets whose grants `take` ends, and returns how many they are.
    pub(crate) fn take_grants(&self, take: impl Fn(&mut Grants) -> Vec<Target>) -> Reply<usize> {
        let targets = match &self.shared {
            Some(shared) => self.update(shared, |stored| Ok(take(&mut stored.grants)))?,
            None => take(&mut self.grants.lock()),
        };
        for what in targets.iter().map(|target| self.broker.rules().redact(target.to_string())) {
            self.journal.note(Event::GrantRevoked { session: self.id().to_owned(), what });
        }
        Ok(targets.len())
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
        let Terms { id, process, workspace, .. } = &self.terms;
        SessionInfo {
            id: id.clone(),
            process: process.clone(),
            workspace: workspace.clone(),
            task: self.terms.task.clone(),
            revoked: self.is_revoked(),
            paused: self.is_paused(),
            grants: self.grants.lock().info(),
        }
    }

    /// Ends the session's authority and cuts its streams. Works with a dead log.
    pub(crate) fn revoke(&self, why: &str) {
        self.revoke_recording_in(&self.journal, why);
    }

    pub(crate) fn revoke_recording_in(&self, journal: &Journal, why: &str) {
        if !self.revoked.swap(true, Ordering::SeqCst) {
            self.cut();
            self.withdraw_cards(|_| true);
            self.helpers()
                .iter()
                .for_each(|helper| helper.end(Some("the session that it served has ended")));
            journal
                .note(Event::SessionEnded { session: self.id().to_owned(), why: why.to_owned() });
        }
    }

    pub(crate) fn revoke_grant(&self, target: &str) -> Reply<()> {
        if self.take_grants(|grants| grants.revoke(|its| its == target))? == 0 {
            return Err(invalid(format!(
                "this session has no grant for {target:?}; see `esclusa sessions`"
            )));
        }
        Ok(())
    }

    /// Revokes the session, ends its processes and forgets it. With no reason, its launcher has left.
    pub fn end(&self, why: Option<&str>) {
        self.revoke(why.unwrap_or("its process ended"));
        self.ends.tell(control::Event::Read(self.sources_read()));
        self.tell(control::Event::Ended(why.map(str::to_owned)));
        self.ends.stop();
        self.broker.sessions.lock().retain(|session| session.id() != self.id());
        self.broker.touch();
    }

    /// A helper's agent is its parent's.
    pub(crate) fn stop_agent(&self, why: &str) -> Reply<()> {
        let agent = self.terms.parent.as_deref().unwrap_or(self);
        agent.revoke(why);
        agent.leave_the_store()?;
        agent.end(Some(why));
        agent.ends.stop_agent();
        Ok(())
    }

    pub(crate) fn tick(&self, epoch: u64) {
        self.expire_cards();
        self.links().log_out_of_idle_hosts(epoch);
    }

    pub(crate) fn cut(&self) {
        std::mem::take(&mut *self.links.lock()).cut();
    }

    pub(crate) fn links(&self) -> Arc<Links> {
        self.links.lock().clone()
    }

    /// For what a door holds in memory on this session's behalf.
    pub fn room(&self) -> Charge {
        self.memory.open(MEMORY)
    }

    pub(crate) fn spool(&self) -> Spool {
        let charge = self.disk.open(mib(self.broker.rules().policy.limits.spool_mib));
        Spool::new(&self.broker.folders.spool, charge)
    }

    pub(crate) fn next_action_id(&self) -> String {
        format!("{}-{}", self.id(), self.actions.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(crate) fn tell(&self, event: control::Event) {
        self.broker.news.ring();
        match (&self.terms.parent, event) {
            // A helper has no terminal of its own.
            (Some(parent), event) if !matches!(event, control::Event::Ended(_)) => {
                parent.tell(event)
            }
            (_, event) => self.ends.tell(event),
        }
    }

    pub fn is_revoked(&self) -> bool {
        self.revoked.load(Ordering::SeqCst)
    }

    pub(crate) fn halted(&self, rules: &Rules) -> Option<Code> {
        // After a sleep, an action can come before the tick that locks.
        let has_idled = self.broker.member.is_none()
            && self.is_authorised()
            && self.broker.idle_time() >= rules.policy.timers.lock_in_session;
        let is_locking = has_idled || self.broker.locking.load(Ordering::SeqCst);
        let reasons = [
            (self.is_revoked(), Code::SessionRevoked),
            (rules.keys.is_none() || is_locking, Code::VaultLocked),
            (!self.journal.is_writable(), Code::LogUnwritable),
            (!self.is_authorised(), Code::NotAuthorised),
        ];
        reasons.into_iter().find_map(|(holds, code)| holds.then_some(code))
    }

    /// `found` is from the part of the body that waits on disk.
    pub(crate) fn decide(
        &self,
        action: &Action,
        rules: &Rules,
        found: &Carried,
        brief: Option<&Brief>,
    ) -> Decision {
        let is_plea = |code: &Code| {
            *code == Code::NotAuthorised && matches!(action, Action::Plea(Plea::Process(_)))
        };
        let has_changed = |server: &str, tool: &str| {
            self.changed_tools.lock().keys().any(|it| it.0 == server && it.1 == tool)
        };
        let inspect = |meaning: &Meaning| {
            let mut carried = outbound::inspect(action, meaning, rules, &self.protected);
            carried.shapes.extend(&found.shapes);
            Carried { forbidden: carried.forbidden.or(found.forbidden.clone()), ..carried }
        };

        let (none, grants) = (Handling::default(), self.grants.lock().in_force());
        let situation = Situation {
            halted: self.halted(rules).filter(|code| !is_plea(code)),
            named: brief.and_then(|brief| Some(&brief.named.as_ref()?.0)),
            relays: brief.is_some_and(|brief| brief.relays),
            has_changed: &has_changed,
            scope: &self.terms.scope,
            grants: &grants,
            memory: &self.reading.memory,
            is_paused: self.is_paused(),
            handling: brief.map_or(&none, |brief| &brief.waiting.0.handling),
            task_urls: &self.terms.task_urls,
            unneeded: &self.terms.unneeded,
            placeholders: &self.terms.placeholders,
            secrets: &rules.secrets,
            logins: &rules.logins,
            speaks_git: action.http().is_some_and(|request| self.remotes.has_answered(request)),
            nodes: &|service, id| self.nodes.name(service, id),
            inspect: &inspect,
        };
        esclusa_gate::decide(action, &rules.policy, &situation)
    }
}
