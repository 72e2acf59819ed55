//! A user of `esclusa serve` connects an account. The login is finished with that user's own token,
//! so that a link passed to someone else connects nothing.

use std::{collections::HashMap, time::Duration};

use esclusa_gate::policy::{Credential, Flow, Issuer, OAuth, Source};
use esclusa_protocol::control::{Failure, Reply};
use esclusa_store::Expected;
use http::Uri;

use super::Errand;
use crate::{Broker, invalid, journal::after, team::unavailable};

const LOGIN: &str = "login";
const PATIENCE: Duration = Duration::from_mins(15);

pub fn in_a_browser(credential: &Credential) -> Option<(&OAuth, &Uri, Option<&Issuer>)> {
    let Source::OAuth(oauth) = &credential.source else { return None };
    let Flow::Browser { authorize_url, issuer, .. } = &oauth.flow else { return None };
    Some((oauth, authorize_url, issuer.as_ref()))
}

fn not_by_browser(name: &str) -> Failure {
    invalid(format!(
        "the policy has no credential {name:?} of kind `oauth2` with the grant `browser`"
    ))
}

impl Broker {
    /// Returns where to send the browser, which the provider then sends `back`.
    pub fn begin_connecting(&self, name: &str, back: &str) -> Reply<String> {
        let (rules, shelf) = (self.rules(), self.shelf()?);
        let credential = rules.policy.credential(name).ok_or_else(|| not_by_browser(name))?;
        let (oauth, authorize_url, _) =
            in_a_browser(credential).ok_or_else(|| not_by_browser(name))?;
        let errand = Errand { broker: self, rules: &rules, credential, proxy: None };
        let (url, state, verifier) =
            errand.authorize(oauth, authorize_url, back).map_err(|why| invalid(why.reason))?;
        let begun = (name, back, verifier);
        shelf
            .put((LOGIN, &shelf.alias(&state)), &begun, after(PATIENCE), Expected::Nothing)
            .map_err(unavailable)?;
        Ok(url)
    }

    /// `answer` is the query that the browser came back with. Returns the credential's name.
    pub fn finish_connecting(&self, answer: HashMap<String, String>) -> Reply<String> {
        let (rules, shelf) = (self.rules(), self.shelf()?);
        let state = shelf.alias(answer.get("state").map_or("", String::as_str));
        let begun = shelf.get::<(String, String, String)>(LOGIN, &state).map_err(unavailable)?;
        let is_first = shelf.remove(LOGIN, &state).map_err(unavailable)?;
        let unknown = "this user began no such login in the last 15 minutes; connect again";
        let (name, back, verifier) =
            begun.filter(|_| is_first).ok_or(Failure::Refused(unknown.into()))?.value;
        let credential = rules.policy.credential(&name).ok_or_else(|| not_by_browser(&name))?;
        let (oauth, _, issuer) = in_a_browser(credential).ok_or_else(|| not_by_browser(&name))?;
        let errand = Errand { broker: self, rules: &rules, credential, proxy: None };
        self.keep_login(&name, errand.redeem(oauth, issuer, &back, verifier, answer))?;
        Ok(name)
    }
}
