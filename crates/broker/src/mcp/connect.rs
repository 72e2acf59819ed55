//! A running server, and the SDK's client for it.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use esclusa_gate::{Objection, policy::Reached};
use esclusa_protocol::Code;
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient, Service, ServiceError,
    model::{
        CallToolRequest, ClientRequest, ClientResult, ErrorCode, Implementation,
        ProgressNotificationParam, ProgressToken, ProtocolVersion, ServerNotification,
        ServerRequest,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
        PeerRequestOptions, RequestContext, RequestHandle, RunningService, ServiceRole,
    },
};
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc};

use super::{Answer, Lines, Upstream, Verdict, http};
use crate::{Helper, Session, execute::cut_short, rules::Rules, scrub::Sought};

/// A server may have to download itself first.
const PATIENCE: Duration = Duration::from_mins(3);

pub type Progress = mpsc::Sender<ProgressNotificationParam>;

pub struct Live {
    client: RunningService<RoleClient, Listener>,
    reached: Reached,
    helper: tokio::sync::Mutex<Option<Helper>>,
}

/// Hears the server's own messages. It offers it no model, no questions and no folders.
struct Listener {
    notices: broadcast::Sender<ServerNotification>,
    progress: Mutex<HashMap<ProgressToken, Progress>>,
    is_stale: AtomicBool,
}

/// Cancels its request if it is dropped before the answer.
struct Asked<'a>(Option<RequestHandle<RoleClient>>, &'a Listener);

impl Live {
    /// The older handshake comes first, since many servers exit on a request that they do not know.
    pub async fn start(upstream: &Upstream, rules: &Rules) -> Result<Self, Objection> {
        let reached = &rules.policy.mcp_server(&upstream.name).ok_or_else(cut_short)?.reached;
        let starting = async {
            match Self::connect(upstream, reached, ClientLifecycleMode::Initialize).await? {
                Err((ClientInitializeError::JsonRpcError(_), _)) => {
                    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                    Self::connect(
                        upstream,
                        reached,
                        ClientLifecycleMode::Discover { preferred_versions },
                    )
                    .await
                }
                other => Ok(other),
            }
        };
        let unreachable = |why| {
            Objection::new(Code::Unreachable, format!("{} did not start: {why}", upstream.name))
        };
        match tokio::time::timeout(PATIENCE, starting)
            .await
            .map_err(|_| unreachable("no answer in three minutes".into()))??
        {
            Ok(live) => Ok(live),
            Err((ClientInitializeError::TransportError { error, .. }, None)) => {
                Err(http::objection(&*error.error))
            }
            Err((error, None)) => Err(unreachable(error.to_string())),
            Err((error, Some(mut helper))) => Err(unreachable(
                Some(helper.last_words().await)
                    .filter(|it| !it.is_empty())
                    .unwrap_or(error.to_string()),
            )),
        }
    }

    async fn connect(
        upstream: &Upstream,
        reached: &Reached,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Self, (ClientInitializeError, Option<Helper>)>, Objection> {
        let session = &upstream.session;
        let listener = Listener {
            notices: upstream.notices.clone(),
            progress: Mutex::default(),
            is_stale: false.into(),
        };
        let (client, helper) = match reached {
            Reached::Stdio(job) => {
                let (helper, socket) = session
                    .start_helper(&format!("MCP server {}", upstream.name), job.clone())
                    .await?;
                let (session, (from, to)) = (session.clone(), socket.into_split());
                let lines =
                    Lines::new(from, to, move |line| std::future::ready(scrubbed(&session, line)));
                (listener.serve_with_lifecycle(lines, mode).await, Some(helper))
            }
            Reached::Http { url, .. } => {
                (listener.serve_with_lifecycle(http::transport(session, url), mode).await, None)
            }
        };
        Ok(match client {
            Ok(client) => Ok(Self { client, reached: reached.clone(), helper: helper.into() }),
            Err(error) => Err((error, helper)),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.client.is_transport_closed()
    }

    pub fn is_as_in(&self, rules: &Rules, name: &str) -> bool {
        rules.policy.mcp_server(name).is_some_and(|server| server.reached == self.reached)
    }

    /// Whether it has said that its tools changed.
    pub fn is_stale(&self) -> bool {
        self.client.service().is_stale.load(Ordering::SeqCst)
    }

    pub fn freshen(&self) {
        self.client.service().is_stale.store(false, Ordering::SeqCst);
    }

    /// `params` are the very bytes that the gate read.
    pub async fn ask(
        &self,
        method: &str,
        params: &[u8],
        progress: Option<Progress>,
    ) -> Result<Answer, Objection> {
        let request = match method {
            "tools/call" => serde_json::from_slice(params)
                .map(|params| ClientRequest::CallToolRequest(CallToolRequest::new(params))),
            _ => serde_json::from_slice(params).and_then(|params: Value| {
                serde_json::from_value(json!({ "method": method, "params": params }))
            }),
        };
        let request =
            request.map_err(|error| Objection::new(Code::InvalidArguments, error.to_string()))?;
        let answer = async {
            let handle = self
                .client
                .send_cancellable_request(request, PeerRequestOptions::no_options())
                .await?;
            let listener = self.client.service();
            listener.progress.lock().extend(progress.map(|to| (handle.progress_token.clone(), to)));
            Asked(Some(handle), listener).answer().await
        };
        match answer.await {
            Ok(result) => Ok(Ok(result)),
            Err(ServiceError::McpError(error)) => Ok(Err(error)),
            Err(ServiceError::TransportSend(error))
                if matches!(self.reached, Reached::Http { .. }) =>
            {
                Err(http::objection(&*error.error))
            }
            Err(error) => {
                let words = match self.helper.lock().await.take_if(|_| self.has_ended()) {
                    Some(mut helper) => helper.last_words().await,
                    None => String::new(),
                };
                Err(Objection::new(
                    Code::UpstreamFailed,
                    format!("the server gave no answer: {error}. {words}"),
                ))
            }
        }
    }
}

/// A server can read files that hold secrets. With the vault locked, nothing of it passes.
fn scrubbed(session: &Session, line: Vec<u8>) -> Verdict {
    match &session.broker.rules().keys {
        Some(keys) if keys.scrubber.finds(&line, Sought::Unique) => {
            Verdict::Pass(keys.scrubber.scrub(&line, Sought::Unique).into())
        }
        Some(_) => Verdict::Pass(line),
        None => Verdict::Drop,
    }
}

impl Asked<'_> {
    async fn answer(mut self) -> Result<rmcp::model::ServerResult, ServiceError> {
        let handle = self.0.as_mut().ok_or(ServiceError::TransportClosed)?;
        let answer = (&mut handle.rx).await.unwrap_or(Err(ServiceError::TransportClosed));
        // Progress that came before the answer is still on its way to the listener.
        tokio::task::yield_now().await;
        self.1.progress.lock().remove(&handle.progress_token);
        self.0 = None;
        answer
    }
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            self.1.progress.lock().remove(&handle.progress_token);
            runtime.spawn(handle.cancel(None));
        }
    }
}

impl Service<RoleClient> for Listener {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => Err(ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                "esclusa passes no request on to its client",
                None,
            )),
        }
    }

    async fn handle_notification(
        &self,
        notice: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        use ServerNotification as Notice;
        self.is_stale
            .fetch_or(matches!(notice, Notice::ToolListChangedNotification(_)), Ordering::SeqCst);
        match notice {
            // Whoever is slow to listen misses some.
            Notice::ProgressNotification(it) => drop(
                self.progress
                    .lock()
                    .get(&it.params.progress_token)
                    .map(|to| to.try_send(it.params.clone())),
            ),
            Notice::ToolListChangedNotification(_)
            | Notice::PromptListChangedNotification(_)
            | Notice::ResourceListChangedNotification(_)
            | Notice::ResourceUpdatedNotification(_)
            | Notice::LoggingMessageNotification(_) => drop(self.notices.send(notice)),
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> <RoleClient as ServiceRole>::Info {
        let mut info = <RoleClient as ServiceRole>::Info::default();
        info.client_info = Implementation::new("esclusa", env!("CARGO_PKG_VERSION"));
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }
}
