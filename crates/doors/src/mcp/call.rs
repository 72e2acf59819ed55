//! One call of a tool, which moves only while a client's request drives it.

use std::{
    future::poll_fn,
    task::Poll,
    time::{Duration, Instant},
};

use esclusa_broker::{Session, Waiting};
use futures_util::future::BoxFuture;
use rmcp::{
    ErrorData, RoleServer,
    model::{CallToolResult, ProgressNotificationParam},
    service::RequestContext,
};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

const BETWEEN_REPORTS: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(250);

pub type Outcome = Result<CallToolResult, ErrorData>;

pub struct Call {
    waiting: Waiting,
    /// The helper that serves it, whose cards hold it up too.
    helper: Option<String>,
    state: Mutex<State>,
}

struct State {
    work: Result<Outcome, BoxFuture<'static, Outcome>>,
    progress: mpsc::Receiver<ProgressNotificationParam>,
}

/// Why a request has no outcome.
pub enum Pause {
    Card(String),
    Left,
}

pub fn cancelled() -> ErrorData {
    ErrorData::internal_error("the call was cancelled; if it had begun, it may have acted", None)
}

impl Call {
    pub fn new(
        waiting: Waiting,
        helper: Option<String>,
        progress: mpsc::Receiver<ProgressNotificationParam>,
        work: BoxFuture<'static, Outcome>,
    ) -> Self {
        Self { waiting, helper, state: State { work: Err(work), progress }.into() }
    }

    /// False if another request is driving it. Otherwise it ends here, unless it rests at its card.
    pub fn leave(&self) -> bool {
        let Ok(mut state) = self.state.try_lock() else { return false };
        if state.work.is_err() && self.waiting.card().is_none() {
            state.work = Ok(Err(cancelled()));
        }
        true
    }

    /// Calls `on_card` whenever it is seen to wait for one.
    pub async fn drive(
        &self,
        session: &Session,
        context: &RequestContext<RoleServer>,
        hung_up: &CancellationToken,
        on_card: impl Fn(),
    ) -> Result<Outcome, Pause> {
        let (start, wait, token) =
            (Instant::now(), session.policy().0.timers.mcp_wait, context.meta.get_progress_token());
        let State { work, progress } = &mut *self.state.lock().await;
        let (mut reports, mut reached) = (0, f64::MIN);
        let mut report = async |mut step: ProgressNotificationParam| {
            if self.waiting.is_sealed() && self.waiting.card().is_none() {
                step.message = None;
            }
            // A client takes only progress that grows.
            if let Some(token) = token.clone().filter(|_| step.progress > reached) {
                (reached, step.progress_token) = (step.progress, token);
                let _ = context.peer.notify_progress(step).await;
            }
        };
        let card = || self.waiting.card().or_else(|| session.card_of_helper(self.helper.as_ref()?));
        loop {
            let future = match work {
                Ok(outcome) => return Ok(outcome.clone()),
                Err(future) => future,
            };
            let advance = poll_fn(|task| {
                if hung_up.is_cancelled() && self.waiting.card().is_some() {
                    return Poll::Ready(Err(Pause::Left));
                }
                let polled = future.as_mut().poll(task);
                self.waiting.card().inspect(|_| on_card());
                polled.map(Ok)
            });
            tokio::select! {
                biased;
                Some(step) = progress.recv() => report(step).await,
                outcome = advance => {
                    *work = Ok(outcome?);
                    while let Ok(step) = progress.try_recv() {
                        report(step).await;
                    }
                }
                () = tokio::time::sleep(GLANCE) => match (card().inspect(|_| on_card()), &token) {
                    (Some(card), _) if start.elapsed() >= wait => return Err(Pause::Card(card)),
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
