//! What a door knows of an action beyond its parameters, and what only a person can give.

use std::sync::{Arc, atomic::Ordering};

use esclusa_gate::Named;
use esclusa_protocol::{
    Action, Plea, Refusal,
    record::{AUTHORITY, Event},
};
use parking_lot::Mutex;

use crate::{Session, body::Rest};

#[derive(Default)]
pub struct Brief {
    /// The agent's own words on why.
    pub reason: Option<String>,
    /// With the epoch of the policy that it was read from.
    pub named: Option<(Named, u64)>,
    /// The request carries an MCP message that has a permit of its own.
    pub(crate) relays: bool,
    pub waiting: Waiting,
}

/// The card that a call waits for, if any.
#[derive(Clone, Default)]
pub struct Waiting(pub(crate) Arc<Mutex<Option<String>>>);

impl Waiting {
    pub fn card(&self) -> Option<String> {
        self.0.lock().clone()
    }
}

impl Brief {
    pub fn new(
        waiting: &Waiting,
        reason: Option<String>,
        named: Option<(Named, u64)>,
    ) -> Arc<Self> {
        Arc::new(Self { reason, named, relays: false, waiting: waiting.clone() })
    }
}

impl Session {
    pub fn is_authorised(&self) -> bool {
        self.authorised.load(Ordering::SeqCst)
    }

    /// Asks a person once.
    pub async fn authorise(&self, waiting: &Waiting) -> Result<(), Refusal> {
        let Some(process) = self.terms.agent.clone().filter(|_| !self.is_authorised()) else {
            return Ok(());
        };
        let case = self.case().briefed(Some(Brief::new(waiting, None, None)));
        case.clear(Action::Plea(Plea::Process(process)), Rest::Nothing).await?.spend().1.done();
        self.announce();
        Ok(())
    }

    /// Done as the card is answered, so that the yes lasts even if no call is waiting for it.
    pub(crate) fn announce(&self) {
        if !self.authorised.swap(true, Ordering::SeqCst) {
            let (session, what) = (self.id().to_owned(), AUTHORITY.into());
            self.journal.note(Event::Granted { session, what, until: None });
            self.broker.changes.send_replace(());
        }
    }

    /// Returns once the vault holds this secret, which the person types elsewhere.
    pub async fn request_secret(&self, name: String, brief: Arc<Brief>) -> Result<(), Refusal> {
        let permit = self
            .case()
            .briefed(Some(brief))
            .clear(Action::Plea(Plea::Secret(name)), Rest::Nothing)
            .await?;
        permit.spend().1.done();
        Ok(())
    }
}
