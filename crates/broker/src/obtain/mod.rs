//! Gets what a credential sends when the vault does not hold it: a command's output, or a token.

mod command;
mod connect;
mod discovery;
mod github;
mod lease;
mod login;
mod mcp;
mod oauth;
mod registration;

use std::{sync::Arc, thread, time::Duration};

pub(crate) use command::{Surroundings, is_under, output_of, prepare};
pub(crate) use connect::in_a_browser;
use esclusa_gate::{
    Objection,
    policy::{Credential, Source},
};
use esclusa_protocol::Code;
pub(crate) use lease::Leases;
pub(crate) use oauth::SoleAccessToken;

use crate::{Broker, Session, admin::Epoch, execute::InheritedProxy, rules::Rules};

/// A value, and how long it may be used.
struct Fresh {
    value: String,
    life: Duration,
}

/// One renewal. It has a thread of its own, so that it ends well even if its caller has gone.
struct Errand<'a> {
    broker: &'a Broker,
    rules: &'a Rules,
    credential: &'a Credential,
    proxy: Option<&'a InheritedProxy>,
}

impl Session {
    /// By the time that this returns, the broker's rules scrub the value.
    pub(crate) async fn obtain(
        self: &Arc<Self>,
        credential: &Arc<Credential>,
        rules: &Arc<Rules>,
    ) -> Result<Arc<str>, Objection> {
        let lease = self.broker.leases.of(&credential.name);
        if let Some(known) = lease.known(rules.epoch) {
            return known;
        }
        let turn = lease.turn().await;
        if let Some(known) = lease.known(rules.epoch) {
            return known;
        }
        let (session, credential, rules) = (self.clone(), credential.clone(), rules.clone());
        let (done, result) = tokio::sync::oneshot::channel();
        let renew = move || {
            let (broker, proxy) = (&*session.broker, session.terms.parent_proxy.as_ref());
            let errand = Errand { broker, rules: &rules, credential: &credential, proxy };
            let _ = done.send(lease.settle(errand.renew(&session.terms.surroundings), rules.epoch));
            drop(turn);
        };
        thread::Builder::new().spawn(renew).map_err(unavailable)?;
        result.await.map_err(unavailable)?
    }
}

impl Errand<'_> {
    fn renew(&self, surroundings: &Surroundings) -> Result<Fresh, Objection> {
        let rotates = matches!(self.credential.source, Source::OAuth(_));
        let _turn = rotates
            .then(|| self.broker.take_turn(&self.credential.name))
            .transpose()
            .map_err(unavailable)?;
        let secret = match &self.credential.command {
            Some(command) => self.run(command, surroundings)?,
            None => Fresh { value: self.stored(&self.credential.name)?, life: Duration::MAX },
        };
        self.guard(&secret.value)?;
        let token = match &self.credential.source {
            Source::Token | Source::Aws(_) | Source::SshKey => return Ok(secret),
            Source::OAuth(oauth) => self.oauth_token(oauth, &secret.value)?,
            Source::GithubApp(app) => self.installation_token(app, &secret.value)?,
        };
        self.guard(&token.value)?;
        // Renewed early, so that no token expires on its way.
        let margin = (token.life / 4).min(Duration::from_mins(2));
        Ok(Fresh { life: token.life - margin, ..token })
    }

    /// As the vault has it now: another errand may have replaced it since the verdict.
    fn stored(&self, name: &str) -> Result<String, Objection> {
        let missing = || {
            let why = format!("the vault has no secret named {name}; a person can add it");
            Objection::new(Code::MissingSecret, why)
        };
        let rules = self.broker.rules();
        if rules.epoch != self.rules.epoch {
            return Err(changed());
        }
        rules.secret(name).map(|secret| secret.to_string()).ok_or_else(missing)
    }

    /// Has the value scrubbed from now on.
    fn guard(&self, value: &str) -> Result<(), Objection> {
        let name = &self.credential.name;
        if self.rules.secret(name).is_some_and(|stored| **stored == *value) {
            return Ok(());
        }
        let remember = |_: &mut _| {
            self.broker.leases.remember(name, value);
            Ok(())
        };
        self.broker.change(Epoch::Same, remember).map_err(unavailable)
    }
}

pub(crate) fn changed() -> Objection {
    unavailable("the policy or the vault changed while the secret was being fetched")
}

fn unavailable(why: impl std::fmt::Display) -> Objection {
    Objection::new(Code::SecretUnavailable, why.to_string())
}
