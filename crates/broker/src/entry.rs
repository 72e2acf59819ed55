//! What a door hands in: a request, a tunnel, or something that it could not read.

use std::sync::Arc;

use esclusa_gate::{GitCall, Objection};
use esclusa_protocol::{
    Action, Authority, Class, Code, HttpRequest, Refusal, Scheme,
    record::{self, Intent},
};
use http::Response;
use hyper::upgrade::OnUpgrade;

use crate::{Brief, Session, Stream, Tunnel, body::Rest};

impl Session {
    /// `unread` is the request's body, if it has one.
    pub async fn request(
        self: &Arc<Self>,
        request: HttpRequest,
        unread: Option<Stream>,
        upgrade: Option<OnUpgrade>,
    ) -> Result<Response<Stream>, Refusal> {
        // Boxed, so that other requests do not carry their state.
        let rest = match (GitCall::of(&request).map(|(call, _)| call), unread) {
            (Some(GitCall::Push), Some(input)) => {
                return Box::pin(self.push_over_http(request, input)).await;
            }
            (Some(call @ (GitCall::ListForFetch | GitCall::ListForPush)), None) => {
                return Box::pin(self.list_refs(request, call)).await;
            }
            (_, unread) => unread.map_or(Rest::Nothing, Rest::Unread),
        };
        let permit = self.case().clear(Action::Http(request), rest).await?;
        permit.send(self, upgrade).await
    }

    /// For a request that a door made up itself, body and all.
    pub async fn request_for(
        self: &Arc<Self>,
        request: HttpRequest,
        brief: Arc<Brief>,
    ) -> Result<Response<Stream>, Refusal> {
        let permit =
            self.case().briefed(Some(brief)).clear(Action::Http(request), Rest::Nothing).await?;
        permit.send(self, None).await
    }

    pub async fn connect(&self, authority: Authority) -> Result<Tunnel, Refusal> {
        self.case().clear(Action::Tcp(authority), Rest::Nothing).await?.connect(self).await
    }

    /// Records something that a door could not read as one action.
    pub async fn refuse_unreadable(&self, method: &str, url: String, reason: String) -> Refusal {
        self.refuse(method, url, Objection::new(Code::AmbiguousRequest, reason)).await
    }

    /// Records a request for something that a door does not offer.
    pub async fn refuse_unoffered(&self, method: &str, url: String, reason: &str) -> Refusal {
        self.refuse(method, url, Objection::new(Code::DeniedRoute, reason)).await
    }

    /// No lookup leaves, so only one that seems meant to carry data is worth a record.
    pub async fn note_lookup(&self, name: &str) {
        let is_service = Authority::parse(name, Scheme::Https.port())
            .is_ok_and(|site| self.policy().0.service_at(&site).is_some());
        let origin = (!is_service).then(|| self.reading.memory.read().domain_above(name));
        if let Some(origin) = origin.flatten() {
            let why = "this name was made up below a stranger's domain, and was not looked up";
            let (objection, origins) =
                (Objection::new(Code::DeniedRoute, why), self.describe(&[origin]).await);
            self.refuse_from(origins, "LOOKUP", name.to_owned(), objection).await;
        }
    }

    pub async fn refuse(&self, method: &str, url: String, objection: Objection) -> Refusal {
        self.refuse_from(Vec::new(), method, url, objection).await
    }

    async fn refuse_from(
        &self,
        origins: Vec<record::Origin>,
        method: &str,
        url: String,
        objection: Objection,
    ) -> Refusal {
        let (case, rules) = (self.case(), self.broker.rules());
        let shown = |text: String| {
            if rules.keys.is_some() {
                rules.redact(text).chars().take(2048).collect()
            } else {
                "…".to_owned()
            }
        };
        let mut intent = Intent {
            id: case.id.as_str().into(),
            session: self.id().into(),
            class: Class::Unknown,
            targets: Vec::new().into(),
            service: None,
            credential: None,
            verdict: record::Verdict::Deny,
            rule: Some(if self.halted(&rules) == Some(objection.code) { 1 } else { 2 }),
            card: None,
            code: None,
            reason: None,
            named: None,
            doubt: None,
            origins: origins.into(),
            covers: Vec::new().into(),
            request: record::Request {
                method: shown(method.to_owned()).into(),
                url: shown(url),
                command: String::new(),
                body: None,
            },
        };
        self.protected.redact(&mut intent);
        let reason =
            if intent.rule == Some(1) { objection.reason } else { shown(objection.reason) };
        case.refuse(intent, Objection::new(objection.code, reason)).await
    }
}
