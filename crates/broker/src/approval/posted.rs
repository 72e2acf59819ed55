//! The cards of a shared session. Whether one is open is told by the session's own row, so that an
//! answer and all that it gives are one write.

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_protocol::{
    Answer,
    control::{Failure, Reply},
};
use esclusa_store::Expected;
use serde::{Deserialize, Serialize};

use super::{Shown, Waiting, answer::Settled};
use crate::{
    Session,
    journal::now,
    team::{Stored, unavailable},
};

const CARD: &str = "card";
const LARGEST_BODY: usize = 1 << 20;
/// How long a closed card is listed, so that every replica learns its answer.
const LINGER: u64 = 60_000;

#[derive(Serialize, Deserialize)]
pub struct Posted {
    pub id: String,
    epoch: u64,
    expires: u64,
    /// With the card that it was given to.
    answer: Option<(Answer, String)>,
}

impl Settled<'_> {
    pub(super) fn apply(&self, stored: &mut Stored) -> Reply<()> {
        let is_open = |card: &Posted| card.answer.is_none() && now() < card.expires;
        if !stored.cards.iter().any(|card| card.id == self.id && is_open(card)) {
            return Err(Failure::no_card(self.id));
        }
        for card in stored.cards.iter_mut().filter(|card| is_open(card)) {
            if card.id == self.id || self.others.contains(&card.id) {
                (card.answer, card.expires) = (Some((self.answer, self.id.to_owned())), now());
            }
        }
        stored.grants.extend(&self.grants);
        stored.approvals.0.extend(self.approval.clone());
        Ok(())
    }
}

impl Session {
    /// Lets every replica show and answer a card that was just put on the desk.
    pub(super) fn post(&self, id: &str) -> Reply<()> {
        let Some(shared) = &self.shared else { return Ok(()) };
        let _one_at_a_time = self.answering.lock();
        let copy = |waiting: &mut Waiting| {
            let Waiting { epoch, is_unposted, .. } = *waiting;
            let content =
                || (serde_json::json!(waiting), waiting.body.clone(), epoch, waiting.card.expires);
            is_unposted.then(content)
        };
        let Some((content, body, epoch, expires)) = self.on_card(id, copy).flatten() else {
            return Ok(());
        };
        let post = || {
            let content = (content, body.whole().map(|bytes| BASE64_STANDARD.encode(bytes)));
            let shelf = self.broker.shelf()?;
            shelf.put((CARD, id), &content, expires, Expected::Anything).map_err(unavailable)?;
            self.update(shared, |stored| {
                stored.cards.retain(|card| now() < card.expires + LINGER);
                stored.cards.push(Posted { id: id.to_owned(), epoch, expires, answer: None });
                Ok(())
            })
        };
        post().inspect_err(|_| self.withdraw_cards(|waiting| waiting.card.id == id))
    }

    /// Makes the desk agree with the store.
    pub(crate) fn copy_cards(&self, posted: &[Posted]) -> Reply<()> {
        let is_listed = |waiting: &Waiting| posted.iter().any(|card| card.id == waiting.card.id);
        self.withdraw_cards(|waiting| !waiting.is_unposted && !is_listed(waiting));
        for Posted { id, epoch, expires, answer } in posted {
            if let Some((answer, answered)) = answer {
                self.close_answered(id, *answer, answered);
            } else if self.on_card(id, |waiting| waiting.is_unposted = false).is_none()
                && *epoch == self.broker.rules().epoch
                && now() < *expires
                && let Some(row) = self.broker.shelf()?.get(CARD, id).map_err(unavailable)?
            {
                let (mut waiting, body): (Waiting, Option<String>) = row.value;
                let body = body.and_then(|body| BASE64_STANDARD.decode(body).ok());
                waiting.body = body.map_or(Shown::Elsewhere, |bytes| Shown::Held(bytes.into()));
                self.desk.lock().cards.push(waiting);
                self.broker.news.ring();
            }
        }
        Ok(())
    }
}

impl Shown {
    /// If it is small enough to share.
    fn whole(&self) -> Option<Vec<u8>> {
        let mut whole = Vec::new();
        match self {
            Self::Held(bytes) if bytes.len() <= LARGEST_BODY => whole.extend(bytes),
            Self::Held(_) | Self::Elsewhere => return None,
            Self::Spooled(spool) => {
                for number in 0.. {
                    let piece = spool.piece(number).ok().filter(|_| whole.len() <= LARGEST_BODY)?;
                    if piece.is_empty() {
                        break;
                    }
                    whole.extend(piece);
                }
            }
        }
        Some(whole)
    }
}
