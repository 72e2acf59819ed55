//! Other MCP servers, as one client of the gateway uses them.

mod connect;
mod http;
mod lines;
mod pins;

use std::sync::Arc;

use connect::Live;
pub use connect::Progress;
use esclusa_gate::Objection;
use esclusa_protocol::{Action, Body, Code, McpRequest, Refusal};
pub use lines::{Lines, Verdict};
pub(crate) use pins::{Changed, learn_from_reply};
use rmcp::{
    ErrorData,
    model::{ErrorCode, ServerNotification, ServerResult, Tool},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::{
    Brief, Permit, Session, Waiting,
    body::Rest,
    execute::{cut_short, fail},
    permit::Cleared,
};

const MOST_PAGES: usize = 100;

/// The server's own answer, which may be an error.
pub type Answer = Result<ServerResult, ErrorData>;

type Listed = (std::sync::Weak<Live>, Arc<[Tool]>);

/// One server. It is started when first needed, and its state is this client's alone.
pub struct Upstream {
    pub name: String,
    session: Arc<Session>,
    live: tokio::sync::Mutex<Option<Arc<Live>>>,
    /// Its tools as last listed, by the server that is running.
    tools: tokio::sync::Mutex<Option<Listed>>,
    notices: broadcast::Sender<ServerNotification>,
}

impl Upstream {
    pub fn new(
        session: Arc<Session>,
        name: &str,
        notices: broadcast::Sender<ServerNotification>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            session,
            live: Default::default(),
            tools: Default::default(),
            notices,
        }
    }

    /// Each request is an action. Dropping it cancels it at the server.
    pub async fn request(
        &self,
        method: &str,
        params: &Value,
        waiting: &Waiting,
        progress: Option<Progress>,
    ) -> Result<Answer, Refusal> {
        let body = Body::Held(params.to_string().into());
        let action =
            Action::Mcp(McpRequest { server: self.name.clone(), method: method.to_owned(), body });
        let case = self.session.case().briefed(Some(Brief::new(waiting, None, None)));
        case.clear(action, Rest::Nothing).await?.relay(self, progress).await
    }

    /// Every page of a list. A server that has no such list has an empty one.
    pub async fn list<T: DeserializeOwned>(
        &self,
        method: &str,
        key: &str,
        waiting: &Waiting,
    ) -> Result<Vec<T>, Refusal> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let mut page = match self.request(method, &params, waiting, None).await? {
                Ok(page) => serde_json::to_value(page).unwrap_or_default(),
                Err(error) if error.code == ErrorCode::METHOD_NOT_FOUND => return Ok(items),
                Err(error) => {
                    return Err(self.unusable(format!("{method} failed: {}", error.message)).await);
                }
            };
            items.extend(serde_json::from_value::<Vec<T>>(page[key].take()).unwrap_or_default());
            match page["nextCursor"].take() {
                Value::Null => return Ok(items),
                cursor => params["cursor"] = cursor,
            }
        }
        Err(self.unusable(format!("{method} has over 100 pages")).await)
    }

    /// Lists them anew if asked, or if they may have changed, and compares them with their pins.
    pub async fn tools(&self, anew: bool, waiting: &Waiting) -> Result<Arc<[Tool]>, Refusal> {
        let is_current = |live: &Arc<Live>| !live.has_ended() && !live.is_stale();
        if let Some((live, tools)) = &*self.tools.lock().await
            && !anew
            && live.upgrade().is_some_and(|live| {
                is_current(&live) && live.is_as_in(&self.session.broker.rules(), &self.name)
            })
        {
            return Ok(tools.clone());
        }
        // Before the listing, so that a change during it is not lost.
        self.live.lock().await.iter().for_each(|live| live.freshen());
        let tools: Arc<[Tool]> = self.list("tools/list", "tools", waiting).await?.into();
        if let Err(why) = self.session.compare_tools(&self.name, &tools) {
            return Err(self.unusable(why.reason).await);
        }
        let live = self.live.lock().await.as_ref().map(Arc::downgrade).unwrap_or_default();
        *self.tools.lock().await = Some((live, tools.clone()));
        Ok(tools)
    }

    async fn unusable(&self, why: String) -> Refusal {
        self.session
            .refuse(
                "MCP",
                format!("mcp://{}", self.name),
                Objection::new(Code::UnreadableReply, why),
            )
            .await
    }
}

impl Permit {
    async fn relay(
        self,
        upstream: &Upstream,
        progress: Option<Progress>,
    ) -> Result<Answer, Refusal> {
        let (Cleared { action, ruling, .. }, mut ending) = self.spend();
        let asking = async {
            let Action::Mcp(request) = &action else { return Err(cut_short()) };
            let mut live = upstream.live.lock().await;
            let running = match live
                .take()
                .filter(|live| !live.has_ended() && live.is_as_in(&ruling.rules, &upstream.name))
            {
                Some(running) => running,
                None => Arc::new(Box::pin(Live::start(upstream, &ruling.rules)).await?),
            };
            *live = Some(running.clone());
            drop(live);
            running.ask(&request.method, request.body.start(), progress).await
        };
        let answer = ruling.links.unless_cut(asking).await.unwrap_or_else(|| Err(cut_short()));
        answer.inspect(|_| ending.done()).map_err(|why| fail(&mut ending, &ruling.rules, why))
    }
}
