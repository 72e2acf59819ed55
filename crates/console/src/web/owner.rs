//! The page for whoever has the vault's passphrase.

use std::sync::Arc;

use esclusa_audit::Paths;
use esclusa_journal::Journal;
use esclusa_protocol::control::{Reply, Request};
use serde::Deserialize;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::{
    Problem,
    api::{self, Call, Visitor},
    logins::{Login, Logins},
    parse,
};
use crate::{Gateway, Link};

pub struct Owner {
    gateway: Arc<dyn Gateway>,
    log: Paths,
    pub logins: Logins,
}

struct Visit<'a>(&'a Owner, &'a Login);

#[derive(Deserialize)]
struct SignIn {
    passphrase: Zeroizing<String>,
}

impl Owner {
    pub fn new(gateway: Arc<dyn Gateway>, log: Paths) -> Self {
        Self { gateway, log, logins: Logins::default() }
    }

    pub fn answer(&self, path: &str, token: &str, body: &[u8]) -> Result<Option<Value>, Problem> {
        Ok(Some(match path {
            "/hello" => json!({ "users": false, "provider": false }),
            "/sign-in" => {
                let SignIn { passphrase } = parse(body)?;
                let person = self.logins.check(&*self.gateway, &passphrase)?;
                json!({ "token": self.logins.admit(person, &self.log)? })
            }
            "/api" => {
                let login = self.logins.find(token)?;
                let reply = self.call(&login, parse(body)?);
                // What a long wait brought back is not for someone who has since been signed out.
                login.stands()?;
                reply?
            }
            _ => return Ok(None),
        }))
    }

    fn call(&self, login: &Login, call: Call) -> Result<Value, Problem> {
        match call {
            Call::AddPasskey { passphrase, passkey } => {
                let mut person = self.logins.check(&*self.gateway, &passphrase)?;
                Ok(person.link.call(&Request::AddPasskey(passkey))?)
            }
            Call::Verify {} => {
                flush(login);
                api::to_json(esclusa_audit::verify(&self.log, None))
            }
            Call::SignOut {} => {
                login.leave();
                Ok(Value::Null)
            }
            call => api::answer(&Visit(self, login), call),
        }
    }
}

impl Visitor for Visit<'_> {
    fn exchange(&self, request: &Request) -> Reply<Value> {
        self.1.call(request)
    }

    fn watching_link(&self) -> Reply<Box<dyn Link>> {
        self.0.gateway.connect()
    }

    fn journal(&self) -> Reply<Journal> {
        flush(self.1);
        Ok(self.1.journal.clone())
    }
}

fn flush(login: &Login) {
    // A log that cannot be written can still be read.
    let _ = login.call::<()>(&Request::Flush);
}
