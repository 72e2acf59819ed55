//! The console as a web page. This answers requests; the binary does the listening.

mod api;
mod files;
mod logins;
mod owner;
mod shown;
mod users;

use std::sync::Arc;

use esclusa_audit::Paths;
use esclusa_protocol::control::Failure;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Gateway, Users};
use owner::Owner;

const GUARDS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; worker-src 'none'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Site {
    origin: String,
    audience: Audience,
}

enum Audience {
    Owner(Owner),
    Users(Arc<dyn Users>),
}

/// Why a request was not carried out.
struct Problem(StatusCode, String);

impl Site {
    /// The most that a request may carry.
    pub const LONGEST_BODY: usize = 256 << 10;

    pub fn new(gateway: Arc<dyn Gateway>, log: Paths, port: u16) -> Self {
        Self {
            origin: format!("http://localhost:{port}"),
            audience: Audience::Owner(Owner::new(gateway, log)),
        }
    }

    pub fn for_users(users: Arc<dyn Users>, origin: String) -> Self {
        Self { origin, audience: Audience::Users(users) }
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// It may wait for the daemon. The body is `None` if it was too long, or broke off.
    pub fn answer(&self, request: &Request<Option<Vec<u8>>>) -> Response<Vec<u8>> {
        let mut response = self.route(request).unwrap_or_else(|Problem(status, error)| {
            let mut response = json_response(json!({ "error": error }));
            *response.status_mut() = status;
            response
        });
        let guard =
            |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
        response.headers_mut().extend(GUARDS.map(guard));
        response
    }

    /// Drops the logins that have ended, and with them the key that reads the log.
    pub fn sweep(&self) {
        if let Audience::Owner(owner) = &self.audience {
            owner.logins.sweep();
        }
    }

    fn route(&self, request: &Request<Option<Vec<u8>>>) -> Result<Response<Vec<u8>>, Problem> {
        let (headers, path) = (request.headers(), request.uri().path());
        let elsewhere = |status| Problem(status, format!("the console is at {}", self.origin()));
        if only(headers, header::HOST) != self.origin.split_once("://").map(|(_, host)| host)
            || request.uri().authority().is_some()
        {
            return Err(elsewhere(StatusCode::MISDIRECTED_REQUEST));
        }
        if request.method() == Method::GET {
            let (kind, text) = files::find(path).ok_or_else(|| elsewhere(StatusCode::NOT_FOUND))?;
            return Ok(response(kind, text.into()));
        }
        if request.method() != Method::POST || only(headers, header::ORIGIN) != Some(&self.origin) {
            return Err(elsewhere(StatusCode::FORBIDDEN));
        }
        let too_long = || Problem(StatusCode::PAYLOAD_TOO_LARGE, "that is over 256 KiB".into());
        let body = request.body().as_deref().ok_or_else(too_long)?;
        // No cookie: a browser would send it to every port of the host.
        let token =
            only(headers, header::AUTHORIZATION).unwrap_or_default().trim_start_matches("Bearer ");
        let reply = match &self.audience {
            Audience::Owner(owner) => owner.answer(path, token, body)?,
            Audience::Users(users) => users::answer(&**users, &self.origin, path, token, body)?,
        };
        reply.map(json_response).ok_or_else(|| elsewhere(StatusCode::NOT_FOUND))
    }
}

fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// The parser's own message could quote a secret.
fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Problem> {
    let unreadable = |_| Problem::invalid("that request cannot be read; reload the page");
    serde_json::from_slice(body).map_err(unreadable)
}

fn json_response(mut value: Value) -> Response<Vec<u8>> {
    shown::make_visible(&mut value, false);
    response("application/json", value.to_string().into())
}

fn response(kind: &'static str, body: Vec<u8>) -> Response<Vec<u8>> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

impl Problem {
    fn invalid(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }

    fn signed_out() -> Self {
        Self(StatusCode::UNAUTHORIZED, "sign in first".into())
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Locked | Failure::NeedsProof => Self::signed_out(),
            Failure::Refused(why) => Self(StatusCode::FORBIDDEN, why),
            Failure::Invalid(why) => Self::invalid(why),
            Failure::Unavailable(why) => Self(StatusCode::SERVICE_UNAVAILABLE, why),
        }
    }
}
