//! The SDK's streamable HTTP, with every request an action of the session's.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use esclusa_gate::{Objection, policy::web_url};
use esclusa_protocol::{Body, Code, HttpRequest};

use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, Uri};

use rmcp::{
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::streamable_http_client::{
        StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
        StreamableHttpError, StreamableHttpPostResponse,
    },
};

use super::listener;
use crate::{
    Brief, Session, Stream,
    body::{LARGEST_HELD, hold},
    events::{Events, events, has_events},
    execute::failure,
};

const SESSION_ID: &str = "mcp-session-id";

type Error = StreamableHttpError<Objection>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub struct Carrier {
    session: Arc<Session>,
    is_forgotten: Arc<AtomicBool>,
}

pub fn transport(
    session: &Arc<Session>,
    url: &Uri,
    is_forgotten: Arc<AtomicBool>,
) -> StreamableHttpClientTransport<Carrier> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.to_string());
    // Otherwise the SDK would send a call a second time, by itself.
    config.reinit_on_expired_session = false;
    StreamableHttpClientTransport::with_client(
        Carrier { session: session.clone(), is_forgotten },
        config,
    )
}

pub fn is_from_carrier(error: &(dyn std::error::Error + 'static)) -> bool {
    error.is::<Error>()
}

pub fn objection(error: &(dyn std::error::Error + 'static)) -> Objection {
    match error.downcast_ref::<Error>() {
        Some(Error::Client(objection)) => objection.clone(),
        Some(Error::SessionExpired) => Objection::new(
            Code::Unreachable,
            "the server has ended this session; call again for a new one",
        ),
        _ => failure(error),
    }
}

impl Carrier {
    async fn send(
        &self,
        method: Method,
        url: &str,
        id: Option<Arc<str>>,
        custom: Headers,
        body: Bytes,
    ) -> Result<Response<Stream>, Error> {
        let invalid = |why: String| Error::Client(Objection::new(Code::UpstreamFailed, why));
        let (scheme, authority, url) = web_url(url).map_err(invalid)?;
        let mut headers: HeaderMap = custom.into_iter().collect();
        let is_post = method == Method::POST;
        let site = authority.site(scheme).to_string();
        let fixed = [
            ("host", Some(&*site)),
            ("user-agent", Some("esclusa")),
            ("accept", Some("application/json, text/event-stream")),
        ];
        let own = [
            ("content-type", (!body.is_empty()).then_some("application/json")),
            (SESSION_ID, id.as_deref()),
        ];
        for (name, value) in
            fixed.into_iter().chain(own).filter_map(|(name, value)| Some((name, value?)))
        {
            headers.insert(
                name,
                HeaderValue::try_from(value).map_err(|error| invalid(error.to_string()))?,
            );
        }
        let path =
            url.path_and_query().cloned().ok_or_else(|| invalid("the URL has no path".into()))?;
        let request = HttpRequest {
            method,
            scheme,
            authority,
            path,
            headers,
            websocket: false,
            body: Body::Held(body),
        };
        let reply = self
            .session
            .request_for(request, Arc::new(Brief { relays: true, ..Brief::default() }))
            .await;
        match reply
            .map_err(|refusal| Error::Client(Objection::new(refusal.code, refusal.reason)))?
        {
            reply if reply.status() == StatusCode::UNAUTHORIZED => {
                let why = "the server wants a login; a person can give it a `credential`, or run `esclusa mcp login` with its name";
                Err(Error::Client(Objection::new(Code::LoginRequired, why)))
            }
            reply if reply.status() == StatusCode::NOT_FOUND && id.is_some() && is_post => {
                self.is_forgotten.store(true, Ordering::SeqCst);
                Err(Error::SessionExpired)
            }
            reply => Ok(reply),
        }
    }
}

impl StreamableHttpClient for Carrier {
    type Error = Objection;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        id: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let has_session = id.is_some();
        let reply = self
            .send(Method::POST, &url, id, headers, serde_json::to_vec(&message)?.into())
            .await?;
        let (head, mut body) = reply.into_parts();
        let id = head.headers.get(SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        if head.status.is_success() && has_events(&head.headers) {
            return Ok(StreamableHttpPostResponse::Sse(events(body), id));
        }
        let bytes =
            hold(&mut body, LARGEST_HELD, self.session.room()).await.map_err(Error::Client)?;
        let asked = match message {
            ClientJsonRpcMessage::Request(request) => Some(request.id),
            _ if head.status.is_success() => return Ok(StreamableHttpPostResponse::Accepted),
            _ => None,
        };
        match listener::message(&bytes) {
            // Some servers say so with a 400 and no id when they have lost the session.
            Some(ServerJsonRpcMessage::Error(mut error)) => {
                let is_about_session =
                    has_session && error.id != asked && head.status == StatusCode::BAD_REQUEST;
                self.is_forgotten.fetch_or(is_about_session, Ordering::SeqCst);
                error.id = asked;
                Ok(StreamableHttpPostResponse::Json(ServerJsonRpcMessage::Error(error), id))
            }
            Some(ServerJsonRpcMessage::Response(answer)) if Some(&answer.id) == asked.as_ref() => {
                Ok(StreamableHttpPostResponse::Json(ServerJsonRpcMessage::Response(answer), id))
            }
            _ => Err(Error::Client(Objection::new(
                Code::UpstreamFailed,
                format!("the server answered {}, and not in MCP", head.status),
            ))),
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        id: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.send(Method::DELETE, &url, Some(id), headers, Bytes::new()).await.map(drop)
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        id: Option<Arc<str>>,
        last: Option<String>,
        _: Option<String>,
        mut headers: Headers,
    ) -> Result<Events, Error> {
        headers.extend(last.and_then(|last| {
            Some((HeaderName::from_static("last-event-id"), last.try_into().ok()?))
        }));
        let (head, body) =
            self.send(Method::GET, &url, id, headers, Bytes::new()).await?.into_parts();
        (head.status.is_success() && has_events(&head.headers))
            .then(|| events(body))
            .ok_or(Error::ServerDoesNotSupportSse)
    }
}
