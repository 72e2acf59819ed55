//! Other MCP servers, as one client of the gateway uses them.

mod application;
mod connect;
mod http;
mod lines;
mod listener;
mod pins;

use std::sync::{Arc, Weak};

pub use application::Lent;
use connect::{Live, Peer};
use esclusa_gate::{Objection, policy::Reached};
use esclusa_protocol::{Action, Body, Code, McpRequest, Refusal};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
pub use lines::{Lines, Verdict};
pub use listener::Progress;
use parking_lot::Mutex;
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
    body::{LARGEST_HELD, Rest},
    execute::{cut_short, fail},
    permit::Cleared,
    submit::Ruling,
};

const MOST_PAGES: usize = 100;

/// The server's own answer, which may be an error.
pub type Answer = Result<ServerResult, ErrorData>;

type Listed = (Weak<Live>, Arc<[Tool]>);

/// Whoever waits for a start drives it, so a call that is set aside or gives up holds up no other.
type Start = Shared<BoxFuture<'static, Result<Arc<Live>, Objection>>>;

/// One server. It is started when first needed, and its state is this client's alone.
pub struct Upstream {
    pub name: String,
    session: Arc<Session>,
    start: Mutex<Option<(Reached, Start)>>,
    /// Its tools as last listed, by the server that is running.
    tools: Mutex<Option<Listed>>,
    notices: broadcast::Sender<ServerNotification>,
}

pub fn helper_name(server: &str) -> String {
    format!("MCP server {server}")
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
            start: Default::default(),
            tools: Default::default(),
            notices,
        }
    }

    /// Lets go of a server that has ended, or that the policy now starts another way.
    pub fn retire_if_outdated(&self) {
        let policy = self.session.policy().0;
        let now = policy.mcp_server(&self.name).map(|server| &server.reached);
        self.start.lock().take_if(|(reached, start)| {
            let has_ended =
                |started: &Result<Arc<Live>, _>| !started.as_ref().is_ok_and(|it| !it.has_ended());
            now != Some(reached) || start.peek().is_some_and(has_ended)
        });
    }

    fn running(&self) -> Option<Arc<Live>> {
        self.retire_if_outdated();
        self.start.lock().as_ref()?.1.peek()?.clone().ok()
    }

    fn started(&self, reached: Reached) -> Start {
        self.retire_if_outdated();
        let mut start = self.start.lock();
        if let Some((_, start)) = start.as_ref().filter(|(its, _)| *its == reached) {
            return start.clone();
        }
        let Self { name, session, notices, .. } = self;
        let peer = Peer { name: name.clone(), session: session.clone(), notices: notices.clone() };
        let own = reached.clone();
        let starting = async move { Live::start(&peer, &own).await.map(Arc::new) };
        start.insert((reached, starting.boxed().shared())).1.clone()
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
        let (mut items, mut params, mut size) = (Vec::new(), json!({}), 0);
        for _ in 0..MOST_PAGES {
            let mut page = match self.request(method, &params, waiting, None).await? {
                Ok(page) => serde_json::to_value(page).unwrap_or_default(),
                Err(error) if error.code == ErrorCode::METHOD_NOT_FOUND => return Ok(items),
                Err(error) => {
                    return Err(self.unusable(format!("{method} failed: {}", error.message)).await);
                }
            };
            size += page.to_string().len() as u64;
            if size > LARGEST_HELD {
                break;
            }
            // One malformed item does not take the others along.
            let listed: Vec<Value> = serde_json::from_value(page[key].take()).unwrap_or_default();
            items.extend(listed.into_iter().flat_map(serde_json::from_value));
            match page["nextCursor"].take() {
                Value::Null => return Ok(items),
                cursor => params["cursor"] = cursor,
            }
        }
        Err(self.unusable(format!("{method} has over 100 pages, or 64 MiB")).await)
    }

    /// Lists them anew if asked, or if they may have changed, and compares them with their pins.
    pub async fn tools(&self, anew: bool, waiting: &Waiting) -> Result<Arc<[Tool]>, Refusal> {
        let running = self.running();
        if let (Some(live), Some((listed_by, tools))) = (&running, &*self.tools.lock())
            && !anew
            && !live.is_stale()
            && listed_by.ptr_eq(&Arc::downgrade(live))
        {
            return Ok(tools.clone());
        }
        // Before the listing, so that a change during it is not lost.
        running.into_iter().for_each(|live| live.freshen());
        let tools: Arc<[Tool]> = self.list("tools/list", "tools", waiting).await?.into();
        if let Err(why) = self.session.compare_tools(&self.name, &tools) {
            return Err(self.unusable(why.reason).await);
        }
        let live = self.running().as_ref().map(Arc::downgrade).unwrap_or_default();
        *self.tools.lock() = Some((live, tools.clone()));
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
        // A call may be set aside from here on, and must not keep the vault's secrets past a lock.
        let Ruling { links, rules, .. } = ruling;
        let reached = rules.policy.mcp_server(&upstream.name).map(|server| server.reached.clone());
        drop(rules);
        let asking = async {
            let (Action::Mcp(request), Some(reached)) = (&action, reached) else {
                return Err(cut_short());
            };
            let running = upstream.started(reached).await?;
            running.ask(&request.method, request.body.start(), progress).await
        };
        let answer = links.unless_cut(asking).await.unwrap_or_else(|| Err(cut_short()));
        let read = |answer: &Answer| {
            let text = match answer {
                Ok(result) => serde_json::to_vec(result),
                Err(error) => serde_json::to_vec(error),
            };
            ending.read(&text.unwrap_or_default());
            ending.done();
        };
        answer.inspect(read).map_err(|why| {
            let rules = upstream.session.broker.rules();
            // Only an open vault can scrub a server's last words.
            fail(&mut ending, &rules, if rules.keys.is_some() { why } else { cut_short() })
        })
    }
}
