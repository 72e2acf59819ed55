//! What a person's answer does.

use esclusa_gate::{Objection, policy};
use esclusa_protocol::{
    Answer, Card, Code, Field, Visible,
    control::{self, Failure, Reply},
    passkey::Assertion,
    record::{Answerer, Event},
};

use super::{Approval, Heard, Shown, Waiting};
use crate::{Broker, Session, invalid, journal::after, scrub::Sought, spool::PIECE};

impl Broker {
    pub fn pending(&self) -> Vec<Card> {
        let cards = |session: &Session| {
            session.desk.lock().cards.iter().map(|waiting| waiting.card.clone()).collect::<Vec<_>>()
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
        let is_this = |waiting: &Waiting| waiting.card.id == id;
        let mut heard = Heard { card: Some(id.to_owned()), refused: None };
        if !answer.approves() {
            self.journal.note(answered);
            if answer == Answer::Stop {
                self.stop_agent("a person denied an action and stopped the agent");
            }
            heard.refused =
                Some(Objection::new(Code::DeniedByPerson, "a person saw this action and said no"));
            let authorises = self.on_card(id, |waiting| waiting.authorises);
            self.close_cards(is_this, &heard);
            if authorises == Some(true) {
                // Or each of its calls would ask again.
                self.revoke("a person did not authorise its process");
            }
            return Ok(());
        }

        self.journal.commit(answered)?;
        let rules = self.broker.rules();
        let policy = rules.policy.clone();
        match (answer, &route) {
            (Answer::Session, _) => {
                for grant in &grants {
                    self.journal.commit(Event::Granted {
                        session: self.id().to_owned(),
                        what: rules.redact(grant.target.to_string()),
                        until: Some(after(policy.timers.grant)),
                    })?;
                    self.grants.add(grant.clone(), &policy);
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
        let mut desk = self.desk.lock();
        let waiting = desk
            .cards
            .iter()
            .position(is_this)
            .map(|index| desk.cards.remove(index))
            .ok_or_else(|| Failure::no_card(id))?;
        if waiting.doubted.is_some() || !matches!(answer, Answer::Session | Answer::Always) {
            let Waiting { digest, epoch, .. } = waiting;
            desk.approvals.push(Approval {
                server: waiting.server.clone(),
                card: id.to_owned(),
                digest,
                epoch,
                expiry: after(policy.timers.approval),
            });
        }
        drop(desk);
        if waiting.authorises {
            self.announce();
        }
        if let Some(flows) = &waiting.doubted {
            self.reading.memory.write().clear(flows);
        }
        if waiting.resumes {
            self.resume();
        }
        self.tell(control::Event::Withdraw(id.to_owned()));
        waiting.heard.send_replace(heard.clone());

        // Other cards that this answer settles too.
        let settled = |other: &Waiting| match answer {
            Answer::Session | Answer::Always => {
                !other.grants.is_empty() && other.grants.iter().all(|grant| grants.contains(grant))
            }
            Answer::Classify(_) => other.route == route,
            _ => waiting.resumes && other.resumes,
        };
        self.close_cards(settled, &heard);
        self.broker.touch();
        Ok(())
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
