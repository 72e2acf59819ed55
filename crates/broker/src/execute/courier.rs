//! The daemon's own calls, to token endpoints and witnesses. They leave as an agent's would.

use std::{borrow::Borrow, sync::Arc, time::Duration};

use esclusa_audit::Receipt;
use esclusa_gate::Objection;
use esclusa_protocol::{Authority, Body, Code, HttpRequest, Scheme};
use http::{HeaderValue, Request, Response, header};
use http_body_util::{BodyExt, Limited};
use tokio::runtime::Runtime;

use super::{InheritedProxy, Links, exchange::Exchange, links::Origin};
use crate::{BoxError, body::whole, rules::Rules};

const PATIENCE: Duration = Duration::from_mins(1);
const LARGEST_REPLY: usize = 1 << 20;

pub struct Courier<'a> {
    runtime: Runtime,
    rules: &'a Rules,
    proxy: Option<&'a InheritedProxy>,
}

impl<'a> Courier<'a> {
    pub fn new(
        _receipt: impl Borrow<Receipt>,
        rules: &'a Rules,
        proxy: Option<&'a InheritedProxy>,
    ) -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { runtime, rules, proxy })
    }

    pub fn call(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, Objection> {
        let site = request.uri().host().unwrap_or_default().to_owned();
        self.send(request).map_err(|why| {
            Objection::new(Code::SecretUnavailable, format!("{site} gave no token: {why}"))
        })
    }

    /// Blocks. It follows no redirect, and never repeats a request.
    pub fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, BoxError> {
        let links = Arc::default();
        self.runtime.block_on(async {
            let reply = tokio::time::timeout(PATIENCE, self.exchange(request, &links)).await;
            links.cut();
            reply?
        })
    }

    async fn exchange(
        &self,
        request: Request<Vec<u8>>,
        links: &Arc<Links>,
    ) -> Result<Response<Vec<u8>>, BoxError> {
        let (mut head, body) = request.into_parts();
        let site = head.uri.authority().ok_or("the URL has no host")?.as_str();
        head.headers.insert(header::HOST, site.try_into()?);
        head.headers.insert(header::USER_AGENT, HeaderValue::from_static("esclusa"));
        let request = HttpRequest {
            method: head.method,
            scheme: Scheme::Https,
            authority: Authority::parse(site, Scheme::Https.port())?,
            path: head.uri.path_and_query().ok_or("the URL has no path")?.clone(),
            headers: head.headers,
            websocket: false,
            body: Body::Unread,
        };
        let Self { rules, proxy, .. } = *self;
        let origin = Origin {
            scheme: request.scheme,
            authority: request.authority.clone(),
            epoch: rules.epoch,
        };
        let exchange = Exchange { request: &request, origin: &origin, links, proxy, rules };
        let (reply, _link) = exchange.run(whole(body.into()), false).await?;
        let (head, body) = reply.into_parts();
        Ok(Response::from_parts(
            head,
            Limited::new(body, LARGEST_REPLY).collect().await?.to_bytes().into(),
        ))
    }
}
