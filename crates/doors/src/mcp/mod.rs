//! The MCP server. One client has one of these, with upstream servers of its own.

mod application;
mod call;
mod capabilities;
mod dispatch;
mod git_push;
mod handler;
mod http;
mod labels;
mod names;
mod page;
mod pending;
mod quarantine;
mod relay;
mod requests;
mod tools;

use std::{collections::HashMap, sync::Arc};

use esclusa_broker::{BoxError, Lines, Session, Socket, Upstream, Verdict};
use esclusa_gate::{Message, policy::Reached};
use esclusa_protocol::{Code, Refusal};
use esclusa_quarantine::Handles;
use parking_lot::Mutex;
use rmcp::{
    ServiceExt,
    model::{ClientJsonRpcMessage, ErrorCode, ServerNotification, Tool},
};
use serde_json::{Value, json};
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
pub(crate) use {
    call::{Caller, Halt},
    page::{LARGEST_DOCUMENT, media_type_of, visible},
    requests::run_named,
    tools::invalid,
};

const NOTICES_AHEAD: usize = 256;

/// `None` while the vault is locked, for a client that came before it was ever open.
pub type FindSession = Arc<dyn Fn() -> Option<Arc<Session>> + Send + Sync>;

pub(crate) struct Client {
    session: FindSession,
    upstreams: Mutex<HashMap<String, Arc<Upstream>>>,
    /// The server that last listed each resource or template.
    resources: Mutex<HashMap<String, String>>,
    pending: pending::Calls,
    handles: Arc<Handles>,
    lent: application::Loans,
    notices: broadcast::Sender<ServerNotification>,
    /// The client's input has ended. It may still read the answers that are under way.
    hung_up: CancellationToken,
    /// Ends what was begun for this client in the background.
    gone: CancellationToken,
}

/// `changes` ticks when the policy, the vault or a session's authority does.
pub async fn serve_mcp(
    session: FindSession,
    mut changes: watch::Receiver<()>,
    socket: impl Socket,
) -> Result<(), BoxError> {
    let (from, to) = tokio::io::split(socket);
    let (finder, payer) = (session.clone(), session.clone());
    let room = move || payer().map(|session| session.room());
    let lines = Lines::new(from, to, room, move |line| check(finder.clone(), line));
    let client = Client::new(session.clone(), lines.ended.clone(), 0);
    let _gone = client.gone.clone().drop_guard();
    let running = handler::Handler(client.clone()).serve(lines).await?;
    let announcing = async {
        // Only what can change the list, since a token's renewal ticks too.
        let state = || session().map(|session| (session.policy().1, session.is_authorised()));
        let mut before = state();
        while changes.changed().await.is_ok() {
            if std::mem::replace(&mut before, state()) != before {
                client.upstreams.lock().values().for_each(|it| it.retire_if_outdated());
                let _ = client
                    .notices
                    .send(ServerNotification::ToolListChangedNotification(Default::default()));
            }
        }
        std::future::pending().await
    };
    let served = tokio::select! {
        quit = running.waiting() => quit.map(drop).map_err(Into::into),
        never = announcing => never,
    };
    client.close();
    served
}

/// The SDK's parser is lenient, so what another parser could read differently is refused first.
async fn check(session: FindSession, line: Vec<u8>) -> Verdict<ClientJsonRpcMessage> {
    let why = match Message::parse(&line).map(|message| message.id) {
        Ok(id) => match serde_json::from_slice(&line) {
            Ok(ClientJsonRpcMessage::Notification(_)) if !id.is_null() => {
                "an id is a string or a whole number".to_owned()
            }
            Ok(message) => return Verdict::Pass(message),
            Err(_) => "this is not a message of MCP".to_owned(),
        },
        Err(why) => why,
    };
    let refusal = match session() {
        Some(session) => session.refuse_unreadable("MCP", "mcp:".into(), why).await,
        None => locked(),
    };
    let id = (line.len() < 1 << 20).then(|| serde_json::from_slice::<Value>(&line).ok()).flatten();
    let id = id.map(|message| message["id"].clone()).filter(|id| id.is_string() || id.is_number());
    let error =
        json!({ "code": ErrorCode::INVALID_REQUEST, "message": refusal.reason, "data": refusal });
    Verdict::Answer(json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string().into())
}

fn locked() -> Refusal {
    let code = Code::VaultLocked;
    Refusal {
        code,
        reason: "the vault is locked".into(),
        action: String::new(),
        next: code.next().into(),
        rule: Some(1),
    }
}

impl Client {
    /// Its handles are numbered from `first`.
    pub fn new(session: FindSession, hung_up: CancellationToken, first: u64) -> Arc<Self> {
        let (upstreams, resources, lent, gone) = Default::default();
        Arc::new(Self {
            handles: Handles::after(first).into(),
            session,
            upstreams,
            resources,
            lent,
            pending: pending::Calls::new(hung_up.clone()),
            hung_up,
            gone,
            notices: broadcast::Sender::new(NOTICES_AHEAD),
        })
    }

    /// A waiting call holds the client, and so its servers.
    pub fn close(&self) {
        self.gone.cancel();
        self.pending.clear();
        self.upstreams.lock().clear();
    }

    pub async fn tools(&self, session: &Arc<Session>) -> Vec<Tool> {
        [tools::list(Some(&session.policy().0)), self.upstream_tools(session).await].concat()
    }

    fn session(&self) -> Result<Arc<Session>, Refusal> {
        (self.session)().ok_or_else(locked)
    }

    /// The policy's servers as it is now. One that it has dropped ends here.
    fn upstreams(&self, session: &Arc<Session>) -> Vec<Arc<Upstream>> {
        let (policy, mut known) = (session.policy().0, self.upstreams.lock());
        known.retain(|name, _| policy.mcp_server(name).is_some());
        let new = |name| Arc::new(Upstream::new(session.clone(), name, self.notices.clone()));
        policy
            .mcp
            .iter()
            .filter(|server| server.reached != Reached::Application)
            .map(|server| {
                known.entry(server.name.clone()).or_insert_with(|| new(&server.name)).clone()
            })
            .collect()
    }
}
