//! Git's smart HTTP.

use std::sync::Arc;

use esclusa_gate::GitCall;
use esclusa_git::Advertisement;
use esclusa_protocol::{Action, HttpRequest, Refusal};
use http::{HeaderValue, Response, header};

use super::{LARGEST_LISTING, Remotes, gather, rejection, unreadable};
use crate::{
    Session, Stream,
    body::{MEMORY, Rest, hold, whole},
    submit::refusal,
};

const REPORT: &str = "application/x-git-receive-pack-result";

fn repository_url(request: &HttpRequest) -> Option<String> {
    let (_, path) = GitCall::of(request)?;
    Some(format!("{}://{}{path}", request.scheme.name(), request.authority))
}

impl Remotes {
    pub fn has_answered(&self, request: &HttpRequest) -> bool {
        repository_url(request).is_some_and(|url| self.known.lock().iter().any(|it| it.0 == url))
    }
}

impl Session {
    /// Learns that a repository is there. For a push, the client is asked for a pack that is whole.
    pub(crate) async fn list_refs(
        self: &Arc<Self>,
        mut request: HttpRequest,
        call: GitCall,
    ) -> Result<Response<Stream>, Refusal> {
        let (url, case) = (repository_url(&request).unwrap_or_default(), self.case());
        if call == GitCall::ListForPush {
            request.headers.remove(header::ACCEPT_ENCODING);
        }
        let id = case.id.clone();
        let reply =
            case.clear(Action::Http(request), Rest::Nothing).await?.send(self, None).await?;
        let media_type = reply.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes);
        if !reply.status().is_success()
            || !media_type.is_some_and(|name| name.starts_with(b"application/x-git-"))
        {
            return Ok(reply);
        }
        if call == GitCall::ListForFetch {
            self.remotes.remember(url, None);
            return Ok(reply);
        }
        let (mut head, mut body) = reply.into_parts();
        let listing = hold(&mut body, LARGEST_LISTING, self.memory.open(MEMORY)).await;
        let listing = listing.and_then(|bytes| Advertisement::parse(&bytes).map_err(unreadable));
        let listing = Arc::new(listing.map_err(|why| refusal(&id, why, None))?);
        head.headers.remove(header::CONTENT_LENGTH);
        self.remotes.remember(url, Some(listing.clone()));
        Ok(Response::from_parts(head, whole(listing.for_client().into())))
    }

    pub(crate) async fn push_over_http(
        self: &Arc<Self>,
        mut request: HttpRequest,
        mut input: Stream,
    ) -> Result<Response<Stream>, Refusal> {
        let report = |bytes| {
            let mut reply = Response::new(whole(bytes));
            reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(REPORT));
            reply
        };
        let listing = repository_url(&request).and_then(|url| self.remotes.listing(&url));
        // Git tries the route with an empty request before it sends a large one.
        let Some(read) = gather::push(self, &mut input, listing).await else {
            return Ok(report(Default::default()));
        };
        let (commands, case, body, rest) = read;
        request.headers.remove(header::CONTENT_ENCODING);
        if let Rest::Spooled(spool) = &rest {
            request.headers.insert(header::CONTENT_LENGTH, spool.length().into());
        }
        let is_git = request.headers.get(header::ACCEPT).is_some_and(|accepted| accepted == REPORT);
        request.body = body;
        match (case.clear(Action::Http(request), rest).await, commands) {
            (Ok(permit), _) => permit.send(self, None).await,
            (Err(refusal), Some(commands)) if is_git => Ok(report(rejection(&commands, &refusal))),
            (Err(refusal), _) => Err(refusal),
        }
    }
}
