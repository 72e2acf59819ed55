//! Finds what a `tools/call` is for: a call that is waiting already, or a new one.

use std::sync::Arc;

use esclusa_broker::{Charge, Session, Waiting, helper_name};
use esclusa_gate::Handling;
use esclusa_protocol::{Refusal, inside::Label};
use rmcp::{ErrorData, model::JsonObject};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    Client,
    call::{Call, Caller, Halt, Outcome},
    labels, quarantine, relay, tools,
};

const PROGRESS_AHEAD: usize = 64;
/// About what a call, and a value in it, take in memory beyond their text.
const CALL_BYTES: usize = 32 << 10;
const VALUE_BYTES: usize = 64;

/// The same for an identical call.
pub fn key_of(mut call: Value) -> blake3::Hash {
    call.sort_all_objects();
    blake3::hash(call.to_string().as_bytes())
}

/// For what a call holds while it waits.
pub async fn charge(
    session: &Session,
    name: &str,
    arguments: &JsonObject,
) -> Result<Charge, Refusal> {
    let mut charge = session.room();
    match charge.add(CALL_BYTES + weight(arguments)) {
        Ok(()) => Ok(charge),
        Err(why) => Err(session.refuse("MCP", format!("mcp:{name}"), why).await),
    }
}

fn weight(fields: &JsonObject) -> usize {
    fn of(value: &Value) -> usize {
        VALUE_BYTES
            + match value {
                Value::String(text) => text.len(),
                Value::Array(items) => items.iter().map(of).sum(),
                Value::Object(fields) => weight(fields),
                _ => 0,
            }
    }
    fields.iter().map(|(key, value)| key.len() + of(value)).sum()
}

impl Client {
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: JsonObject,
        caller: &mut Caller,
    ) -> Result<Outcome, Halt> {
        let session = self.session().map_err(Halt::Refused)?;
        let key = || key_of(json!([name, arguments]));
        let call = if name == tools::AWAIT_APPROVAL {
            self.awaited(&session, json!(arguments)).await
        } else if let Some(call) = self.pending.by_key(key) {
            Ok(call)
        } else {
            match self.begin(&session, name, arguments.clone(), caller.label.take()).await {
                Ok(call) => call,
                Err(error) => return Ok(Err(error)),
            }
        };
        self.pending.attend(call.map_err(Halt::Refused)?, key, &session, caller).await
    }

    async fn awaited(&self, session: &Session, arguments: Value) -> Result<Arc<Call>, Refusal> {
        tools::check(session, tools::AWAIT_APPROVAL, &arguments).await?;
        let why = "no call is pending under this id; make the call again";
        match self.pending.by_id(arguments["id"].as_str().unwrap_or_default()) {
            Some(call) => Ok(call),
            None => Err(tools::invalid(session, tools::AWAIT_APPROVAL, why).await),
        }
    }

    /// The call that is really made: the one inside a `quarantine_read`, with its handles filled in.
    async fn unwrap(
        &self,
        session: &Session,
        name: &str,
        arguments: JsonObject,
        label: Option<Label>,
    ) -> Result<(String, JsonObject, Waiting), Refusal> {
        let (mut name, mut arguments, is_read) =
            (name.to_owned(), Value::Object(arguments), name == quarantine::READ);
        if is_read {
            tools::check(session, &name, &arguments).await?;
            if ["url", "file", "tool"].iter().filter(|key| arguments.get(key).is_some()).count()
                != 1
            {
                return Err(
                    tools::invalid(session, &name, "give one of `url`, `file` and `tool`").await
                );
            }
            match quarantine::inner_call(&arguments) {
                Some((inner, _)) if tools::is_about_the_gateway(&inner) => {
                    return Err(tools::invalid(
                        session,
                        &name,
                        "that tool brings no stranger's text",
                    )
                    .await);
                }
                Some(call) => (name, arguments) = call,
                None => {}
            }
        }
        let filled = if tools::is_about_the_gateway(&name) {
            Ok(Vec::new())
        } else {
            self.handles.fill(&mut arguments)
        };
        let waiting = match filled {
            Ok(filled) => {
                let passage = label.map(|label| labels::passage(session, label, &filled));
                Waiting::new(Handling { takes_handles: true, filled, passage })
            }
            Err(why) => return Err(tools::invalid(session, &name, why).await),
        };
        if is_read {
            waiting.seal();
        }
        Ok((
            name,
            if let Value::Object(fields) = arguments { fields } else { JsonObject::new() },
            waiting,
        ))
    }

    async fn begin(
        &self,
        session: &Arc<Session>,
        name: &str,
        arguments: JsonObject,
        label: Option<Label>,
    ) -> Result<Result<Arc<Call>, Refusal>, ErrorData> {
        let is_plans = label.is_some();
        let (name, arguments, waiting) = match self.unwrap(session, name, arguments, label).await {
            Ok(call) => call,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let name = &*name;
        let upstream = self.server_of(session, name);
        if upstream.is_none() && !tools::is_own(name, &session.policy().0) {
            let refusal = tools::invalid(session, name, "there is no such tool").await;
            return Err(ErrorData::invalid_params(refusal.reason, None));
        }
        let charge = match charge(session, name, &arguments).await {
            Ok(charge) => charge,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let helper = upstream.as_ref().map(|it| helper_name(&it.name));
        let helper = helper.or_else(|| (name == tools::GIT_PUSH).then(|| name.to_owned()));
        let (handles, (progress, reports)) = (self.handles.clone(), mpsc::channel(PROGRESS_AHEAD));
        let (session, name, waits) = (session.clone(), name.to_owned(), waiting.clone());
        let work = async move {
            let _charge = charge;
            let outcome = match upstream {
                Some(upstream) => {
                    relay::call(&session, &upstream, &name, arguments, &waits, progress).await
                }
                None => Box::pin(tools::call(&session, &name, arguments, &handles, &waits))
                    .await
                    .map(Ok),
            };
            match quarantine::seal(outcome, &handles, &session, &waits) {
                Ok(Ok(result)) if is_plans => {
                    Ok(Ok(labels::attach(result, &session, &name, &waits)))
                }
                outcome => outcome,
            }
        };
        Ok(Ok(Arc::new(Call::new(waiting, helper, reports, Box::pin(work)))))
    }
}
