//! An application asks before it runs a tool of its own, and then says what came of it.

use std::{collections::VecDeque, sync::Arc};

use esclusa_broker::{Lent, Waiting};
use esclusa_gate::Handling;
use esclusa_quarantine::Held;
use parking_lot::Mutex;
use rmcp::model::{CallToolResult, JsonObject};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    Client,
    call::{Call, Caller, Halt},
    dispatch::{charge, key_of},
};

/// Past this, the oldest is recorded as having had no outcome.
const MOST_LOANS: usize = 256;

pub type Loans = Arc<Mutex<VecDeque<Loan>>>;

pub struct Loan {
    lent: Lent,
    waiting: Waiting,
    is_claimed: bool,
}

impl Client {
    /// Returns the action's id, or nothing if the caller has left.
    pub async fn permit(
        &self,
        server: &str,
        tool: &str,
        arguments: JsonObject,
        caller: &Caller,
    ) -> Result<Option<String>, Halt> {
        let session = self.session().map_err(Halt::Refused)?;
        let key = || key_of(json!([server, tool, arguments]));
        let begin = async || {
            let charge = charge(&session, tool, &arguments).await.map_err(Halt::Refused)?;
            let waiting = Waiting::new(Handling { takes_handles: true, ..Handling::default() });
            let (session, loans, waits) = (session.clone(), self.lent.clone(), waiting.clone());
            let (server, tool, arguments) = (server.to_owned(), tool.to_owned(), json!(arguments));
            let work = async move {
                let _charge = charge;
                let lent = session.lend(&server, &tool, arguments, &waits).await?;
                let (id, mut loans) = (json!(lent.id()), loans.lock());
                loans.push_front(Loan { lent, waiting: waits, is_claimed: false });
                loans.truncate(MOST_LOANS);
                Ok(Ok(CallToolResult::structured(id)))
            };
            Ok(Arc::new(Call::new(waiting, None, mpsc::channel(1).1, Box::pin(work))))
        };
        // Identical requests wait as one call, but each would run the tool, so only one gets its yes.
        while !caller.left.is_cancelled() {
            let call = match self.pending.by_key(key) {
                Some(call) => call,
                None => begin().await?,
            };
            let given = self.pending.attend(call, key, &session, caller).await?;
            let id = given.ok().and_then(|result| result.structured_content).unwrap_or_default();
            if let Some(loan) =
                self.lent.lock().iter_mut().find(|it| id == it.lent.id() && !it.is_claimed)
            {
                loan.is_claimed = true;
                return Ok(Some(loan.lent.id().to_owned()));
            }
        }
        Ok(None)
    }

    /// What the model may see of the result. `None` if no such call is under way here.
    pub fn report(&self, id: &str, result: String, failed: bool) -> Option<Value> {
        let session = self.session().ok()?;
        let mut loans = self.lent.lock();
        let at = loans.iter().position(|loan| loan.lent.id() == id)?;
        let Loan { lent, waiting, .. } = loans.remove(at)?;
        drop(loans);
        let text = session.redact(result);
        lent.end(&text, failed);
        let result = match waiting.is_sealed() {
            true => {
                let source = waiting.source().unwrap_or_else(|| session.workspace_source(""));
                self.handles.keep_document(Held { text, source })
            }
            false => text,
        };
        Some(json!({ "result": result, "quarantined": waiting.is_sealed() }))
    }
}
