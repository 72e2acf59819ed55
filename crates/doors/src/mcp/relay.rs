//! The tools, prompts and resources of upstream servers, offered as the gateway's own.

use std::{sync::Arc, time::Duration};

use esclusa_broker::{Answer, Progress, Session, Upstream, Waiting};
use esclusa_protocol::Refusal;
use futures_util::future::join_all;
use rmcp::{
    ErrorData,
    model::{ErrorCode, JsonObject, Prompt, ServerNotification, ServerResult, Tool},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Client, call::Outcome, names, tools::invalid};

/// Clients give a list about half a minute. A slower server is announced when it is ready.
pub const LIST_WAIT: Duration = Duration::from_secs(8);
const MOST_OWNERS: usize = 100_000;

pub fn as_error(refusal: Refusal) -> ErrorData {
    ErrorData::new(
        ErrorCode::INVALID_REQUEST,
        format!("{}: {}. {}", refusal.code, refusal.reason, refusal.next),
        Some(json!(refusal)),
    )
}

fn unknown(what: &str) -> ErrorData {
    ErrorData::invalid_params(format!("there is no such {what}"), None)
}

impl Client {
    /// A process that is not authorised yet starts nothing, and is shown what is pinned.
    pub async fn upstream_tools(&self, session: &Arc<Session>) -> Vec<Tool> {
        let list = async |upstream: Arc<Upstream>| {
            let (name, notices, own) =
                (upstream.name.clone(), self.notices.clone(), session.clone());
            let pinned = || session.pinned_tools(&name);
            if let Some(tools) =
                (!session.is_authorised()).then(pinned).filter(|tools| !tools.is_empty())
            {
                return (name, tools);
            }
            let (sender, listed) = tokio::sync::oneshot::channel();
            let listing = async move {
                own.authorise(&Waiting::default()).await.ok()?;
                let shown = own.pinned_tools(&upstream.name);
                let tools = upstream.tools(true, &Waiting::default()).await.ok()?;
                // With nothing new, a client would list again, and a slow server be late again.
                let is_late =
                    sender.send(tools).is_err_and(|late| late.iter().any(|it| !shown.contains(it)));
                let changed = ServerNotification::ToolListChangedNotification(Default::default());
                is_late.then(|| notices.send(changed).is_ok())
            };
            let gone = self.gone.clone();
            tokio::spawn(async move { gone.run_until_cancelled(listing).await });
            let tools = tokio::time::timeout(LIST_WAIT, listed).await.ok().and_then(Result::ok);
            (name.clone(), tools.map_or_else(pinned, |tools| tools.to_vec()))
        };
        let (policy, mut offered) = (session.policy().0, Vec::new());
        for (server, tools) in join_all(self.upstreams(session).into_iter().map(list)).await {
            let is_usable =
                |tool: &Tool| policy.mcp_server(&server).is_some_and(|it| !it.refuses(&tool.name));
            for mut tool in tools.into_iter().filter(is_usable) {
                tool.name = names::offered(&server, &tool.name).into();
                offered.push(tool);
            }
        }
        offered.sort_by(|one, other| one.name.cmp(&other.name));
        offered.dedup_by(|one, other| one.name == other.name);
        offered
    }

    pub fn server_of(&self, session: &Arc<Session>, offered: &str) -> Option<Arc<Upstream>> {
        self.upstreams(session)
            .into_iter()
            .find(|upstream| offered.starts_with(&names::prefix(&upstream.name)))
    }

    /// From every server that answers in time, each with its server's name.
    pub async fn gather<T: DeserializeOwned>(&self, method: &str, key: &str) -> Vec<(String, T)> {
        let Some(session) = self.session().ok().filter(|session| session.is_authorised()) else {
            return Vec::new();
        };
        let list = async |upstream: Arc<Upstream>| {
            let items =
                tokio::time::timeout(LIST_WAIT, upstream.list(method, key, &Waiting::default()))
                    .await;
            items
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default()
                .into_iter()
                .map(|item| (upstream.name.clone(), item))
                .collect::<Vec<_>>()
        };
        join_all(self.upstreams(&session).into_iter().map(list))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    /// Remembers whose each is, by its URI or the start of its template.
    pub async fn resources<T: DeserializeOwned>(
        &self,
        method: &str,
        key: &str,
        field: &str,
    ) -> Vec<T> {
        let listed = self.gather::<Value>(method, key).await;
        let owners = listed
            .iter()
            .rev()
            .filter_map(|(server, item)| Some((item[field].as_str()?.to_owned(), server.clone())));
        let mut known = self.resources.lock();
        if known.len() > MOST_OWNERS {
            known.clear();
        }
        known.extend(owners);
        listed.into_iter().flat_map(|(_, item)| serde_json::from_value(item)).collect()
    }

    /// A URI is never shown to a server that did not offer it, unless there is only one.
    pub async fn about_resource(&self, method: &str, uri: &str, params: Value) -> Answer {
        let session = self.authorised().await?;
        let mut upstreams = self.upstreams(&session);
        let owner = || {
            let known = self.resources.lock();
            let fits = known
                .iter()
                .filter_map(|(listed, server)| Some((listed.split_once('{')?.0, server)));
            let template = fits
                .filter(|(start, _)| !start.is_empty() && uri.starts_with(start))
                .max()
                .map(|it| it.1);
            known.get(uri).or(template).cloned()
        };
        if upstreams.len() > 1 {
            if owner().is_none() {
                self.resources::<Value>("resources/list", "resources", "uri").await;
                self.resources::<Value>(
                    "resources/templates/list",
                    "resourceTemplates",
                    "uriTemplate",
                )
                .await;
            }
            let owner = owner();
            upstreams.retain(|upstream| Some(&upstream.name) == owner.as_ref());
        }
        let missing = || {
            ErrorData::resource_not_found(
                "no server offers this resource",
                Some(json!({ "uri": uri })),
            )
        };
        upstreams
            .first()
            .ok_or_else(missing)?
            .request(method, &params, &Waiting::default(), None)
            .await
            .map_err(as_error)?
    }

    /// `at` points at the prompt's name in `params`.
    pub async fn about_prompt(&self, method: &str, mut params: Value, at: &str) -> Answer {
        let (session, waiting) = (self.authorised().await?, Waiting::default());
        let name = params.pointer_mut(at).ok_or_else(|| unknown("prompt"))?;
        let offered = name.as_str().unwrap_or_default();
        let upstream = self.server_of(&session, offered).ok_or_else(|| unknown("prompt"))?;
        let prompts: Vec<Prompt> =
            upstream.list("prompts/list", "prompts", &waiting).await.map_err(as_error)?;
        let prompt =
            prompts.into_iter().find(|it| names::offered(&upstream.name, &it.name) == offered);
        *name = prompt.ok_or_else(|| unknown("prompt"))?.name.into();
        upstream.request(method, &params, &waiting, None).await.map_err(as_error)?
    }

    pub async fn authorised(&self) -> Result<Arc<Session>, ErrorData> {
        let session = self.session().map_err(as_error)?;
        session.authorise(&Waiting::default()).await.map_err(as_error).map(|()| session)
    }
}

pub async fn call(
    session: &Session,
    upstream: &Upstream,
    offered: &str,
    arguments: JsonObject,
    waiting: &Waiting,
    progress: Progress,
) -> Result<Outcome, Refusal> {
    session.authorise(waiting).await?;
    let tools = upstream.tools(false, waiting).await?;
    let plain = offered.strip_prefix(&names::prefix(&upstream.name));
    let is_it = |tool: &&Tool| names::offered(&upstream.name, &tool.name) == offered;
    let tool = tools
        .iter()
        .find(|tool| Some(&*tool.name) == plain)
        .filter(is_it)
        .or_else(|| tools.iter().find(is_it));
    let Some(tool) = tool else {
        invalid(session, offered, "there is no such tool").await;
        return Ok(Err(unknown("tool")));
    };
    let params =
        Value::from_iter([("name", Value::from(&*tool.name)), ("arguments", arguments.into())]);
    Ok(match upstream.request("tools/call", &params, waiting, Some(progress)).await? {
        Ok(ServerResult::CallToolResult(result)) => Ok(result),
        Ok(_) => Err(ErrorData::internal_error(
            "the server wants more input or time, which esclusa does not pass on",
            None,
        )),
        Err(error) => Err(error),
    })
}
