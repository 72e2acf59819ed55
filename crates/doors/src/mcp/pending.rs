//! Calls that wait for a person longer than a client would.
//!
//! Such a call is set aside and not polled, so it does nothing until a client comes back for it.
//! It is still the same call, and so runs at most once.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use esclusa_broker::Session;
use parking_lot::Mutex;

use tokio_util::sync::CancellationToken;

use super::call::{Call, Caller, Halt, Outcome, Pause, cancelled};

const MOST_KEPT: usize = 128;
const KEPT_FOR: Duration = Duration::from_hours(1);

pub struct Calls {
    kept: Mutex<Vec<Kept>>,
    /// The client's input has ended, so nobody is there to wait for a person.
    hung_up: CancellationToken,
}

/// A call that has met a card.
struct Kept {
    /// Once a client has been told that it is pending.
    id: Option<String>,
    /// Of the tool and its arguments, until a client has had the outcome.
    key: Option<blake3::Hash>,
    since: Instant,
    call: Arc<Call>,
}

impl Calls {
    pub fn new(hung_up: CancellationToken) -> Self {
        Self { kept: Mutex::default(), hung_up }
    }

    fn recent(&self) -> parking_lot::MutexGuard<'_, Vec<Kept>> {
        let mut kept = self.kept.lock();
        kept.retain(|kept| kept.since.elapsed() < KEPT_FOR);
        kept
    }

    pub fn by_id(&self, id: &str) -> Option<Arc<Call>> {
        self.recent().iter().find(|kept| kept.id.as_deref() == Some(id)).map(|it| it.call.clone())
    }

    /// `key` is only worked out if something is waiting.
    pub fn by_key(&self, key: impl FnOnce() -> blake3::Hash) -> Option<Arc<Call>> {
        let kept = self.recent();
        let key = kept.iter().any(|kept| kept.key.is_some()).then(key)?;
        kept.iter().find(|kept| kept.key == Some(key)).map(|kept| kept.call.clone())
    }

    pub fn clear(&self) {
        self.kept.lock().clear();
    }

    pub async fn attend(
        &self,
        call: Arc<Call>,
        key: impl Fn() -> blake3::Hash,
        session: &Session,
        caller: &Caller,
    ) -> Result<Outcome, Halt> {
        let is_this = |kept: &Kept| Arc::ptr_eq(&kept.call, &call);
        // From its first card on, so that a client that sends it again joins it.
        let keep = || {
            let mut kept = self.recent();
            if !kept.iter().any(is_this) {
                let (key, since) = (Some(key()), Instant::now());
                kept.insert(0, Kept { id: None, key, since, call: call.clone() });
                kept.truncate(MOST_KEPT);
            }
        };
        let driving = call.drive(session, caller, &self.hung_up, keep);
        match caller.left.run_until_cancelled(driving).await.unwrap_or(Err(Pause::Left)) {
            Ok(outcome) => {
                let mut kept = self.kept.lock();
                kept.retain(|kept| kept.id.is_some() || !is_this(kept));
                kept.iter_mut().filter(|kept| is_this(kept)).for_each(|kept| kept.key = None);
                outcome.map_err(Halt::Refused)
            }
            Err(Pause::Left) => {
                if call.leave() {
                    self.kept.lock().retain(|kept| kept.id.is_some() || !is_this(kept));
                }
                Ok(Err(cancelled()))
            }
            Err(Pause::Card(card)) => {
                keep();
                let mut kept = self.kept.lock();
                // Several calls can wait for one card.
                let others = (2..).map(|count| format!("{card}.{count}"));
                let mut ids = [card.clone()].into_iter().chain(others);
                let free = ids.find(|id| kept.iter().all(|kept| kept.id.as_ref() != Some(id)));
                let own = kept.iter_mut().find(|kept| is_this(kept));
                let id = own.map(|own| own.id.get_or_insert(free.unwrap_or_default()));
                Err(Halt::Pending { id: id.cloned().unwrap_or_default(), card })
            }
        }
    }
}
