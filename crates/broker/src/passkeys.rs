//! The passkeys that a person has registered, and whether to believe one.

use esclusa_protocol::{
    Digest,
    control::{Failure, Reply},
    passkey::{Assertion, Passkey, Proof},
};
use serde::{Deserialize, Serialize};

use crate::{
    Broker, invalid,
    rules::{PASSKEYS, document, set_document},
};

const MOST: usize = 16;
const LONGEST_NAME: usize = 64;
const LONGEST_PART: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Stored {
    passkey: Passkey,
    counter: u32,
}

pub fn refused(why: &str) -> Failure {
    Failure::Refused(format!("the passkey was not accepted: {why}; the card still waits"))
}

impl Broker {
    pub fn passkeys(&self) -> Reply<Vec<Passkey>> {
        let stored: Vec<Stored> = self.with_vault(|vault| document(vault, PASSKEYS))?;
        Ok(stored.into_iter().map(|it| it.passkey).collect())
    }

    pub fn add_passkey(&self, mut passkey: Passkey) -> Reply<()> {
        passkey.name = passkey.name.trim().to_owned();
        if !(1..=LONGEST_NAME).contains(&passkey.name.chars().count()) {
            return Err(invalid(format!("give the passkey a name of 1 to {LONGEST_NAME} letters")));
        }
        let unusable = |why| invalid(format!("this passkey cannot be used: {why}; try another"));
        if passkey.id.len().max(passkey.public_key.len()) > LONGEST_PART {
            return Err(unusable("it is too long"));
        }
        passkey.verifier().map_err(unusable)?;
        self.change_passkeys(|all| {
            if all.iter().any(|it| it.passkey.name == passkey.name || it.passkey.id == passkey.id) {
                return Err(invalid("that passkey, or one of that name, is registered already"));
            }
            if all.len() >= MOST {
                return Err(invalid(format!("there are {MOST} passkeys already; remove one")));
            }
            let (name, key) = (&passkey.name, passkey.fingerprint());
            self.record_vault_change(format!("added the passkey {name}, with the key {key}"))?;
            all.push(Stored { passkey, counter: 0 });
            Ok(())
        })
    }

    pub fn remove_passkey(&self, id: &str) -> Reply<()> {
        self.change_passkeys(|all| {
            let index = all.iter().position(|it| hex::encode(&it.passkey.id) == id);
            let gone = all.remove(index.ok_or_else(|| invalid("that passkey is not registered"))?);
            self.record_vault_change(format!("removed the passkey {}", gone.passkey.name))
        })
    }

    pub(crate) fn accept_assertion(
        &self,
        action: Digest,
        nonce: Digest,
        assertion: Assertion,
    ) -> Reply<Proof> {
        let Assertion { authenticator_data, client_data, .. } = &assertion;
        if authenticator_data.len().max(client_data.len()) > LONGEST_PART {
            return Err(refused("what it signed is too long"));
        }
        self.change_passkeys(|all| {
            let stored = all.iter_mut().find(|it| it.passkey.id == assertion.id);
            let stored = stored.ok_or_else(|| refused("it is not registered"))?;
            let proof = Proof { action, nonce, passkey: stored.passkey.clone(), assertion };
            let attested = proof.check().map_err(refused)?;
            // Every port of localhost shares its passkeys, and an agent may serve a page on one.
            if !self.rules().consoles.listen_on(attested.port).map_err(invalid)? {
                return Err(refused("it was used on another site"));
            }
            // A passkey that is synced between devices always says zero.
            if stored.counter > 0 && attested.counter <= stored.counter {
                return Err(refused("its counter went back, so it may have been copied"));
            }
            stored.counter = attested.counter;
            Ok(proof)
        })
    }

    fn change_passkeys<T>(&self, change: impl FnOnce(&mut Vec<Stored>) -> Reply<T>) -> Reply<T> {
        self.with_vault(|vault| {
            let mut all = document(vault, PASSKEYS)?;
            let result = change(&mut all)?;
            set_document(vault, PASSKEYS, &all).map(|()| result)
        })
    }
}
