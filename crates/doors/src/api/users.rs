//! What a user's own token can do. Each operation sees only that user's broker.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_broker::Broker;
use esclusa_journal::{Filter, Journal, Query};
use esclusa_protocol::{
    Answer, Card,
    memory::{MemoryChange, Selection},
    record::Answerer,
};
use serde_json::{Value, json};

use super::{Front, Problem, blocking, operations::Given};
use crate::Ca;

const GLANCE: Duration = Duration::from_millis(200);
const USUAL_PAGE: usize = 50;
const MOST_CLAIMS: usize = 1000;

/// The token is checked again here, since it may have been replaced while its body arrived.
pub async fn answer(
    front: &Arc<Front>,
    token: String,
    operation: &'static str,
    mut given: Given,
) -> Result<Value, Problem> {
    if operation == "cards" {
        return cards(front, token, Duration::from_secs(given.take("wait"))).await;
    }
    let front = front.clone();
    blocking(move || Ok(carry_out(&front, &front.team.user(&token)?, operation, given))).await?
}

async fn cards(front: &Front, token: String, wait: Duration) -> Result<Value, Problem> {
    let start = Instant::now();
    loop {
        let (team, token) = (front.team.clone(), token.clone());
        let cards = blocking(move || {
            team.user(&token).and_then(|user| user.gather().map(|()| user.pending()))
        })
        .await?;
        if !cards.is_empty() || start.elapsed() >= wait {
            let with_text = |card: &Card| {
                let mut value = json!(card);
                value["card"] = card.to_string().into();
                value
            };
            return Ok(json!({ "cards": Vec::from_iter(cards.iter().map(with_text)) }));
        }
        tokio::time::sleep(GLANCE).await;
    }
}

fn carry_out(
    front: &Front,
    user: &Arc<Broker>,
    operation: &str,
    mut given: Given,
) -> Result<Value, Problem> {
    let (id, name) = (given.text("id").to_owned(), given.text("name").to_owned());
    let has = |is_there: bool, what: &str| {
        is_there
            .then_some(())
            .ok_or_else(|| Problem::missing(format!("this user has no such {what}")))
    };
    let has_card = || {
        has(
            user.gather().map(|()| user.pending().iter().any(|card| card.id == id))?,
            "card waiting",
        )
    };
    let has_credential =
        || has(user.connections().iter().any(|it| it.name == name), "credential in the policy");
    Ok(match operation {
        "me" => json!({ "user": user.user() }),
        "openSession" => {
            let ca = Ca::new().map_err(Problem::unavailable)?;
            let opened = user.open_shared_session(
                serde_json::from_value(given.0).map_err(Problem::invalid)?,
                ca.key(),
            )?;
            let mut value = json!(opened);
            value["proxy"] =
                front.url().replacen("://", &format!("://esclusa:{}@", opened.token), 1).into();
            value["ca_pem"] = ca.pem().into();
            value
        }
        "sessions" => {
            user.gather()?;
            json!({ "sessions": Vec::from_iter(user.sessions().iter().map(|session| session.info())) })
        }
        "revoke" => {
            user.gather()?;
            has(user.sessions().iter().any(|session| session.id() == id), "session")?;
            json!(user.revoke(&id, given.0["grant"].as_str())?)
        }
        "cardBody" => {
            has_card()?;
            json!({ "base64": BASE64_STANDARD.encode(user.pending_body(&id, given.take("piece"))?) })
        }
        "answer" => {
            has_card()?;
            let by = Answerer { surface: "api".into(), terminal: None, pid: None, passkey: None };
            json!(user.answer(
                &id,
                given.take::<Option<_>>("answer").unwrap_or(Answer::Deny),
                by,
                None
            )?)
        }
        "credentials" => json!({ "credentials": user.connections() }),
        "setCredential" => {
            has(user.policy().credential(&name).is_some(), "credential in the policy")?;
            json!(user.add_secret(&name, given.text("value"), false)?)
        }
        "removeCredential" => {
            has(user.secret_names()?.contains(&name), "secret")?;
            json!(user.remove_secret(&name)?)
        }
        "connect" => {
            has_credential()?;
            let back =
                user.policy().serve.redirect_url.clone().unwrap_or_else(|| front.url() + "/");
            json!({ "url": user.begin_connecting(&name, &back)? })
        }
        "finishConnecting" => {
            json!({ "name": user.finish_connecting(serde_json::from_value(given.0).map_err(Problem::invalid)?)? })
        }
        "activity" => {
            let filter = Filter {
                session: given.take("session"),
                search: given.take("search"),
                ..Filter::default()
            };
            let limit = given.take::<Option<_>>("limit").unwrap_or(USUAL_PAGE);
            let query = Query { filter, limit, before: given.take("before") };
            json!(Journal::of(user.records()?).page(&query, &mut |_| {}).map_err(Problem::invalid)?)
        }
        "trace" => {
            let unknown = |_| Problem::missing("this user has no such action");
            json!(Journal::of(user.records()?).trace(&id, &mut |_| {}).map_err(unknown)?)
        }
        "claims" => json!({ "claims": user.claims(&Selection::default(), MOST_CLAIMS)? }),
        "changeClaim" => {
            let change = if given.text("change") == "review" {
                MemoryChange::Review
            } else {
                MemoryChange::Forget
            };
            let selection = Selection { ids: vec![id], ..Selection::default() };
            json!(has(user.change_claims(&selection, change)? > 0, "claim")?)
        }
        _ => return Err(Problem::missing("there is no such operation")),
    })
}
