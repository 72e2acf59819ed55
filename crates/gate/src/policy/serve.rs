//! The `[serve]` table: who the users of `esclusa serve` are, and how much each may take.

use std::time::Duration;

use esclusa_protocol::Scheme;
use serde::{Deserialize, Deserializer, de::Error};

use super::web_url;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Serve {
    /// Where users reach it, if that is not the address that it listens on.
    #[serde(deserialize_with = "site")]
    pub url: Option<String>,
    /// Where a provider sends a browser back after a user has connected an account.
    #[serde(deserialize_with = "page")]
    pub redirect_url: Option<String>,
    pub oidc: Option<Oidc>,
    #[serde(with = "humantime_serde")]
    pub session_life: Duration,
    /// How long a user can look an action up. The log keeps it regardless.
    #[serde(with = "humantime_serde")]
    pub journal_life: Duration,
    pub sessions: usize,
    pub requests_per_minute: usize,
    pub requests_at_once: usize,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    #[serde(deserialize_with = "issuer")]
    pub issuer: String,
    pub audience: String,
    /// The web console's own client at the provider.
    pub client_id: Option<String>,
    /// The vault entry that holds it.
    pub client_secret: Option<String>,
}

impl Default for Serve {
    fn default() -> Self {
        Self {
            url: None,
            redirect_url: None,
            oidc: None,
            session_life: Duration::from_hours(1),
            journal_life: Duration::from_hours(30 * 24),
            sessions: 100,
            requests_per_minute: 6000,
            requests_at_once: 256,
        }
    }
}

/// As a browser spells an origin.
fn site<'a, D: Deserializer<'a>>(given: D) -> Result<Option<String>, D::Error> {
    let (scheme, authority, url) = web_url(&String::deserialize(given)?).map_err(Error::custom)?;
    if url.path() != "/" || url.query().is_some() {
        return Err(Error::custom("write only the site, as in https://esclusa.example.com"));
    }
    Ok(Some(format!("{}://{}", scheme.name(), authority.site(scheme))))
}

fn page<'a, D: Deserializer<'a>>(given: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(given)?;
    web_url(&text).map(|_| Some(text.trim().to_owned())).map_err(Error::custom)
}

fn issuer<'a, D: Deserializer<'a>>(given: D) -> Result<String, D::Error> {
    let text = String::deserialize(given)?;
    match web_url(&text).map_err(Error::custom)? {
        (Scheme::Https, ..) => Ok(text.trim().to_owned()),
        _ => Err(Error::custom("an issuer's URL begins with https://")),
    }
}
