//! What a door knows of an action beyond its parameters, and what only a person can give.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use esclusa_gate::{Handling, Named, Source};
use esclusa_protocol::{
    Action, Code, Plea, Refusal,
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
    /// The gateway asks a model for itself, so the conversation is not the agent's.
    pub(crate) is_gateways: bool,
    pub waiting: Waiting,
}

/// What a door and the broker tell each other about one call, which may be several actions.
#[derive(Clone, Default)]
pub struct Waiting(pub(crate) Arc<Notes>);

#[derive(Default)]
pub(crate) struct Notes {
    pub card: Mutex<Option<String>>,
    pub handling: Handling,
    source: Mutex<Option<Arc<Source>>>,
    is_sealed: AtomicBool,
}

impl Waiting {
    pub fn new(handling: Handling) -> Self {
        Self(
            Notes { is_sealed: (!handling.filled.is_empty()).into(), handling, ..Notes::default() }
                .into(),
        )
    }

    /// The one that the call waits for, if any.
    pub fn card(&self) -> Option<String> {
        self.0.card.lock().clone()
    }

    /// Of the last reply.
    pub fn source(&self) -> Option<Arc<Source>> {
        self.0.source.lock().clone()
    }

    pub fn set_source(&self, source: Arc<Source>) {
        *self.0.source.lock() = Some(source);
    }

    /// Whether the caller may have the answer only as a handle.
    pub fn is_sealed(&self) -> bool {
        self.0.is_sealed.load(Ordering::SeqCst)
    }

    pub fn seal(&self) {
        self.0.is_sealed.store(true, Ordering::SeqCst);
    }

    pub fn carries_handles(&self) -> bool {
        !self.0.handling.filled.is_empty()
    }
}

impl Brief {
    pub fn new(
        waiting: &Waiting,
        reason: Option<String>,
        named: Option<(Named, u64)>,
    ) -> Arc<Self> {
        Arc::new(Self { reason, named, waiting: waiting.clone(), ..Self::default() })
    }

    pub fn of_the_gateway(waiting: &Waiting) -> Arc<Self> {
        Arc::new(Self { is_gateways: true, waiting: waiting.clone(), ..Self::default() })
    }
}

impl Session {
    /// A stranger may have written the task of an unattended run.
    pub fn typed_task(&self) -> &str {
        self.terms.task.as_deref().filter(|_| !self.terms.unattended).unwrap_or_default()
    }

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

    /// Returns once a person has closed the card.
    pub async fn show(&self, text: &str, brief: Arc<Brief>) -> Result<(), Refusal> {
        let text = self.policy().0.sanitizer.clone().unwrap_or_default().markdown(text).text;
        match self
            .case()
            .briefed(Some(brief))
            .clear(Action::Plea(Plea::Show(text)), Rest::Nothing)
            .await
        {
            Ok(permit) => {
                permit.spend().1.done();
                Ok(())
            }
            Err(refusal) if refusal.code == Code::DeniedByPerson => Ok(()),
            Err(refusal) => Err(refusal),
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
