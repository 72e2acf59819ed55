//! Calls that wait for a person longer than a client would.
//!
//! Such a call is set aside and not polled, so it does nothing until a client comes back for it.
//! It is still the same call, and so runs at most once.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use esclusa_broker::{Session, Waiting};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer,
    model::{CallToolResult, ProgressNotificationParam},
    service::RequestContext,
};
use serde_json::json;
use tokio::sync::mpsc;

const MOST_KEPT: usize = 128;
const KEPT_FOR: Duration = Duration::from_hours(1);
const BETWEEN_REPORTS: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(250);

pub type Outcome = Result<CallToolResult, ErrorData>;

pub struct Call {
    waiting: Waiting,
    state: tokio::sync::Mutex<State>,
}

struct State {
    work: Result<Outcome, BoxFuture<'static, Outcome>>,
    progress: mpsc::Receiver<ProgressNotificationParam>,
}

#[derive(Default)]
pub struct Calls(Mutex<Vec<Kept>>);

struct Kept {
    id: String,
    /// Of the tool and its arguments, until a client has had the outcome.
    key: Option<blake3::Hash>,
    since: Instant,
    call: Arc<Call>,
}

impl Call {
    pub fn new(
        waiting: Waiting,
        progress: mpsc::Receiver<ProgressNotificationParam>,
        work: BoxFuture<'static, Outcome>,
    ) -> Arc<Self> {
        Arc::new(Self { waiting, state: State { work: Err(work), progress }.into() })
    }

    /// The outcome, or else the card that it still waits for.
    async fn drive(
        &self,
        session: &Session,
        context: &RequestContext<RoleServer>,
    ) -> Result<Outcome, String> {
        let (start, wait, token) =
            (Instant::now(), session.policy().0.timers.mcp_wait, context.meta.get_progress_token());
        let State { work, progress } = &mut *self.state.lock().await;
        let (mut reports, mut reached) = (0, f64::MIN);
        let mut report = async |mut step: ProgressNotificationParam| {
            // A client takes only progress that grows.
            if let Some(token) = token.clone().filter(|_| step.progress > reached) {
                (reached, step.progress_token) = (step.progress, token);
                let _ = context.peer.notify_progress(step).await;
            }
        };
        loop {
            let future = match work {
                Ok(outcome) => return Ok(outcome.clone()),
                Err(future) => future,
            };
            tokio::select! {
                biased;
                Some(step) = progress.recv() => report(step).await,
                outcome = future => {
                    while let Ok(step) = progress.try_recv() {
                        report(step).await;
                    }
                    *work = Ok(outcome);
                }
                () = tokio::time::sleep(GLANCE) => match (self.waiting.card().or_else(|| session.card_of_a_helper()), &token) {
                    (Some(card), _) if start.elapsed() >= wait => return Err(card),
                    (Some(card), Some(token)) if start.elapsed() >= BETWEEN_REPORTS * reports => {
                        reports += 1;
                        let step = ProgressNotificationParam::new(token.clone(), f64::from(reports) / 1000.0);
                        report(step.with_message(format!("waiting for a person to answer card {card}"))).await;
                    }
                    _ => {}
                },
            }
        }
    }
}

impl Calls {
    pub fn by_id(&self, id: &str) -> Option<Arc<Call>> {
        self.0.lock().iter().find(|kept| kept.id == id).map(|kept| kept.call.clone())
    }

    /// `key` is only worked out if something is waiting.
    pub fn by_key(&self, key: impl FnOnce() -> blake3::Hash) -> Option<Arc<Call>> {
        let kept = self.0.lock();
        let key = kept.iter().any(|kept| kept.key.is_some()).then(key)?;
        kept.iter().find(|kept| kept.key == Some(key)).map(|kept| kept.call.clone())
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// A cancelled call ends here, unless it had been set aside before.
    pub async fn attend(
        &self,
        call: Arc<Call>,
        key: impl FnOnce() -> blake3::Hash,
        session: &Session,
        context: &RequestContext<RoleServer>,
    ) -> Outcome {
        let driven = context.ct.run_until_cancelled(call.drive(session, context)).await;
        let driven =
            driven.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        let mut kept = self.0.lock();
        let place = kept.iter().position(|kept| Arc::ptr_eq(&kept.call, &call));
        let card = match driven {
            Ok(outcome) => {
                place.into_iter().for_each(|at| kept[at].key = None);
                return outcome;
            }
            Err(card) => card,
        };
        let id = place.map(|at| kept[at].id.clone()).unwrap_or_else(|| {
            // Several calls can wait for one card.
            let free = |id: &String| kept.iter().all(|kept| kept.id != *id);
            let id = [card.clone()]
                .into_iter()
                .chain((2..).map(|count| format!("{card}.{count}")))
                .find(free)
                .unwrap_or_default();
            kept.retain(|kept| kept.since.elapsed() < KEPT_FOR);
            kept.insert(0, Kept { id: id.clone(), key: Some(key()), since: Instant::now(), call });
            kept.truncate(MOST_KEPT);
            id
        });
        let next = "It has not been done. Tell the person to answer this card (`esclusa pending`), then call await_approval with this id.";
        Ok(CallToolResult::structured_error(
            json!({ "status": "pending", "id": id, "card": card, "next": next }),
        ))
    }
}
