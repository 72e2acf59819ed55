//! The page for the users of `esclusa serve`. Nothing is kept between requests, so any replica
//! can answer.

use esclusa_journal::Journal;
use esclusa_protocol::control::{Failure, Reply, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Problem,
    api::{self, Visitor},
    parse,
};
use crate::{Link, Users};

struct Visit<'a> {
    users: &'a dyn Users,
    token: &'a str,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SignIn {
    Key { passphrase: String },
    Code { code: String, verifier: String },
}

pub fn answer(
    users: &dyn Users,
    origin: &str,
    path: &str,
    token: &str,
    body: &[u8],
) -> Result<Option<Value>, Problem> {
    let back = format!("{origin}/");
    Ok(Some(match path {
        "/hello" => json!({ "users": true, "provider": users.has_provider() }),
        "/provider" => users.begin_sign_in(&back)?,
        "/sign-in" => {
            let token = match parse(body)? {
                SignIn::Key { passphrase } => passphrase.trim().to_owned(),
                SignIn::Code { code, verifier } => users.finish_sign_in(&back, &code, &verifier)?,
            };
            users.link(&token).map_err(|why| match why {
                Failure::NeedsProof => Failure::Refused("that is no user's key; check it".into()),
                Failure::Locked => {
                    Failure::Unavailable("the operator has locked esclusa; try again later".into())
                }
                why => why,
            })?;
            json!({ "token": token })
        }
        "/api" => {
            let reply = api::answer(&Visit { users, token }, parse(body)?);
            // What a long wait brought back is not for a key that has since been replaced.
            users.link(token)?;
            reply?
        }
        _ => return Ok(None),
    }))
}

impl Visitor for Visit<'_> {
    fn exchange(&self, request: &Request) -> Reply<Value> {
        self.watching_link()?.exchange(request)
    }

    fn watching_link(&self) -> Reply<Box<dyn Link>> {
        self.users.link(self.token)
    }

    fn journal(&self) -> Reply<Journal> {
        let _counted = self.watching_link()?;
        self.users.journal(self.token)
    }
}
