//! One request and the head of its reply, on a pooled or a new connection.

use std::sync::Arc;

use bytes::Bytes;
use esclusa_gate::Objection;
use esclusa_protocol::HttpRequest;
use http::{HeaderValue, Method, Request, Response, Uri, header};
use hyper::body::Incoming;

use super::{
    InheritedProxy, Links, cut_short, dial, failure,
    links::{Link, Origin},
};
use crate::{Stream, body::whole, rules::Rules};

pub struct Exchange<'a> {
    pub request: &'a HttpRequest,
    pub origin: &'a Origin,
    pub links: &'a Arc<Links>,
    pub proxy: Option<&'a InheritedProxy>,
    pub rules: &'a Rules,
}

impl Exchange<'_> {
    pub async fn run(
        &self,
        mut body: Stream,
        repeatable: bool,
    ) -> Result<(Response<Incoming>, Link), Objection> {
        let may_share = !self.request.websocket;
        loop {
            if self.links.is_cut() {
                return Err(cut_short());
            }
            let idle = may_share.then(|| self.links.take_idle(self.origin)).flatten();
            let reused = idle.is_some();
            let mut link = match idle {
                Some(link) => link,
                // Boxed, so that a request on a pooled connection does not carry a handshake's state.
                None => {
                    Box::pin(dial::patiently(
                        &self.origin.authority,
                        self.links.dial(self.origin, may_share, self.proxy, self.rules),
                    ))
                    .await?
                }
            };
            let message = self.message(&link, body).map_err(|error| failure(&error))?;
            let sent = match &mut link {
                Link::One(sender) | Link::Forward(sender, _) => {
                    sender.try_send_request(message).await
                }
                Link::Two(sender) => sender.try_send_request(message).await,
            };
            let mut error = match sent {
                Ok(response) => return Ok((response, link)),
                Err(error) => error,
            };
            // The service may close an idle connection just as it is taken.
            body = match error.take_message() {
                Some(unsent) if reused => unsent.into_body(),
                None if reused
                    && repeatable
                    && !matches!(link, Link::Two(_))
                    && !error.error().is_parse() =>
                {
                    whole(Bytes::new())
                }
                _ => return Err(failure(&error.into_error())),
            };
        }
    }

    fn message(&self, link: &Link, body: Stream) -> Result<Request<Stream>, http::Error> {
        let HttpRequest { method, scheme, authority, path, headers, .. } = self.request;
        let whole_url = |site: &[u8]| {
            Uri::builder()
                .scheme(scheme.name())
                .authority(site)
                .path_and_query(path.clone())
                .build()
        };
        let mut message = Request::new(body);
        *message.method_mut() = Method::clone(method);
        *message.headers_mut() = headers.clone();
        *message.uri_mut() = match link {
            Link::One(_) => path.clone().into(),
            Link::Forward(_, login) => {
                message
                    .headers_mut()
                    .extend(login.clone().map(|login| (header::PROXY_AUTHORIZATION, login)));
                whole_url(authority.to_string().as_bytes())?
            }
            Link::Two(_) => whole_url(
                message
                    .headers_mut()
                    .remove(header::HOST)
                    .as_ref()
                    .map_or(&[], HeaderValue::as_bytes),
            )?,
        };
        Ok(message)
    }
}
