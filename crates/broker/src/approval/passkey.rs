//! Cards that only a passkey approves.

use esclusa_protocol::{
    Digest,
    control::{Failure, Reply},
    passkey::{Assertion, Challenge, Proof, challenge},
};

use super::Waiting;
use crate::{Broker, Session, invalid, passkeys::refused};

pub const WHERE_TO_GO: &str = "this needs your passkey; approve it in `esclusa console --web`";

impl Broker {
    /// It replaces the card's earlier challenge.
    pub fn challenge(&self, id: &str) -> Reply<Challenge> {
        let passkeys = Vec::from_iter(self.passkeys()?.iter().map(|it| hex::encode(&it.id)));
        if passkeys.is_empty() {
            return Err(Failure::Refused("there is no passkey; add one under Credentials".into()));
        }
        let mut nonce = Digest([0; 32]);
        getrandom::fill(&mut nonce.0).map_err(invalid)?;
        let issue = |waiting: &mut Waiting| {
            waiting.nonce = Some(nonce);
            hex::encode(challenge(waiting.digest, nonce))
        };
        let issued = self.sessions().iter().find_map(|session| session.on_card(id, issue));
        Ok(Challenge { challenge: issued.ok_or_else(|| Failure::no_card(id))?, passkeys })
    }
}

impl Session {
    /// A challenge is spent by any try.
    pub(super) fn prove_by_passkey(&self, id: &str, given: Option<Assertion>) -> Reply<Proof> {
        let assertion = given.ok_or_else(|| Failure::Refused(WHERE_TO_GO.into()))?;
        let spend = |waiting: &mut Waiting| (waiting.digest, waiting.nonce.take());
        let (action, nonce) = self.on_card(id, spend).ok_or_else(|| Failure::no_card(id))?;
        let nonce = nonce.ok_or_else(|| refused("its challenge is spent"))?;
        self.broker.accept_assertion(action, nonce, assertion)
    }
}
