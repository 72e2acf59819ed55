//! One call of a tool, which moves only while a client's request drives it.

use std::{
    future::poll_fn,
    task::Poll,
    time::{Duration, Instant},
};

use esclusa_broker::{Session, Waiting};
use esclusa_protocol::{Refusal, inside::Label};
use futures_util::future::BoxFuture;
use rmcp::{
    ErrorData, RoleServer,
    model::{CallToolResult, ProgressNotificationParam, ProgressToken},
    service::{Peer, RequestContext},
};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

const BETWEEN_REPORTS: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(250);

pub type Outcome = Result<CallToolResult, ErrorData>;
type Work = BoxFuture<'static, Result<Outcome, Refusal>>;

/// Whoever waits for a call, by MCP or by the HTTP API.
#[derive(Default)]
pub struct Caller {
    pub label: Option<Label>,
    pub left: CancellationToken,
    progress: Option<(Peer<RoleServer>, ProgressToken)>,
}

/// Why a call has no outcome to show.
#[derive(Clone)]
pub enum Halt {
    Refused(Refusal),
    Pending { id: String, card: String },
}

impl Caller {
    pub fn of(context: &RequestContext<RoleServer>) -> Self {
        let progress = context.meta.get_progress_token().map(|token| (context.peer.clone(), token));
        Self { label: super::labels::given(context), left: context.ct.clone(), progress }
    }
}

pub struct Call {
    waiting: Waiting,
    /// The helper that serves it, whose cards hold it up too.
    helper: Option<String>,
    state: Mutex<State>,
}

struct State {
    work: Result<Result<Outcome, Refusal>, Work>,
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
        work: Work,
    ) -> Self {
        Self { waiting, helper, state: State { work: Err(work), progress }.into() }
    }

    /// False if another request is driving it. Otherwise it ends here, unless it rests at its card.
    pub fn leave(&self) -> bool {
        let Ok(mut state) = self.state.try_lock() else { return false };
        if state.work.is_err() && self.waiting.card().is_none() {
            state.work = Ok(Ok(Err(cancelled())));
        }
        true
    }

    /// Calls `on_card` whenever it is seen to wait for one.
    pub async fn drive(
        &self,
        session: &Session,
        caller: &Caller,
        hung_up: &CancellationToken,
        on_card: impl Fn(),
    ) -> Result<Result<Outcome, Refusal>, Pause> {
        let (start, wait) = (Instant::now(), session.policy().0.timers.mcp_wait);
        let State { work, progress } = &mut *self.state.lock().await;
        let (mut reports, mut reached) = (0, f64::MIN);
        let mut report = async |mut step: ProgressNotificationParam| {
            if self.waiting.is_sealed() && self.waiting.card().is_none() {
                step.message = None;
            }
            // A client takes only progress that grows.
            if let Some((peer, token)) = caller.progress.clone().filter(|_| step.progress > reached)
            {
                (reached, step.progress_token) = (step.progress, token);
                let _ = peer.notify_progress(step).await;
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
                () = tokio::time::sleep(GLANCE) => match (card().inspect(|_| on_card()), &caller.progress) {
                    (Some(card), _) if start.elapsed() >= wait => return Err(Pause::Card(card)),
                    (Some(card), Some((_, token))) if start.elapsed() >= BETWEEN_REPORTS * reports => {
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
