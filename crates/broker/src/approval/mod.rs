//! Cards that wait for a person, and approvals that wait to be spent.

mod answer;
mod card;
mod kept;
mod passkey;
mod posted;

use std::sync::Arc;

use bytes::Bytes;
use esclusa_gate::{Flow, Grant, Meaning, Objection, Question, UnlistedRoute};
use esclusa_protocol::{
    Action, Body, Card, Class, Code, Digest, Plea,
    control::{Event, Reply},
    record::Origin,
};
pub use posted::Posted;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    Brief, Deadline, Session, body::Rest, journal::now, mcp::Changed, rules::Rules, spool::Spool,
    team::store_trouble,
};

#[derive(Default)]
pub struct Desk {
    cards: Vec<Waiting>,
    approvals: Approvals,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Approvals(Vec<Approval>);

pub struct Asking<'a> {
    pub id: &'a str,
    pub action: &'a Action,
    pub rest: &'a Rest,
    pub meaning: &'a Meaning,
    pub question: &'a Question,
    pub rules: &'a Rules,
    pub brief: Option<&'a Brief>,
    pub change: Option<&'a Changed>,
    pub origins: &'a [Origin],
}

/// How a wait ended. With no refusal, the action meets the gate again.
#[derive(Clone, Default)]
pub struct Heard {
    pub card: Option<String>,
    pub refused: Option<Objection>,
}

/// A card stays when its caller leaves, so that a retry can spend the answer.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    pub epoch: u64,
    card: Card,
    /// `None` for a card from another replica, which has only the time written on it.
    #[serde(skip)]
    expiry: Option<Deadline>,
    digest: Digest,
    grants: Vec<Grant>,
    #[serde(skip)]
    route: Option<UnlistedRoute>,
    /// The MCP server that it is about.
    server: Option<String>,
    authorises: bool,
    resumes: bool,
    /// If provenance would ask even with a grant: what a yes settles.
    doubted: Option<Vec<Flow>>,
    /// Of the challenge that a passkey may still answer.
    nonce: Option<Digest>,
    #[serde(skip)]
    body: Shown,
    #[serde(skip)]
    heard: watch::Sender<Heard>,
    /// Its session is shared, and the store does not have it yet.
    #[serde(skip)]
    is_unposted: bool,
}

/// The body, for a person who wants all of it.
#[derive(Clone, Default)]
enum Shown {
    Held(Bytes),
    Spooled(Arc<Spool>),
    /// Only the replica that was sent it has it.
    #[default]
    Elsewhere,
}

/// A yes to exactly these bytes, in this session, under these rules, until then.
#[derive(Clone, Serialize, Deserialize)]
struct Approval {
    card: String,
    server: Option<String>,
    digest: Digest,
    epoch: u64,
    expiry: Deadline,
}

impl Approvals {
    /// Returns the card's id.
    fn spend(&mut self, digest: Digest, epoch: u64) -> Option<String> {
        self.0.retain(|approval| approval.epoch >= epoch && !approval.expiry.has_passed());
        let index = self.0.iter().position(|it| (it.digest, it.epoch) == (digest, epoch))?;
        Some(self.0.swap_remove(index).card)
    }

    fn forget(&mut self, server: &str) {
        self.0.retain(|approval| approval.server.as_deref() != Some(server));
    }
}

impl Session {
    /// Of all who try, at any replica, one gets the card's id.
    pub(crate) fn spend_approval(&self, digest: Digest, epoch: u64) -> Option<String> {
        match &self.shared {
            Some(shared) => self.update(shared, |it| Ok(it.approvals.spend(digest, epoch))).ok()?,
            None => self.desk.lock().approvals.spend(digest, epoch),
        }
    }

    pub(crate) fn ask(&self, asking: &Asking<'_>) -> impl Future<Output = Heard> + use<> {
        let listening = self.put_on_desk(asking).and_then(|(card, heard)| {
            let unposted = |why| Heard { card: None, refused: Some(store_trouble(why)) };
            self.post(&card).map_err(unposted).map(|()| (card, heard))
        });
        let waiting = asking.brief.map(|brief| brief.waiting.clone());
        async move {
            match listening {
                Ok((card, mut heard)) => {
                    let note =
                        |card| waiting.iter().for_each(|it| it.0.card.lock().clone_from(&card));
                    note(Some(card));
                    // The card is dropped once it has spoken, which also ends this wait.
                    let _ = heard.changed().await;
                    note(None);
                    heard.borrow().clone()
                }
                Err(heard) => heard,
            }
        }
    }

    fn put_on_desk(&self, asking: &Asking<'_>) -> Result<(String, watch::Receiver<Heard>), Heard> {
        let Asking { action, meaning, question, rules, .. } = asking;
        let refuse =
            |code, reason| Heard { card: None, refused: Some(Objection::new(code, reason)) };
        let digest = action
            .digest()
            .ok_or_else(|| refuse(Code::AmbiguousRequest, "the body could not be read"))?;
        let mut desk = self.desk.lock();
        // A lock or a revocation since the verdict has already cleared the desk.
        if self.is_revoked() || self.broker.rules().epoch != rules.epoch {
            return Err(Heard::default());
        }
        // Reads of one new host are one question.
        let first_contact = meaning.class == Class::Observe && !question.grants.is_empty();
        let same = |waiting: &&Waiting| {
            waiting.digest == digest || (first_contact && waiting.grants == question.grants)
        };
        if let Some(waiting) = desk.cards.iter().find(same) {
            return Ok((waiting.card.id.clone(), waiting.heard.subscribe()));
        }
        if desk.cards.len() >= rules.policy.limits.cards {
            return Err(refuse(Code::TooManyCards, "too many cards are waiting for this session"));
        }
        let body = match (asking.rest, action.body()) {
            (_, Some(Body::Push(push))) => Shown::Held(push.diff.clone()),
            (Rest::Spooled(spool), _) => Shown::Spooled(spool.clone()),
            (_, Some(Body::Held(bytes))) if !card::hides_body(asking) => Shown::Held(bytes.clone()),
            _ => Shown::Held(Bytes::new()),
        };
        let (heard, listening) = watch::channel(Heard::default());
        let card = card::build(self, asking);
        self.record_card(&card);
        self.tell(Event::Show(card.clone()));
        desk.cards.push(Waiting {
            epoch: rules.epoch,
            card,
            expiry: Some(Deadline::after(rules.policy.timers.card)),
            digest,
            grants: question.grants.clone(),
            route: meaning.unlisted_route.clone(),
            server: meaning.mcp.as_ref().map(|it| it.server.clone()),
            authorises: matches!(action, Action::Plea(Plea::Process(_))),
            resumes: question.resumes(),
            doubted: meaning.provenance.doubt.map(|_| meaning.provenance.flows.clone()),
            nonce: None,
            body,
            heard,
            is_unposted: self.shared.is_some(),
        });
        self.notify();
        Ok((asking.id.to_owned(), listening))
    }

    /// With none, `otherwise` runs before another can be put on the desk.
    pub(crate) fn oldest_card(&self, otherwise: impl FnOnce()) -> Option<Card> {
        let desk = self.desk.lock();
        let oldest = desk.cards.first().map(|waiting| waiting.card.clone());
        if oldest.is_none() {
            otherwise();
        }
        oldest
    }

    pub(crate) fn has_card(&self, id: &str) -> bool {
        self.desk.lock().cards.iter().any(|waiting| waiting.card.id == id)
    }

    /// Their actions meet the gate again.
    pub(crate) fn withdraw_cards(&self, which: impl Fn(&Waiting) -> bool) {
        self.close_cards(which, &Heard::default());
    }

    /// They were about definitions that the server has since changed.
    pub(crate) fn forget_answers_about(&self, server: &str) -> Reply<()> {
        let is_about = |waiting: &Waiting| waiting.server.as_deref() == Some(server);
        let cards = self.card_ids(is_about);
        self.desk.lock().approvals.forget(server);
        self.withdraw_cards(is_about);
        self.shared.iter().try_for_each(|shared| {
            self.update(shared, |stored| {
                stored.approvals.forget(server);
                stored.cards.retain(|posted| !cards.contains(&posted.id));
                Ok(())
            })
        })
    }

    fn card_ids(&self, which: impl Fn(&Waiting) -> bool) -> Vec<String> {
        self.desk.lock().cards.iter().filter(|it| which(it)).map(|it| it.card.id.clone()).collect()
    }

    /// This session or one of its helpers, whichever waits for this card.
    pub fn whose_card(self: &Arc<Self>, id: &str) -> Option<Arc<Self>> {
        let mut family = [self.clone()].into_iter().chain(self.helpers());
        family.find(|session| session.has_card(id))
    }

    pub fn card_of_helper(&self, name: &str) -> Option<String> {
        self.helpers()
            .iter()
            .filter(|helper| helper.terms.process.split(',').next() == Some(name))
            .find_map(|helper| Some(helper.desk.lock().cards.first()?.card.id.clone()))
    }

    pub(crate) fn expire_cards(&self) {
        let refused = Some(Objection::new(Code::NoAnswer, "nobody answered the card in time"));
        let is_late = |waiting: &Waiting| {
            waiting.card.expires <= now() || waiting.expiry.is_some_and(Deadline::has_passed)
        };
        self.close_cards(is_late, &Heard { card: None, refused });
    }

    fn close_cards(&self, which: impl Fn(&Waiting) -> bool, heard: &Heard) {
        for waiting in self.desk.lock().cards.extract_if(.., |waiting| which(waiting)) {
            self.tell(Event::Withdraw(waiting.card.id));
            waiting.heard.send_replace(heard.clone());
        }
    }
}
