//! What a person's answer does.

use esclusa_gate::{Objection, policy};
use esclusa_protocol::{
    Answer, Card, Code, Field, Visible,
    control::{self, Failure, Reply},
    passkey::Assertion,
    record::{Answerer, Event},
};

use super::{Approval, Heard, Shown, Waiting};
use crate::{
    Broker, Deadline, Session, grants::Grants, invalid, journal::after, scrub::Sought, spool::PIECE,
};

/// All that one answer changes.
pub(super) struct Settled<'a> {
    pub id: &'a str,
    pub answer: Answer,
    pub grants: Grants,
    pub approval: Option<Approval>,
    /// The cards that it makes needless.
    pub others: Vec<String>,
}

impl<'a> Settled<'a> {
    fn new(id: &'a str, answer: Answer) -> Self {
        Self { id, answer, grants: Grants::default(), approval: None, others: Vec::new() }
    }
}

impl Broker {
    pub fn pending(&self) -> Vec<Card> {
        let cards = |session: &Session| {
            let desk = session.desk.lock();
            Vec::from_iter(desk.cards.iter().filter(|it| !it.is_unposted).map(|it| it.card.clone()))
        };
        self.sessions().iter().flat_map(|session| cards(session)).collect()
    }

    pub fn pending_body(&self, id: &str, piece: u64) -> Reply<Vec<u8>> {
        let body = self
            .sessions()
            .iter()
            .find_map(|session| session.on_card(id, |waiting| waiting.body.clone()));
        let bytes = match body.ok_or_else(|| Failure::no_card(id))? {
            Shown::Held(bytes) => {
                bytes.chunks(PIECE).nth(piece as usize).unwrap_or_default().to_vec()
            }
            Shown::Elsewhere => {
                return Err(invalid(
                    "this body is over 1 MiB, and only the replica that holds it can show it",
                ));
            }
            Shown::Spooled(spool) => spool.piece(piece).map_err(invalid)?.to_vec(),
        };
        let rules = self.rules();
        Ok(rules
            .keys
            .as_ref()
            .ok_or(Failure::Locked)?
            .scrubber
            .scrub(&bytes, Sought::All)
            .into_owned())
    }

    pub fn answer(
        &self,
        id: &str,
        answer: Answer,
        by: Answerer,
        assertion: Option<Assertion>,
    ) -> Reply<()> {
        let sessions = self.sessions();
        sessions
            .iter()
            .find(|session| session.on_card(id, |_| ()).is_some())
            .ok_or_else(|| Failure::no_card(id))?
            .answer(id, answer, by, assertion)
    }
}

impl Session {
    pub fn answer(
        &self,
        id: &str,
        answer: Answer,
        mut by: Answerer,
        assertion: Option<Assertion>,
    ) -> Reply<()> {
        // One answer at a time, so that a card cannot be approved twice.
        let _answering = self.answering.lock();
        self.expire_cards();
        let copy = |waiting: &mut Waiting| {
            (waiting.card.clone(), waiting.grants.clone(), waiting.route.clone())
        };
        let (card, grants, route) = self.on_card(id, copy).ok_or_else(|| Failure::no_card(id))?;
        if card.with_passkey.iter().any(|choice| choice.answer == answer) {
            by.passkey = Some(Box::new(self.prove_by_passkey(id, assertion)?));
        } else if !card.choices.iter().any(|choice| choice.answer == answer) {
            return Err(Failure::Refused(
                "this card does not offer that answer; approve it once, or deny it".into(),
            ));
        }
        let answered = Event::Answered {
            id: id.to_owned(),
            session: self.id().to_owned(),
            answer,
            by: Some(by),
        };
        if !answer.approves() {
            self.journal.note(answered);
            return match answer {
                Answer::Stop => self.stop_agent("a person denied an action and stopped the agent"),
                _ => self.settle(&Settled::new(id, answer)),
            };
        }

        self.journal.commit(answered)?;
        let rules = self.broker.rules();
        let policy = rules.policy.clone();
        let mut settled = Settled::new(id, answer);
        match (answer, &route) {
            (Answer::Session, _) => {
                for grant in &grants {
                    self.journal.commit(Event::Granted {
                        session: self.id().to_owned(),
                        what: rules.redact(grant.target.to_string()),
                        until: Some(after(policy.timers.grant)),
                    })?;
                    settled.grants.add(grant.clone(), &policy);
                }
            }
            (Answer::Always, _) => {
                self.broker.edit_policy(|text, _| policy::with_scope(text, &grants))?;
            }
            (Answer::Classify(class), Some(route)) => {
                self.broker
                    .edit_policy(|text, current| policy::with_route(text, current, route, class))?;
            }
            _ => {}
        }
        let widens = matches!(answer, Answer::Session | Answer::Always);
        let read = |waiting: &mut Waiting| {
            let Waiting { digest, epoch, .. } = *waiting;
            let (server, expiry) =
                (waiting.server.clone(), Deadline::after(policy.timers.approval));
            let approval = Approval { server, card: id.to_owned(), digest, epoch, expiry };
            ((waiting.doubted.is_some() || !widens).then_some(approval), waiting.resumes)
        };
        let (approval, resumes) = self.on_card(id, read).ok_or_else(|| Failure::no_card(id))?;
        let others = self.card_ids(|other| match answer {
            _ if other.card.id == id => false,
            _ if widens => {
                !other.grants.is_empty() && other.grants.iter().all(|grant| grants.contains(grant))
            }
            Answer::Classify(_) => other.route == route,
            _ => resumes && other.resumes,
        });
        self.settle(&Settled { approval, others, ..settled })?;
        self.broker.touch();
        Ok(())
    }

    fn settle(&self, settled: &Settled<'_>) -> Reply<()> {
        if let Some(shared) = &self.shared {
            return self.update(shared, |stored| settled.apply(stored));
        }
        self.grants.lock().extend(&settled.grants);
        self.desk.lock().approvals.0.extend(settled.approval.clone());
        for id in [settled.id].into_iter().chain(settled.others.iter().map(String::as_str)) {
            self.close_answered(id, settled.answer, settled.id);
        }
        Ok(())
    }

    /// `answered` is the card that the person saw, which may have settled this one too.
    pub(super) fn close_answered(&self, id: &str, answer: Answer, answered: &str) {
        let waiting = self.desk.lock().cards.extract_if(.., |it| it.card.id == id).next();
        let Some(waiting) = waiting else { return };
        let mut heard = Heard { card: Some(answered.to_owned()), refused: None };
        if !answer.approves() {
            heard.refused =
                Some(Objection::new(Code::DeniedByPerson, "a person saw this action and said no"));
        } else if id == answered {
            if waiting.authorises {
                self.announce();
            }
            if let Some(flows) = &waiting.doubted {
                self.reading.memory.write().clear(flows);
            }
            if waiting.resumes && self.is_paused() {
                self.resume();
            }
        }
        self.tell(control::Event::Withdraw(id.to_owned()));
        waiting.heard.send_replace(heard);
        if waiting.authorises && !answer.approves() {
            // Or each of its calls would ask again.
            self.revoke("a person did not authorise its process");
        }
    }

    /// Shows a card once more, with why its answer could not be carried out.
    pub fn ask_again(&self, id: &str, why: &str) {
        if let Some(mut card) = self.on_card(id, |waiting| waiting.card.clone()) {
            card.fields.insert(
                0,
                Field { label: "failed".into(), lines: why.lines().map(Visible::new).collect() },
            );
            self.tell(control::Event::Show(card));
        }
    }

    pub(super) fn on_card<T>(&self, id: &str, read: impl FnOnce(&mut Waiting) -> T) -> Option<T> {
        self.desk.lock().cards.iter_mut().find(|waiting| waiting.card.id == id).map(read)
    }
}
