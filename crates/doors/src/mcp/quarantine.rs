//! The tools that keep a stranger's text behind a handle, and the calls that carry or bring one.

use std::sync::Arc;

use esclusa_broker::{Brief, Session, Waiting};
use esclusa_gate::{Objection, policy::Job};
use esclusa_protocol::{Code, Refusal, inside::Done};
use esclusa_quarantine::{Handles, Held, Schema, extract};
use rmcp::model::CallToolResult;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::{
    call::Outcome,
    page::{self, LARGEST_DOCUMENT},
    tools::invalid,
};

pub const READ: &str = "quarantine_read";
pub const EXTRACT: &str = "quarantine_extract";
pub const SHOW: &str = "quarantine_show";

/// The call that a `quarantine_read` stands for, unless it names a file.
pub fn inner_call(arguments: &Value) -> Option<(String, Value)> {
    match (&arguments["url"], arguments["tool"].as_str()) {
        (Value::String(url), _) => {
            Some(("http_request".into(), json!({ "method": "GET", "url": url })))
        }
        (_, tool) => Some((tool?.into(), arguments.get("arguments").cloned().unwrap_or(json!({})))),
    }
}

/// A reply may repeat what a handle held, and so may the reason for a refusal.
pub fn seal(
    outcome: Result<Outcome, Refusal>,
    handles: &Handles,
    session: &Session,
    waiting: &Waiting,
) -> Result<Outcome, Refusal> {
    let result = match outcome {
        _ if !waiting.is_sealed() => return outcome,
        Err(refusal) if waiting.source().is_none() && !waiting.carries_handles() => {
            return Err(refusal);
        }
        Err(refusal) => {
            return Err(Refusal {
                reason: "its reason could repeat quarantined text, and is in the log".into(),
                ..refusal
            });
        }
        Ok(Err(error)) => {
            CallToolResult::error(vec![rmcp::model::ContentBlock::text(error.message)])
        }
        Ok(Ok(result)) => result,
    };
    let done =
        result.structured_content.clone().and_then(|it| serde_json::from_value::<Done>(it).ok());
    let texts = || {
        Vec::from_iter(result.content.iter().filter_map(|it| Some(&*it.as_text()?.text))).join("\n")
    };
    let text = match (&done, &result.structured_content) {
        (Some(done), _) => [&*done.output, &done.errors].concat(),
        (None, Some(value)) if texts().is_empty() => value.to_string(),
        (None, _) => texts(),
    };
    let source = waiting.source().unwrap_or_else(|| session.workspace_source(""));
    let (length, failed) = (text.len(), result.is_error == Some(true));
    let handle = handles.keep_document(Held { text, source });
    let answer = json!({ "handle": handle, "bytes": length, "succeeded": !failed, "status": done.and_then(|it| it.status) });
    Ok(Ok(if failed {
        CallToolResult::structured_error(answer)
    } else {
        CallToolResult::structured(answer)
    }))
}

/// In a sandbox like the agent's own, so that it reads nothing that the agent could not.
pub async fn read_file(
    session: &Arc<Session>,
    path: &str,
    waiting: &Waiting,
) -> Result<Done, Refusal> {
    let job = Job {
        command: ["cat", "--", path].map(str::to_owned).into(),
        in_workspace: true,
        ..Job::default()
    };
    let mut bytes = Vec::new();
    let read = async {
        let (mut helper, socket) =
            session.start_helper(READ, job).await.map_err(|why| why.reason)?;
        socket
            .take(LARGEST_DOCUMENT as u64 + 1)
            .read_to_end(&mut bytes)
            .await
            .map_err(|why| why.to_string())?;
        match if bytes.is_empty() { helper.last_words().await } else { String::new() } {
            words if words.is_empty() => {
                page::visible(session, bytes, page::media_type_of(path)).await
            }
            words => Err(words),
        }
    };
    match read.await {
        Ok(revealed) => {
            let source = session.workspace_source(path);
            session.remember(&source, &revealed.visible);
            waiting.set_source(source);
            Ok(Done { succeeded: true, output: revealed.visible, ..Done::default() })
        }
        Err(why) => Err(invalid(session, READ, format!("the file cannot be read: {why}")).await),
    }
}

pub async fn extract_from(
    session: &Arc<Session>,
    handles: &Handles,
    arguments: &Value,
    waiting: &Waiting,
) -> Result<Value, Refusal> {
    let text = |key: &str| arguments[key].as_str().unwrap_or_default();
    let given = handles
        .get(text("handle"))
        .and_then(|held| Ok((held, Schema::new(arguments["schema"].clone())?)));
    let (held, schema) = match given {
        Ok(given) => given,
        Err(why) => return Err(invalid(session, EXTRACT, why).await),
    };
    let mut answer = extract(session, &held.text, &schema, text("instructions"), waiting).await?;
    schema.seal(&mut answer, &mut |text| {
        // A model that has obeyed its document can write links that the document never spelled out.
        session.remember(&held.source, &text);
        handles.keep_value(Held { text, source: held.source.clone() })
    });
    Ok(answer)
}

pub async fn show(
    session: &Session,
    handles: &Handles,
    arguments: &Value,
    brief: Arc<Brief>,
) -> Result<Value, Refusal> {
    let mut text = arguments["text"].clone();
    if let Err(why) = handles.fill(&mut text) {
        return Err(session
            .refuse("MCP", format!("mcp:{SHOW}"), Objection::new(Code::InvalidArguments, why))
            .await);
    }
    session.show(text.as_str().unwrap_or_default(), brief).await.map(|()| json!({ "shown": true }))
}
