//! Every answer of the API that is not a success.

use esclusa_broker::Stream;
use esclusa_gate::Objection;
use esclusa_protocol::{Code, control::Failure};
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use serde_json::{Value, json};

use crate::mcp::Halt;

pub struct Problem {
    status: StatusCode,
    body: Box<Value>,
    header: Option<(HeaderName, String)>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, reason: impl ToString) -> Self {
        Self {
            status,
            body: json!({ "code": code, "reason": reason.to_string() }).into(),
            header: None,
        }
    }

    pub fn unreadable(why: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "unreadable", why)
    }

    pub fn invalid(why: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", why)
    }

    /// Also for what is another user's.
    pub fn missing(why: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", why)
    }

    pub fn unavailable(why: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", why)
    }

    pub fn no_token() -> Self {
        let why = "the token is missing, wrong, expired or revoked; get a new one";
        Self::new(StatusCode::UNAUTHORIZED, "no-token", why)
            .with(header::WWW_AUTHENTICATE, "Bearer")
    }

    pub fn crowded() -> Self {
        let why = "this user has too many requests, tunnels or bytes under way at once; close some";
        Self::new(StatusCode::TOO_MANY_REQUESTS, "too-many-at-once", why)
    }

    pub fn wrong_method(allowed: String) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "wrong-method", format!("use {allowed}"))
            .with(header::ALLOW, allowed)
    }

    /// The connection stays open, since Git and others send the password only after this.
    pub fn of_a_proxy(mut self) -> Self {
        if self.status == StatusCode::UNAUTHORIZED {
            self.status = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
            return self.with(header::PROXY_AUTHENTICATE, "Basic realm=\"esclusa\"");
        }
        self
    }

    fn with(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.header = Some((name, value.into()));
        self
    }

    pub fn into_response(self) -> Response<Stream> {
        let Self { status, body, header: more } = self;
        let mut response = super::done(status, &body);
        response.headers_mut().extend(
            more.and_then(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))),
        );
        response
    }
}

fn status_of(code: Code) -> StatusCode {
    match code {
        Code::VaultLocked | Code::LogUnwritable | Code::StoreUnavailable => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        Code::Unreachable | Code::UpstreamFailed => StatusCode::BAD_GATEWAY,
        Code::InvalidArguments => StatusCode::UNPROCESSABLE_ENTITY,
        Code::TooFast => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::FORBIDDEN,
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NeedsProof => Self::no_token(),
            Failure::Locked => Objection::new(
                Code::VaultLocked,
                "the operator has locked esclusa; try again later",
            )
            .into(),
            Failure::Refused(why) => Self::new(StatusCode::FORBIDDEN, "refused", why),
            Failure::Invalid(why) => Self::invalid(why),
            Failure::Unavailable(why) => Self::unavailable(why),
        }
    }
}

impl From<Objection> for Problem {
    fn from(Objection { code, reason }: Objection) -> Self {
        Self::new(status_of(code), &code.to_string(), reason)
    }
}

impl From<Halt> for Problem {
    fn from(halt: Halt) -> Self {
        let (status, body) = match halt {
            Halt::Refused(refusal) => (status_of(refusal.code), json!(refusal)),
            Halt::Pending { id, card } => (StatusCode::ACCEPTED, json!({ "id": id, "card": card })),
        };
        Self { status, body: body.into(), header: None }
    }
}
