//! The web console for each user. A request brings the user's token, and meets only their broker.

use std::sync::Arc;

use esclusa_broker::{Broker, Seat, Team};
use esclusa_console::{Link, Site, Users};
use esclusa_doors::Pages;
use esclusa_journal::Journal;
use esclusa_protocol::{
    control::{Failure, Reply, Request},
    record::Answerer,
};
use serde_json::{Value, json};

struct Directory(Arc<Team>);

struct UserLink {
    user: Arc<Broker>,
    _seat: Seat,
}

pub fn pages(team: Arc<Team>) -> Pages {
    let users = Arc::new(Directory(team));
    Arc::new(move |url, request| Site::for_users(users.clone(), url).answer(&request))
}

impl Users for Directory {
    fn link(&self, token: &str) -> Reply<Box<dyn Link>> {
        let user = self.0.user(token)?;
        user.count_request().map_err(|why| Failure::Refused(why.reason))?;
        let seat = user
            .take_seat()
            .ok_or(Failure::Refused("too much is open at once; close a tab".into()))?;
        Ok(Box::new(UserLink { user, _seat: seat }))
    }

    fn journal(&self, token: &str) -> Reply<Journal> {
        self.0.user(token)?.records().map(Journal::of)
    }

    fn has_provider(&self) -> bool {
        self.0.policy().serve.oidc.as_ref().is_some_and(|oidc| oidc.client_id.is_some())
    }

    fn begin_sign_in(&self, back: &str) -> Reply<Value> {
        self.0.begin_sign_in(back).map(|begun| json!(begun))
    }

    fn finish_sign_in(&self, back: &str, code: &str, verifier: &str) -> Reply<String> {
        self.0.finish_sign_in(back, code, verifier)
    }
}

impl Link for UserLink {
    fn exchange(&mut self, request: &Request) -> Reply<Value> {
        let user = &self.user;
        user.gather()?;
        Ok(match request {
            Request::Watch { seen } => json!(user.watch(*seen)),
            Request::Pending => json!(user.pending()),
            Request::PendingBody { id, piece } => {
                json!(hex::encode(user.pending_body(id, *piece)?))
            }
            Request::Answer { id, answer } => {
                let by =
                    Answerer { surface: "web".into(), terminal: None, pid: None, passkey: None };
                json!(user.answer(id, *answer, by, None)?)
            }
            Request::Sessions => json!(Vec::from_iter(user.sessions().iter().map(|it| it.info()))),
            Request::Revoke { session, grant } => json!(user.revoke(session, grant.as_deref())?),
            Request::Stop { session } => json!(user.stop(session)?),
            Request::Lock => json!(user.sessions().iter().try_for_each(|it| user.stop(it.id()))?),
            Request::SecretParts { name } => json!(user.secret_parts(name)?),
            Request::AddSecret { name, value, .. } => json!(user.add_secret(name, value, false)?),
            Request::Claims { selection, most } => json!(user.claims(selection, *most)?),
            Request::ChangeClaims { selection, change } => {
                json!(user.change_claims(selection, *change)?)
            }
            _ => return Err(Failure::Refused("only whoever runs this machine can do that".into())),
        })
    }
}
