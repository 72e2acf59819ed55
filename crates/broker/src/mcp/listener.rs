//! What a server sends: its lines, its notices and its own requests.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
};

use esclusa_gate::has_too_many_parts;
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        ClientResult, ErrorCode, Implementation, ProgressNotificationParam, ProgressToken,
        ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerNotification, ServerRequest,
    },
    service::{NotificationContext, RequestContext, ServiceRole},
};
use serde::{Deserialize, de::IgnoredAny};
use tokio::sync::{broadcast, mpsc};

use super::Verdict;
use crate::{Session, scrub::Sought};

pub type Progress = mpsc::Sender<ProgressNotificationParam>;

/// Hears the server's own messages. It offers it no model, no questions and no folders.
pub struct Listener {
    pub notices: broadcast::Sender<ServerNotification>,
    pub progress: Mutex<HashMap<ProgressToken, Progress>>,
    /// It has said that its tools changed.
    pub is_stale: AtomicBool,
}

#[derive(Deserialize)]
struct Envelope {
    id: RequestId,
    method: Option<IgnoredAny>,
}

/// A server can read files that hold secrets. With the vault locked, nothing of it passes.
pub fn scrubbed(session: &Session, line: &[u8]) -> Verdict<ServerJsonRpcMessage> {
    let rules = session.broker.rules();
    let line = rules.keys.as_ref().map(|keys| keys.scrubber.scrub(line, Sought::Unique));
    line.and_then(|line| message(&line)).map_or(Verdict::Drop, Verdict::Pass)
}

/// A banner is no message. An answer that cannot be read must still end its request.
pub fn message(text: &[u8]) -> Option<ServerJsonRpcMessage> {
    let read = (!has_too_many_parts(text)).then(|| serde_json::from_slice(text).ok());
    read.flatten().or_else(|| {
        let Envelope { id, method } = serde_json::from_slice(text).ok()?;
        let why = "the server answered, but not in MCP that esclusa can read; it may have acted";
        let error = ErrorData::internal_error(why, None);
        method.is_none().then(|| ServerJsonRpcMessage::error(error, Some(id)))
    })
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
