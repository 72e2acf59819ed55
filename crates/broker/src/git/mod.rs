//! A Git push, over HTTPS or SSH: read whole, reviewed, and then sent as one action.

mod gather;
mod http;
mod ssh;

use std::{collections::VecDeque, sync::Arc};

use esclusa_gate::Objection;
use esclusa_git::{Advertisement, Commands};
use esclusa_protocol::{Code, Refusal, Visible};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// A repository with a million refs lists them in about this much.
const LARGEST_LISTING: u64 = 64 << 20;
const REMEMBERED: usize = 64;
const REMEMBERED_LISTINGS: usize = 4;
const PUSHES_AT_ONCE: usize = 2;

/// What one session knows of Git servers.
pub struct Remotes {
    /// The URLs that answered as repositories, the latest first; for a push, with their refs.
    known: Mutex<VecDeque<(String, Option<Arc<Advertisement>>)>>,
    reading: Arc<Semaphore>,
}

impl Default for Remotes {
    fn default() -> Self {
        Self { known: Mutex::default(), reading: Arc::new(Semaphore::new(PUSHES_AT_ONCE)) }
    }
}

impl Remotes {
    fn remember(&self, url: String, listing: Option<Arc<Advertisement>>) {
        let mut known = self.known.lock();
        let earlier = known.iter().position(|it| it.0 == url).and_then(|at| known.remove(at)?.1);
        known.push_front((url, listing.or(earlier)));
        known.truncate(REMEMBERED);
        known
            .iter_mut()
            .filter(|it| it.1.is_some())
            .skip(REMEMBERED_LISTINGS)
            .for_each(|it| it.1 = None);
    }

    fn listing(&self, url: &str) -> Option<Arc<Advertisement>> {
        self.known.lock().iter().find(|it| it.0 == url)?.1.clone()
    }
}

fn unreadable(error: esclusa_git::Error) -> Objection {
    let code = if matches!(error, esclusa_git::Error::Limit(_)) {
        Code::TooLarge
    } else {
        Code::AmbiguousRequest
    };
    Objection::new(code, error.to_string())
}

/// As a server's own rejection, which Git prints beside each ref.
fn rejection(commands: &Commands, refusal: &Refusal) -> bytes::Bytes {
    let lines = refusal.lines().map(|line| Visible::new(&line).to_string());
    commands.refusal(&lines, &format!("esclusa: {}", refusal.code)).into()
}
