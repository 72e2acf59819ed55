//! Users from an OpenID Connect provider: its signed tokens, and the web console's sign-in there.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use esclusa_gate::policy::Oidc;
use esclusa_protocol::{
    control::{Failure, Reply},
    record::Event,
};
use http::Request;
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Validation,
    jwk::{Jwk, PublicKeyUse},
};
use oauth2::{
    CsrfToken, PkceCodeChallenge,
    url::{Url, form_urlencoded},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Identity, Team, common::Common};
use crate::{execute::Courier, invalid, pace::LastMinute};

const KEYS_LAST: Duration = Duration::from_mins(10);
/// Anyone can send a token with an unknown key, and must not be able to flood the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(5);
/// Each costs a record and a call, and needs no token.
const SIGN_INS_A_MINUTE: usize = 120;
const CLOCK_SKEW: u64 = 30;

#[derive(Default)]
pub struct Provider {
    known: Mutex<Option<Arc<Known>>>,
    tried: Mutex<Option<Instant>>,
    sign_ins: LastMinute,
}

struct Known {
    metadata: Metadata,
    keys: Vec<Jwk>,
    since: Instant,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
    authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    email: Option<String>,
}

/// The page keeps the last two until the browser is back.
#[derive(Serialize)]
pub struct SignIn {
    url: String,
    state: String,
    verifier: String,
}

fn trouble(why: impl std::fmt::Display) -> Failure {
    Failure::Unavailable(format!("the OpenID Connect provider cannot be used: {why}"))
}

impl Team {
    pub(super) fn identify(&self, common: &Common, token: &str) -> Reply<Identity> {
        let oidc = common.whole_policy.serve.oidc.as_ref().ok_or(Failure::NeedsProof)?;
        let header = jsonwebtoken::decode_header(token).map_err(|_| Failure::NeedsProof)?;
        let fits = |key: &&Jwk| {
            (header.kid.is_none() || key.common.key_id == header.kid)
                && key.common.public_key_use != Some(PublicKeyUse::Encryption)
        };
        let known = self.provider(oidc, |known| known.keys.iter().any(|key| fits(&key)))?;
        let mut checks = Validation::new(header.alg);
        checks.set_issuer(&[&oidc.issuer]);
        checks.set_audience(&Vec::from_iter(oidc.client_id.iter().chain([&oidc.audience])));
        checks.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (checks.validate_nbf, checks.leeway) = (true, CLOCK_SKEW);
        let keys = known.keys.iter().filter(fits).flat_map(DecodingKey::from_jwk);
        // Whoever can read a symmetric key can sign with it.
        let mut keys = keys.filter(|key| key.family() != AlgorithmFamily::Hmac);
        let claims = keys.find_map(|key| jsonwebtoken::decode::<Claims>(token, &key, &checks).ok());
        let Claims { sub, email } = claims
            .map(|it| it.claims)
            .filter(|it| !it.sub.is_empty())
            .ok_or(Failure::NeedsProof)?;
        // An address can be changed or given to someone else, so it only adorns the name.
        let name = email.map_or_else(|| sub.clone(), |email| format!("{email} ({sub})"));
        Ok(Identity { id: format!("{} {sub}", oidc.issuer), name })
    }

    pub fn begin_sign_in(&self, back: &str) -> Reply<SignIn> {
        let (known, client, _) = self.console_client()?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let state = CsrfToken::new_random().into_secret();
        let query = [
            ("response_type", "code"),
            ("scope", "openid email"),
            ("client_id", &client),
            ("redirect_uri", back),
            ("state", &state),
            ("code_challenge", challenge.as_str()),
            ("code_challenge_method", "S256"),
        ];
        let endpoint = https(known.metadata.authorization_endpoint.as_deref())?;
        let url = Url::parse_with_params(endpoint, query).map_err(trouble)?.into();
        Ok(SignIn { url, state, verifier: verifier.into_secret() })
    }

    /// Returns the user's ID token.
    pub fn finish_sign_in(&self, back: &str, code: &str, verifier: &str) -> Reply<String> {
        if !self.provider.sign_ins.admits(SIGN_INS_A_MINUTE) {
            return Err(Failure::Unavailable(
                "too many are signing in; try again in a minute".into(),
            ));
        }
        let (known, client, secret) = self.console_client()?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", back),
            ("client_id", &client),
            ("code_verifier", verifier),
        ];
        let secret = secret.as_deref().map(|secret| ("client_secret", secret.trim()));
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .extend_pairs(secret)
            .finish();
        let request = Request::post(https(known.metadata.token_endpoint.as_deref())?)
            .header("content-type", "application/x-www-form-urlencoded")
            .header("content-length", form.len());
        let token = self.fetch::<Value>(request, form)?["id_token"].as_str().map(str::to_owned);
        token.ok_or_else(|| Failure::Refused("the provider gave no token; sign in again".into()))
    }

    /// With its id and any secret.
    fn console_client(&self) -> Reply<(Arc<Known>, String, Option<String>)> {
        let common = self.catch_up()?;
        let oidc = common.whole_policy.serve.oidc.as_ref();
        let (oidc, id) = oidc
            .and_then(|it| Some((it, it.client_id.clone()?)))
            .ok_or_else(|| invalid("`[serve.oidc]` has no `client_id`"))?;
        let secret = oidc.client_secret.as_ref().and_then(|name| common.lent.get(name)).cloned();
        Ok((self.provider(oidc, |_| true)?, id, secret))
    }

    /// Keys that are too old serve nobody, even if new ones cannot be had.
    fn provider(&self, oidc: &Oidc, suffices: impl Fn(&Known) -> bool) -> Reply<Arc<Known>> {
        let fresh =
            || {
                self.provider.known.lock().clone().filter(|it| {
                    it.metadata.issuer == oidc.issuer && it.since.elapsed() < KEYS_LAST
                })
            };
        if let Some(known) = fresh().filter(|known| suffices(known)) {
            return Ok(known);
        }
        let mut tried = self.provider.tried.lock();
        if tried.is_none_or(|then| then.elapsed() >= BETWEEN_FETCHES) {
            let fetched = self.discover(oidc);
            *tried = Some(Instant::now());
            *self.provider.known.lock() = Some(fetched?.into());
        }
        fresh().ok_or_else(|| trouble("its keys could not be fetched a moment ago"))
    }

    fn discover(&self, oidc: &Oidc) -> Reply<Known> {
        let url = format!("{}/.well-known/openid-configuration", oidc.issuer.trim_end_matches('/'));
        let metadata: Metadata = self.fetch(Request::get(url), String::new())?;
        if metadata.issuer != oidc.issuer {
            return Err(trouble(format!(
                "it calls itself {:?}; write that as the `issuer`",
                metadata.issuer
            )));
        }
        let set: Value =
            self.fetch(Request::get(https(Some(&metadata.jwks_uri))?), String::new())?;
        // A key of a kind that is not known here must not spoil the others.
        let keys =
            set["keys"].as_array().into_iter().flatten().flat_map(Jwk::deserialize).collect();
        Ok(Known { metadata, keys, since: Instant::now() })
    }

    fn fetch<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        body: String,
    ) -> Reply<T> {
        let (request, rules) =
            (request.body(body.into_bytes()).map_err(trouble)?, self.operator.rules());
        let event = Event::Obtaining {
            credential: "OpenID Connect".into(),
            from: request.uri().to_string(),
        };
        let courier = Courier::new(self.operator.journal()?.receipt(event)?, &rules, None)
            .map_err(trouble)?;
        let reply = courier.send(request).map_err(trouble)?;
        serde_json::from_slice(reply.body())
            .map_err(|_| trouble(format!("its answer ({}) cannot be read", reply.status())))
    }
}

fn https(url: Option<&str>) -> Reply<&str> {
    url.filter(|url| url.starts_with("https://"))
        .ok_or_else(|| trouble("one of its endpoints is missing, or is not https"))
}
