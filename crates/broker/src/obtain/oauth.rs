//! OAuth 2 access tokens, from a client's secret or a refresh token.

use std::{borrow::Cow, time::Duration};

use esclusa_gate::{
    Objection,
    policy::{ClientAuth, Flow, OAuth},
};
use esclusa_protocol::{Code, record::Event};
use esclusa_vault::Secret;
use http::{StatusCode, header};
use oauth2::{
    AuthType, ClientId, ClientSecret, EndpointNotSet, EndpointSet, ErrorResponse, HttpRequest,
    HttpResponse, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
    basic::{BasicClient, BasicTokenResponse},
};
use serde_json::{Map, Value};

use super::{Errand, Fresh, unavailable};
use crate::{
    admin::Epoch,
    execute::Courier,
    invalid,
    journal::{after, now},
    rules::plain,
};

/// For a token whose life is not stated.
const USUAL_LIFE: Duration = Duration::from_hours(1);
/// The standard's error, and GitHub's.
const REVOKED: [&str; 2] = ["invalid_grant", "bad_refresh_token"];

pub type Client =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// A vault entry from a login that gave no refresh token.
pub struct SoleAccessToken<'a> {
    pub expiry: u64,
    pub token: &'a str,
}

impl<'a> SoleAccessToken<'a> {
    pub fn read(entry: &'a str) -> Option<Self> {
        let (expiry, token) = entry.strip_prefix("access-token:")?.split_once(':')?;
        Some(Self { expiry: expiry.parse().ok()?, token })
    }

    pub fn entry(issued: &BasicTokenResponse) -> String {
        let expiry = after(issued.expires_in().unwrap_or(Duration::MAX));
        format!("access-token:{expiry}:{}", issued.access_token().secret())
    }
}

impl Errand<'_> {
    pub(super) fn oauth_token(&self, oauth: &OAuth, secret: &str) -> Result<Fresh, Objection> {
        if let Some(SoleAccessToken { expiry, token }) = SoleAccessToken::read(secret) {
            let life = expiry.checked_sub(now()).ok_or_else(|| self.expired())?;
            return Ok(Fresh { value: token.to_owned(), life: Duration::from_millis(life) });
        }
        let courier = self.courier(&oauth.token_url)?;
        let call = |request| call(&courier, request);
        let issued = if oauth.flow == Flow::ClientCredentials {
            let client =
                self.client(oauth)?.set_client_secret(ClientSecret::new(secret.trim().into()));
            let request = client.exchange_client_credentials().add_scopes(scopes(oauth));
            let request = parameters(oauth)
                .fold(request, |it, (name, value)| it.add_extra_param(name, value));
            request.request(&call).map_err(|error| self.refused(error))?
        } else {
            self.refresh(oauth, secret, &call)?
        };
        let life = issued.expires_in().unwrap_or(USUAL_LIFE);
        Ok(Fresh { value: issued.access_token().secret().clone(), life })
    }

    fn refresh(
        &self,
        oauth: &OAuth,
        stored: &str,
        call: &impl Fn(HttpRequest) -> Result<HttpResponse, Objection>,
    ) -> Result<BasicTokenResponse, Objection> {
        // From here until it is stored, the new refresh token exists nowhere else.
        let _keeps_vault_open = self.broker.refreshing.read();
        let name = &self.credential.name;
        let lease = self.broker.leases.of(name);
        let unsaved = lease.unsaved.lock().clone().filter(|(replaces, _)| replaces == stored);
        let token = RefreshToken::new(unsaved.map_or(stored.trim().to_owned(), |it| it.1));
        self.stored(name)?;
        let client = self.client(oauth)?;
        let request = resource(oauth)
            .fold(client.exchange_refresh_token(&token), |it, (name, value)| {
                it.add_extra_param(name, value)
            });
        let issued = request.request(call).map_err(|error| self.refused(error))?;

        let next = issued.refresh_token().unwrap_or(&token).secret();
        if next != stored.trim() {
            *lease.unsaved.lock() = Some((stored.to_owned(), next.clone()));
            let saved = self.broker.change(Epoch::Same, |vault| {
                // A person may have logged in anew meanwhile.
                if plain(vault, name) == Some(stored) {
                    vault.set_secret(name, Secret::new(next.clone())).map_err(invalid)?;
                    self.broker.leases.remember(name, stored);
                    self.broker.note(Event::SecretChanged {
                        name: name.clone(),
                        removed: false,
                        user: self.broker.user(),
                    });
                }
                Ok(())
            });
            saved.map_err(|why| {
                unavailable(format!("the new refresh token was not stored: {why}"))
            })?;
        }
        Ok(issued)
    }

    pub(super) fn client(&self, oauth: &OAuth) -> Result<Client, Objection> {
        let url = TokenUrl::new(oauth.token_url.to_string()).map_err(unavailable)?;
        let client = BasicClient::new(ClientId::new(oauth.client_id.clone())).set_token_uri(url);
        let client = client.set_auth_type(match oauth.client_auth {
            ClientAuth::Basic => AuthType::BasicAuth,
            ClientAuth::Body => AuthType::RequestBody,
        });
        Ok(match &oauth.client_secret {
            Some(entry) => {
                client.set_client_secret(ClientSecret::new(self.stored(entry)?.trim().into()))
            }
            None => client,
        })
    }

    pub(super) fn courier(&self, url: &http::Uri) -> Result<Courier<'_>, Objection> {
        let event =
            Event::Obtaining { credential: self.credential.name.clone(), from: url.to_string() };
        let receipt = self.broker.journal().and_then(|journal| journal.receipt(event));
        Courier::new(receipt.map_err(unavailable)?, self.rules, self.proxy).map_err(unavailable)
    }

    fn expired(&self) -> Objection {
        let (name, remedy) = (&self.credential.name, self.credential.remedy());
        Objection::new(
            Code::LoginRequired,
            format!("the grant of {name} has expired or was revoked; a person can run {remedy}"),
        )
    }

    /// Only the error's code is passed on, since its description may quote what was sent.
    pub(super) fn refused(
        &self,
        error: RequestTokenError<Objection, impl ErrorResponse>,
    ) -> Objection {
        let name = &self.credential.name;
        let code = match error {
            RequestTokenError::Request(why) => return why,
            RequestTokenError::ServerResponse(error) => {
                serde_json::to_value(error).unwrap_or_default()
            }
            RequestTokenError::Parse(..) | RequestTokenError::Other(_) => Value::Null,
        };
        match error_code(&code) {
            Some(code) if REVOKED.contains(&code) => self.expired(),
            Some(code) => unavailable(format!(
                "the token endpoint of {name} answered `{code}`; check its settings"
            )),
            None => unavailable(format!(
                "the token endpoint of {name} gave no token; check its settings"
            )),
        }
    }
}

pub fn error_code(reply: &Value) -> Option<&str> {
    let is_word = |code: &&str| {
        code.len() < 40 && code.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
    };
    reply["error"].as_str().filter(is_word)
}

pub fn scopes(oauth: &OAuth) -> impl Iterator<Item = Scope> {
    oauth.scopes.iter().cloned().map(Scope::new)
}

/// For the first request of a grant.
pub fn parameters(oauth: &OAuth) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    oauth.parameters.iter().map(|(name, value)| (name.into(), value.into())).chain(resource(oauth))
}

/// For every request.
pub fn resource(oauth: &OAuth) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    oauth.resource.iter().map(|resource| ("resource".into(), resource.into()))
}

/// Large providers depart from the standard: GitHub sends errors with status 200, Microsoft
/// quotes its numbers, Slack has token types of its own, and Twitch lists its scopes.
pub fn call(courier: &Courier<'_>, request: HttpRequest) -> Result<HttpResponse, Objection> {
    let mut reply = courier.call(request)?;
    let Ok(mut fields) = serde_json::from_slice::<Map<String, Value>>(reply.body()) else {
        return Ok(reply);
    };
    if fields.contains_key("error") && !fields.contains_key("access_token") {
        *reply.status_mut() = StatusCode::BAD_REQUEST;
    }
    fields.retain(|name, value| name != "scope" && !value.is_null() && *value != "");
    fields.insert("token_type".into(), "bearer".into());
    for (_, value) in fields.iter_mut().filter(|it| ["expires_in", "interval"].contains(&&**it.0)) {
        if let Some(seconds) = value.as_f64().or_else(|| value.as_str()?.parse().ok()) {
            *value = (seconds as u64).into();
        }
    }
    reply.headers_mut().remove(header::CONTENT_TYPE);
    *reply.body_mut() = Value::Object(fields).to_string().into();
    Ok(reply)
}
