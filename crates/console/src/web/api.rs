//! All that a page which has signed in can ask for.

use std::{collections::VecDeque, io};

use esclusa_journal::{Filter, Journal, Query, Session, Sink};
use esclusa_protocol::{
    Answer, Card, Digest, Visible,
    control::{Failure, Overview, Reply, Request, SessionInfo},
    memory::{MemoryChange, Selection},
    passkey::{Assertion, Passkey},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::{Problem, shown};
use crate::Link;

const MOST_SESSIONS: usize = 200;
const MOST_CLAIMS: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Call {
    Watch { seen: Option<Digest> },
    Body { id: String, piece: u64 },
    Challenge { id: String },
    Answer { id: String, answer: Answer, assertion: Option<Assertion> },
    Revoke { session: String, grant: Option<String> },
    Stop { session: String },
    Credentials {},
    SecretParts { id: String },
    GiveSecret { id: String, value: Zeroizing<String> },
    AddPasskey { passphrase: Zeroizing<String>, passkey: Passkey },
    RemovePasskey { id: String },
    Activity(Query),
    History(Filter),
    Trace { id: String },
    Verify {},
    Claims {},
    ChangeClaim { id: String, change: MemoryChange },
    Lock {},
    SignOut {},
}

/// The newest sessions, and how many there were.
#[derive(Default, Serialize)]
struct Latest {
    rows: VecDeque<Session>,
    total: u64,
}

/// Someone who has signed in.
pub trait Visitor {
    fn exchange(&self, request: &Request) -> Reply<Value>;
    /// Of its own, so that an answer need not wait for it.
    fn watching_link(&self) -> Reply<Box<dyn Link>>;
    fn journal(&self) -> Reply<Journal>;
}

impl dyn Visitor + '_ {
    fn call<T: DeserializeOwned>(&self, request: &Request) -> Reply<T> {
        serde_json::from_value(self.exchange(request)?)
            .map_err(|error| Failure::Invalid(error.to_string()))
    }
}

pub fn answer(login: &dyn Visitor, call: Call) -> Result<Value, Problem> {
    let relay = |request| Ok::<Value, Problem>(login.call(&request)?);
    match call {
        Call::Watch { seen } => {
            let mut now: Overview = login.watching_link()?.call(&Request::Watch { seen })?;
            now.cards.iter_mut().for_each(shown::decode_form);
            to_json(Ok::<_, Failure>(now))
        }
        Call::Body { id, piece } => {
            let bytes = hex::decode(login.call::<String>(&Request::PendingBody { id, piece })?);
            let bytes = bytes.map_err(Problem::invalid)?;
            let lines = bytes.split(|byte| *byte == b'\n').map(Visible::from_bytes);
            Ok(json!({ "bytes": bytes.len(), "lines": Vec::from_iter(lines) }))
        }
        Call::Challenge { id } => relay(Request::Challenge { id }),
        Call::Answer { id, answer, assertion: None } => relay(Request::Answer { id, answer }),
        Call::Answer { id, answer, assertion: Some(assertion) } => {
            relay(Request::AnswerWithPasskey { id, answer, assertion })
        }
        Call::Revoke { session, grant } => {
            let grant = grant.map(|shown| grant_shown_as(login, &session, shown)).transpose()?;
            relay(Request::Revoke { session, grant })
        }
        Call::Stop { session } => relay(Request::Stop { session }),
        Call::Credentials {} => Ok(json!({
            "secrets": relay(Request::ListSecrets)?,
            "passkeys": relay(Request::ListPasskeys)?,
        })),
        Call::SecretParts { id } => relay(Request::SecretParts { name: asked_for(login, &id)? }),
        Call::GiveSecret { id, value } => {
            relay(Request::AddSecret { name: asked_for(login, &id)?, value, rotates: false })
        }

        Call::RemovePasskey { id } => relay(Request::RemovePasskey { id }),
        Call::Activity(query) => to_json(login.journal()?.page(&query, &mut |_| {})),
        Call::History(filter) => {
            let mut latest = Latest::default();
            to_json(login.journal()?.sessions(&filter, &mut latest).map(|()| latest))
        }
        Call::Trace { id } => {
            let trace = login.journal()?.trace(&id, &mut |_| {}).map_err(Problem::invalid)?;
            let by = trace.action.answered.as_ref().and_then(|it| it.by.as_ref());
            let fault = by.and_then(|by| by.passkey.as_ref()?.check().err());
            Ok(json!({ "trace": trace, "proof_fault": fault }))
        }

        Call::Claims {} => {
            relay(Request::Claims { selection: Selection::default(), most: MOST_CLAIMS })
        }
        Call::ChangeClaim { id, change } => {
            let selection = Selection { ids: vec![id], ..Selection::default() };
            relay(Request::ChangeClaims { selection, change })
        }
        Call::Lock {} => relay(Request::Lock),
        Call::SignOut {} => Ok(Value::Null),
        Call::AddPasskey { .. } | Call::Verify {} => {
            Err(Problem::invalid("only whoever runs this machine can do that"))
        }
    }
}

/// The page stores only a secret that a waiting card asks for.
fn asked_for(login: &dyn Visitor, id: &str) -> Result<String, Problem> {
    let cards: Vec<Card> = login.call(&Request::Pending)?;
    let name = cards.into_iter().find(|card| card.id == id).and_then(|card| card.asks_for);
    Ok(name.ok_or_else(|| Failure::no_card(id))?)
}

/// The page knows a target only as it was spelled out for it.
fn grant_shown_as(login: &dyn Visitor, session: &str, shown: String) -> Result<String, Problem> {
    let sessions: Vec<SessionInfo> = login.call(&Request::Sessions)?;
    let grants = sessions.iter().filter(|it| it.id == session).flat_map(|it| &it.grants);
    let mut targets = grants.map(|grant| grant.target.as_str());
    Ok(targets.find(|it| Visible::new(it).as_str() == shown).map_or(shown.clone(), Into::into))
}

pub fn to_json(result: Result<impl Serialize, impl ToString>) -> Result<Value, Problem> {
    serde_json::to_value(result.map_err(Problem::invalid)?).map_err(Problem::invalid)
}

impl Sink<Session> for Latest {
    fn row(&mut self, row: Session) -> io::Result<()> {
        self.rows.push_front(row);
        self.rows.truncate(MOST_SESSIONS);
        self.total += 1;
        Ok(())
    }
}
