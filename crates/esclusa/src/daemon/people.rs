//! Who has shown that they are a person, and who is an agent.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use esclusa_broker::{Broker, steady};
use esclusa_protocol::{
    control::{Failure, Key, Reply},
    record::Answerer,
};
use esclusa_sandbox::{Process, TerminalId};
use parking_lot::Mutex;

const FREE_TRIES: u32 = 3;
const LONGEST_PENALTY: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct People {
    terminals: Mutex<HashMap<TerminalId, u64>>,
    era: AtomicU64,
    /// Wrong passphrases in a row, and when the next may be tried.
    failures: Mutex<(u32, Option<Instant>)>,
    /// The first process of each sandbox, and each agent outside one; true for the former.
    agents: Mutex<Vec<(Weak<Process>, bool)>>,
}

pub fn answerer(surface: &str, peer: &Process) -> Answerer {
    let terminal = peer.terminal().map(|terminal| terminal.to_string());
    Answerer { surface: surface.into(), terminal, pid: peer.pid().ok(), passkey: None }
}

impl People {
    pub fn check(&self, broker: &Broker, proof: &Key) -> Reply<()> {
        let mut failures = self.failures.lock();
        if let Some(wait) =
            failures.1.and_then(|until| until.checked_duration_since(Instant::now()))
        {
            return Err(Failure::Refused(format!(
                "too many wrong passphrases; try again in {} s",
                wait.as_secs() + 1
            )));
        }
        if broker.is_passphrase(proof)? {
            *failures = (0, None);
            return Ok(());
        }
        let penalty = failures
            .0
            .checked_sub(FREE_TRIES)
            .map(|over| Duration::from_secs(1 << over.min(8)).min(LONGEST_PENALTY));
        *failures = (failures.0.saturating_add(1), penalty.map(|penalty| Instant::now() + penalty));
        Err(Failure::Refused("the passphrase is wrong; try again".into()))
    }

    /// Never the terminal of an agent outside a sandbox: its orphans are there too.
    pub fn remember(&self, peer: &Process) {
        let is_shared =
            |terminal| self.agents(false).iter().any(|it| it.terminal() == Some(terminal));
        let terminal = peer.terminal().filter(|terminal| !is_shared(*terminal));
        self.terminals.lock().extend(terminal.map(|terminal| (terminal, steady())));
    }

    pub fn remembers(&self, peer: &Process, memory: Duration) -> bool {
        let mut terminals = self.terminals.lock();
        terminals.retain(|_, since| Duration::from_millis(steady() - *since) < memory);
        peer.terminal().is_some_and(|terminal| terminals.contains_key(&terminal))
    }

    pub fn era(&self) -> u64 {
        self.era.load(Ordering::SeqCst)
    }

    /// Terminals, and connections that are still open.
    pub fn forget(&self) {
        self.era.fetch_add(1, Ordering::SeqCst);
        self.terminals.lock().clear();
    }

    pub fn add_agent(&self, process: &Arc<Process>, confined: bool) {
        let mut agents = self.agents.lock();
        agents.retain(|(agent, _)| agent.strong_count() > 0);
        agents.push((Arc::downgrade(process), confined));
        drop(agents);
        if let Some(terminal) = process.terminal().filter(|_| !confined) {
            self.terminals.lock().remove(&terminal);
        }
    }

    /// Whether it descends from an agent of that kind. No sandbox can see the control socket;
    /// this holds even if one somehow does.
    pub fn is_agent(&self, peer: &Process, confined: bool) -> bool {
        let is_above = |agent: &Arc<Process>| {
            peer.descends_from(agent).unwrap_or_else(|_| agent.pid().is_ok())
        };
        self.agents(confined).iter().any(is_above)
    }

    fn agents(&self, confined: bool) -> Vec<Arc<Process>> {
        self.agents
            .lock()
            .iter()
            .filter(|it| it.1 == confined)
            .filter_map(|it| it.0.upgrade())
            .collect()
    }
}
