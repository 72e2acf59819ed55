//! Sends the log's checkpoints to witnesses, and prunes it. No action waits for either.

mod deliver;
mod retention;
mod witness;

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use esclusa_gate::Policy;
use esclusa_protocol::control::{Failure, Reply, WitnessState};
use parking_lot::Mutex;

use self::{retention::Retention, witness::Post};
use crate::Broker;

/// How long stopping waits for the last checkpoint to be taken.
const FAREWELL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Evidence {
    posts: Mutex<Vec<Arc<Post>>>,
    /// All that any agent could write while this daemon ran. What it left there outlasts it.
    writable: Mutex<BTreeSet<PathBuf>>,
    retention: Retention,
}

impl Broker {
    pub(crate) fn tend_evidence(self: &Arc<Self>) {
        self.posts().iter().for_each(|post| post.send_if_due(self));
        self.prune_if_due();
    }

    /// Closes the log, and gives each witness a moment to take its last checkpoint.
    pub(crate) fn close_log(self: &Arc<Self>) {
        let Ok(journal) = self.journal() else { return };
        let (posts, deadline) = (self.posts(), Instant::now() + FAREWELL);
        posts.iter().for_each(|post| drop(post.receipt(journal)));
        journal.close();
        let mut waiting = posts;
        while !waiting.is_empty() && Instant::now() < deadline {
            waiting.retain(|post| !post.send_now(self));
            thread::sleep(Duration::from_millis(5));
        }
        while self.posts().iter().any(|post| post.is_busy()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Refuses a session whose agent could rewrite a witness.
    pub(crate) fn keep_witnesses_from(&self, writable: &[PathBuf], policy: &Policy) -> Reply<()> {
        if let Some(witness) =
            policy.audit.witness.iter().find(|it| deliver::is_within(it, writable))
        {
            return Err(Failure::Invalid(format!(
                "the agent could change the log's witness {witness}; move the witness out of the \
                 workspace and of what `--write` opens"
            )));
        }
        self.evidence.writable.lock().extend(writable.iter().cloned());
        Ok(())
    }

    pub(crate) fn witnesses(&self) -> Vec<WitnessState> {
        self.posts().iter().map(|post| post.state()).collect()
    }

    pub(crate) fn evidence_notices(&self) -> impl Iterator<Item = String> {
        let lags = self.witnesses().into_iter().filter_map(|state| state.complaint());
        lags.chain(self.evidence.retention.complaint())
    }

    /// One for each witness of the policy, which a lock leaves in force.
    fn posts(&self) -> Vec<Arc<Post>> {
        let policy = self.rules().policy.clone();
        let mut posts = self.evidence.posts.lock();
        posts.retain(|post| policy.audit.witness.contains(&post.witness));
        for witness in &policy.audit.witness {
            if !posts.iter().any(|post| post.witness == *witness) {
                posts.push(Arc::new(Post::new(witness.clone())));
            }
        }
        posts.clone()
    }
}
