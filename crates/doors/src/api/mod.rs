//! The one port of `esclusa serve`: the proxy, MCP, the HTTP API and the console's pages.

mod agents;
mod content;
mod metrics;
mod operations;
mod problem;
mod users;

use std::{collections::HashMap, sync::Arc, time::Duration};

use agents::Doors;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use esclusa_broker::{Broker, Charge, Seat, Stream, Team, whole};
use esclusa_protocol::control::Reply;

use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use metrics::Metrics;
use operations::Operation;
use parking_lot::Mutex;
use problem::Problem;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

const LARGEST_BODY: usize = 32 << 20;
/// For one that shows no token first.
const LARGEST_PAGE_BODY: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_mins(1);

/// Answers for the web console at this URL. The body is `None` if it was too long. It may block.
pub type Pages = Arc<dyn Fn(String, Request<Option<Vec<u8>>>) -> Response<Vec<u8>> + Send + Sync>;

pub struct Front {
    team: Arc<Team>,
    /// Where it listens.
    address: String,
    pages: Pages,
    /// By session.
    doors: Mutex<HashMap<String, Arc<Doors>>>,
    metrics: Metrics,
}

/// Who has shown a valid token.
struct Holder {
    broker: Arc<Broker>,
    /// Set for a session's token, which is never the user's own.
    doors: Option<Arc<Doors>>,
    seat: Arc<Seat>,
}

type Answer = Result<Response<Stream>, Problem>;

impl Front {
    pub fn new(team: Arc<Team>, address: String, pages: Pages) -> Arc<Self> {
        Arc::new(Self {
            team,
            address,
            pages,
            doors: Mutex::default(),
            metrics: Metrics::default(),
        })
    }

    pub async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Stream> {
        let path = request.uri().path();
        let (door, answer) = match path {
            _ if request.uri().authority().is_some() => ("proxy", self.proxy(request).await),
            "/mcp" => ("mcp", self.mcp(request).await),
            "/metrics" => return self.metrics.report(self.team.counts()),
            "/openapi.json" => return reply("application/json", operations::DESCRIPTION),
            _ if path == "/healthz" || path.starts_with("/v1/") => ("api", self.api(request).await),
            _ => ("console", self.page(request).await),
        };
        let response = answer.unwrap_or_else(Problem::into_response);
        self.metrics.count(door, response.status());
        response
    }

    /// Lets go of what was kept for sessions that have ended.
    pub fn sweep(&self) {
        self.doors.lock().retain(|_, doors| !doors.session.is_revoked());
    }

    fn url(&self) -> String {
        self.team.policy().serve.url.clone().unwrap_or_else(|| self.address.clone())
    }

    async fn proxy(self: &Arc<Self>, request: Request<Incoming>) -> Answer {
        let token = credentials(request.headers(), header::PROXY_AUTHORIZATION);
        let (_, doors, seat) = self.agent(token).await.map_err(Problem::of_a_proxy)?;
        Ok(doors.proxy()?.answer(request, seat).await)
    }

    async fn mcp(self: &Arc<Self>, request: Request<Incoming>) -> Answer {
        let (broker, doors, seat) =
            self.agent(credentials(request.headers(), header::AUTHORIZATION)).await?;
        let (head, body) = request.into_parts();
        let mut room = broker.room_for_a_body()?;
        let request = Request::from_parts(head, read(body, LARGEST_BODY, Some(&mut room)).await?);
        let response = doors.client.clone().answer_http(request).await;
        // A stream of events keeps its seat.
        Ok(response.map(|body| keeping(seat, body)))
    }

    async fn api(self: &Arc<Self>, request: Request<Incoming>) -> Answer {
        let (head, body) = request.into_parts();
        let operation = Operation::find(&head)?;
        if operation.is_public() {
            let team = self.team.clone();
            return blocking(move || team.check())
                .await
                .map(|()| done(StatusCode::OK, &json!({ "status": "ok" })));
        }
        let token = credentials(&head.headers, header::AUTHORIZATION);
        let Holder { broker, doors, seat } = self.admit(token.clone()).await?;
        operation.check_holder(doors.is_some())?;
        // An action is counted by its broker, at whichever door.
        if !["act", "permit", "report"].contains(&operation.name()) {
            broker.count_request()?;
        }
        let mut room = broker.room_for_a_body()?;
        let given = operation.read(&head, read(body, LARGEST_BODY, Some(&mut room)).await?)?;
        let (team, token) = (self.team.clone(), token.unwrap_or_default());
        let value = match (operation.name(), doors) {
            (name @ ("sanitize" | "reveal" | "scan"), _) => {
                // It counts until it is done, even if its caller has gone.
                let work = async move { (content::answer(&team, name, given).await, seat, room).0 };
                tokio::spawn(work).await.map_err(Problem::unavailable)??
            }
            (name, Some(doors)) => doors.answer(name, given).await?,
            (name, None) => users::answer(self, token, name, given).await?,
        };
        Ok(done(operation.success(), &value))
    }

    async fn page(&self, request: Request<Incoming>) -> Answer {
        let (head, body) = request.into_parts();
        let body = read(body, LARGEST_PAGE_BODY, None).await.ok().map(Vec::from);
        let (pages, url) = (self.pages.clone(), self.url());
        let response = blocking(move || Ok(pages(url, Request::from_parts(head, body)))).await?;
        Ok(response.map(|body| whole(body.into())))
    }

    async fn agent(
        self: &Arc<Self>,
        token: Option<String>,
    ) -> Result<(Arc<Broker>, Arc<Doors>, Arc<Seat>), Problem> {
        let Holder { broker, doors, seat } =
            self.admit(token.filter(|it| Team::is_session_token(it))).await?;
        Ok((broker, doors.ok_or_else(Problem::no_token)?, seat))
    }

    async fn admit(self: &Arc<Self>, token: Option<String>) -> Result<Holder, Problem> {
        let (token, team) = (token.ok_or_else(Problem::no_token)?, self.team.clone());
        let find = move || match Team::is_session_token(&token) {
            true => team.session(&token).map(|(broker, session)| (broker, Some(session))),
            false => team.user(&token).map(|broker| (broker, None)),
        };
        let (broker, session) = blocking(find).await?;
        let seat = broker.take_seat().ok_or_else(Problem::crowded)?.into();
        let doors = session.map(|session| {
            self.doors
                .lock()
                .entry(session.id().to_owned())
                .or_insert_with(|| Doors::new(session))
                .clone()
        });
        Ok(Holder { broker, doors, seat })
    }
}

fn keeping(seat: Arc<Seat>, body: Stream) -> Stream {
    body.map_frame(move |frame| (frame, &seat).0).boxed_unsync()
}

/// A bearer token, or the password of a basic login.
fn credentials(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    let (scheme, value) = headers.get(name)?.to_str().ok()?.trim().split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(value.trim().to_owned()),
        "basic" => {
            let login = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
            Some(login.split_once(':')?.1.to_owned())
        }
        _ => None,
    }
}

async fn read(
    body: Incoming,
    most: usize,
    mut room: Option<&mut Charge>,
) -> Result<Bytes, Problem> {
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too-large",
            "the body broke off, or is over 32 MiB; send less",
        )
    };
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let (mut body, mut whole, deadline) = (body, Vec::new(), Instant::now() + PATIENCE);
    while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| too_large())? {
        let chunk = frame.map_err(|_| too_large())?.into_data().unwrap_or_default();
        room.iter_mut()
            .try_for_each(|room| room.add(chunk.len()))
            .map_err(|_| Problem::crowded())?;
        if whole.len() + chunk.len() > most {
            return Err(too_large());
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Reply<T> + Send + 'static,
) -> Result<T, Problem> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Problem::unavailable)??)
}

fn done(status: StatusCode, value: &Value) -> Response<Stream> {
    let mut response = match status {
        StatusCode::NO_CONTENT => Response::default(),
        _ => reply("application/json", value.to_string()),
    };
    *response.status_mut() = status;
    response
}

fn reply(media_type: &'static str, body: impl Into<Bytes>) -> Response<Stream> {
    let mut response = Response::new(whole(body.into()));
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
