//! The SDK's side: each method of MCP, handed to whatever serves it.

#![expect(
    deprecated,
    reason = "logging and subscriptions, for clients of the revisions that have them"
)]

use std::{borrow::Cow, sync::Arc};

use esclusa_broker::{Answer, Waiting};
use futures_util::future::join_all;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::*,
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::broadcast::{self, error::RecvError};

use super::{
    Client,
    call::{Caller, Halt, cancelled},
    labels, names,
    relay::LIST_WAIT,
    tools,
};

const INSTRUCTIONS: &str = "These tools act with the person's credentials, which you never see. Some calls wait for the person's approval. If one is denied, do not look for another way; if one is pending, tell the person and call await_approval.";
const WHILE_PENDING: &str = "It waits for a person. Tell them to answer this card (`esclusa pending`), then call await_approval with this id.";
const REVISIONS: [ProtocolVersion; 3] =
    [ProtocolVersion::V_2025_06_18, ProtocolVersion::V_2025_11_25, ProtocolVersion::V_2026_07_28];

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

pub struct Handler(pub Arc<Client>);

/// Nothing goes on waiting, for a server or for a person, once its client has stopped asking.
async fn attended<T>(
    context: &Context,
    work: impl Future<Output = Result<T, ErrorData>>,
) -> Result<T, ErrorData> {
    context.ct.run_until_cancelled(work).await.ok_or_else(cancelled)?
}

/// The client's `_meta` speaks of this hop alone.
fn onward(params: impl Serialize) -> Value {
    let mut params = serde_json::to_value(params).unwrap_or_default();
    params.as_object_mut().map(|fields| fields.remove("_meta"));
    params
}

fn typed<T: DeserializeOwned>(answer: Answer) -> Result<T, ErrorData> {
    serde_json::to_value(answer?)
        .and_then(serde_json::from_value)
        .map_err(|_| ErrorData::internal_error("the server's answer is not of this kind", None))
}

async fn next(notices: &mut broadcast::Receiver<ServerNotification>) -> Option<ServerNotification> {
    loop {
        match notices.recv().await {
            Err(RecvError::Lagged(_)) => {}
            notice => return notice.ok(),
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let changing = json!({ "listChanged": true });
        let resources = json!({ "listChanged": true, "subscribe": true });
        let offered = json!({ "tools": changing, "prompts": changing, "resources": resources, "completions": {}, "logging": {} });
        let mut info = ServerConfig::default();
        info.capabilities = serde_json::from_value(offered).unwrap_or_default();
        info.server_info = Implementation::new("esclusa", env!("CARGO_PKG_VERSION"));
        info.instructions = Some(INSTRUCTIONS.into());
        info
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        REVISIONS.to_vec().into()
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let Ok(session) = self.0.session() else {
            return Ok(ListToolsResult::with_all_items(tools::list(None)));
        };
        if labels::given(&context).is_some() {
            let offered = self.0.upstream_tools(&session).await;
            return Ok(ListToolsResult::with_all_items(labels::for_a_planner(&session, offered)));
        }
        Ok(ListToolsResult::with_all_items(self.0.tools(&session).await))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let halted =
            match self.0.call_tool(&request.name, arguments, &mut Caller::of(&context)).await {
                Ok(outcome) => return outcome.map(Into::into),
                Err(Halt::Refused(refusal)) => json!(refusal),
                Err(Halt::Pending { id, card }) => {
                    json!({ "status": "pending", "id": id, "card": card, "next": WHILE_PENDING })
                }
            };
        Ok(CallToolResult::structured_error(halted).into())
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        let renamed = self.0.gather::<Prompt>("prompts/list", "prompts").await.into_iter().map(
            |(server, mut prompt)| {
                prompt.name = names::offered(&server, &prompt.name);
                prompt
            },
        );
        Ok(ListPromptsResult::with_all_items(renamed.collect()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        typed(
            attended(&context, self.0.about_prompt("prompts/get", onward(request), "/name")).await,
        )
        .map(GetPromptResponse::Complete)
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(
            self.0.resources("resources/list", "resources", "uri").await,
        ))
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let templates =
            self.0.resources("resources/templates/list", "resourceTemplates", "uriTemplate").await;
        Ok(ListResourceTemplatesResult::with_all_items(templates))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let reading = self.0.about_resource("resources/read", &request.uri, onward(&request));
        typed(attended(&context, reading).await).map(ReadResourceResponse::Complete)
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let asking = self.0.about_resource("resources/subscribe", &request.uri, onward(&request));
        attended(&context, asking).await.map(drop)
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let asking = self.0.about_resource("resources/unsubscribe", &request.uri, onward(&request));
        attended(&context, asking).await.map(drop)
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let params = onward(request);
        let asking = async {
            match params["ref"]["uri"].as_str() {
                Some(uri) => {
                    self.0.about_resource("completion/complete", uri, params.clone()).await
                }
                None => {
                    self.0.about_prompt("completion/complete", params.clone(), "/ref/name").await
                }
            }
        };
        typed(attended(&context, asking).await)
    }

    /// A server that keeps no log is no error.
    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        let (params, waiting) = (onward(request), Waiting::default());
        let session = self.0.session().ok().filter(|session| session.is_authorised());
        let upstreams = session.map(|session| self.0.upstreams(&session)).unwrap_or_default();
        let asking =
            upstreams.iter().map(|it| it.request("logging/setLevel", &params, &waiting, None));
        let _ = tokio::time::timeout(LIST_WAIT, join_all(asking)).await;
        Ok(())
    }

    /// Before revision 2026-07-28, a client hears everything from here on.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (mut notices, gone) = (self.0.notices.subscribe(), self.0.gone.clone());
        let forward = async move {
            while let Some(notice) = next(&mut notices).await
                && context.peer.send_notification(notice).await.is_ok()
            {}
        };
        tokio::spawn(gone.run_until_cancelled_owned(forward));
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut notices = self.0.notices.subscribe();
        let forward = async {
            for uri in context.accepted().resource_subscriptions.iter().flatten() {
                // The stream has been promised already; a resource that is not there never changes.
                let _ =
                    self.0.about_resource("resources/subscribe", uri, json!({ "uri": uri })).await;
            }
            while let Some(notice) = next(&mut notices).await {
                // It refuses what the client did not ask for.
                let _ = context.sink().send(notice).await;
            }
        };
        context
            .request_context()
            .ct
            .run_until_cancelled(self.0.hung_up.run_until_cancelled(forward))
            .await;
        Ok(())
    }
}
