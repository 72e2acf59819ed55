//! Asks one of the policy's models, by a request that passes the gate like any other.

use std::sync::Arc;

use esclusa_broker::{Brief, Session, Waiting};
use esclusa_gate::{
    Objection,
    policy::{Api, Model, Role},
};
use esclusa_protocol::{Body, Code, HttpRequest, Refusal, inside::Turn};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use http_body_util::BodyExt;
use serde_json::{Value, json};

const LARGEST_REPLY: usize = 8 << 20;

/// The model's words. It is given no tools. No error holds any of the conversation or the reply.
pub async fn ask(
    session: &Arc<Session>,
    role: Role,
    system: &str,
    turns: &[Turn],
    schema: Option<&Value>,
    waiting: &Waiting,
) -> Result<String, Refusal> {
    let fail = |code, why: String| {
        session.refuse("MODEL", format!("model:{role}"), Objection::new(code, why))
    };
    let Some(model) = session.policy().0.models.get(&role).cloned() else {
        return Err(fail(
            Code::DeniedRoute,
            format!("the policy has no [model.{role}]; a person can add one"),
        )
        .await);
    };
    let request = request(&model, body(&model, system, turns, schema));
    let (head, mut body) =
        session.request_for(request, Brief::of_the_gateway(waiting)).await?.into_parts();
    let mut reply = Vec::new();
    while reply.len() <= LARGEST_REPLY
        && let Some(Ok(frame)) = body.frame().await
    {
        reply.extend(frame.into_data().unwrap_or_default());
    }
    let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
    let words = match model.api {
        Api::Openai => reply["choices"][0]["message"]["content"].as_str().map(str::to_owned),
        Api::Anthropic => reply["content"]
            .as_array()
            .map(|all| all.iter().filter_map(|it| it["text"].as_str()).collect()),
    };
    // The start of a plan may be a plan too, and another one.
    if reply["choices"][0]["finish_reason"] == "length" || reply["stop_reason"] == "max_tokens" {
        let why = format!("{} was cut off; raise `max_tokens` in [model.{role}]", model.name);
        return Err(fail(Code::ModelFailed, why).await);
    }
    match words.filter(|_| head.status.is_success()) {
        Some(words) => Ok(words),
        None => {
            let why = format!(
                "{} answered {} with no text; check its name and key, and that the document fits it",
                model.name, head.status
            );
            Err(fail(Code::ModelFailed, why).await)
        }
    }
}

fn body(model: &Model, system: &str, turns: &[Turn], schema: Option<&Value>) -> Value {
    let message = |role: &str, text: &str| json!({ "role": role, "content": text });
    let turns = turns.iter().map(|turn| match turn {
        Turn::User(text) => message("user", text),
        Turn::Model(text) => message("assistant", text),
    });
    let Model { name, max_tokens, .. } = model;
    if model.api == Api::Anthropic {
        return json!({ "model": name, "max_tokens": max_tokens, "system": system, "messages": Value::from_iter(turns) });
    }
    let messages = Value::from_iter([message("system", system)].into_iter().chain(turns));
    // OpenAI's newer models refuse the older key, and some compatible servers know no other.
    let limit = if model.is_providers_own { "max_completion_tokens" } else { "max_tokens" };
    let mut body = json!({ "model": name, limit: max_tokens, "messages": messages });
    if let Some(schema) = schema {
        body["response_format"] =
            json!({ "type": "json_schema", "json_schema": { "name": "answer", "schema": schema } });
    }
    body
}

fn request(model: &Model, body: Value) -> HttpRequest {
    let body = body.to_string();
    let fields = [
        ("host", model.authority.site(model.scheme).to_string()),
        ("user-agent", "esclusa".into()),
        ("content-type", "application/json".into()),
        ("content-length", body.len().to_string()),
    ];
    let version =
        (model.api == Api::Anthropic).then(|| ("anthropic-version", "2023-06-01".to_owned()));
    let field = |(name, value): (_, String)| {
        Some((HeaderName::from_static(name), HeaderValue::try_from(value).ok()?))
    };
    HttpRequest {
        method: Method::POST,
        scheme: model.scheme,
        authority: model.authority.clone(),
        path: model.path.clone(),
        headers: HeaderMap::from_iter(fields.into_iter().chain(version).filter_map(field)),
        websocket: false,
        body: Body::Held(body.into()),
    }
}
