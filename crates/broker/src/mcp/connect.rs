//! A running server, and the SDK's client for it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use esclusa_gate::{Objection, policy::Reached};
use esclusa_protocol::Code;
use parking_lot::Mutex;
use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequest, ClientRequest, ProtocolVersion, ServerNotification},
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
        RequestHandle, RunningService,
    },
};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::{
    Answer, Lines, Progress, helper_name, http,
    listener::{Listener, scrubbed},
};
use crate::{Helper, Session};

/// A server may have to download itself first.
const PATIENCE: Duration = Duration::from_mins(3);

/// A server, and the client that it is for.
#[derive(Clone)]
pub struct Peer {
    pub name: String,
    pub session: Arc<Session>,
    pub notices: broadcast::Sender<ServerNotification>,
}

pub struct Live {
    client: RunningService<RoleClient, Listener>,
    /// Over HTTP, the server no longer knows this session.
    is_forgotten: Arc<AtomicBool>,
    helper: tokio::sync::Mutex<Option<Helper>>,
}

/// Cancels its request if it is dropped before the answer.
struct Asked<'a>(Option<RequestHandle<RoleClient>>, &'a Listener);

impl Live {
    /// The older handshake comes first, since many servers exit on a request that they do not know.
    pub async fn start(upstream: &Peer, reached: &Reached) -> Result<Self, Objection> {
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
        upstream: &Peer,
        reached: &Reached,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Self, (ClientInitializeError, Option<Helper>)>, Objection> {
        let (session, is_forgotten) = (&upstream.session, Arc::<AtomicBool>::default());
        let listener = Listener {
            notices: upstream.notices.clone(),
            progress: Mutex::default(),
            is_stale: false.into(),
        };
        let (client, helper) = match reached {
            Reached::Stdio(job) => {
                let (helper, socket) =
                    session.start_helper(&helper_name(&upstream.name), job.clone()).await?;
                let (session, (from, to)) = (session.clone(), socket.into_split());
                let payer = session.clone();
                let look = move |line: Vec<u8>| std::future::ready(scrubbed(&session, &line));
                let lines = Lines::new(from, to, move || Some(payer.room()), look);
                (listener.serve_with_lifecycle(lines, mode).await, Some(helper))
            }
            Reached::Application => {
                return Err(Objection::new(
                    Code::DeniedRoute,
                    "only the application runs these tools",
                ));
            }
            Reached::Http { url, .. } => {
                let transport = http::transport(session, url, is_forgotten.clone());
                (listener.serve_with_lifecycle(transport, mode).await, None)
            }
        };
        Ok(match client {
            Ok(client) => Ok(Self { client, is_forgotten, helper: helper.into() }),
            Err(error) => Err((error, helper)),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.client.is_transport_closed() || self.is_forgotten.load(Ordering::SeqCst)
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
            Err(ServiceError::TransportSend(error)) if http::is_from_carrier(&*error.error) => {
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
