//! How a session reaches its launcher and its processes, which are the daemon's business.

use std::{io, os::unix::net::UnixStream, process::Child, sync::Arc};

use esclusa_gate::{Objection, policy::Job};
use esclusa_protocol::{
    Code,
    control::{Errand, Event, Launch},
};
use tokio::io::AsyncReadExt;

use crate::Session;

const LAST_WORDS: usize = 4096;

/// The defaults are for a session that has no process on this machine.
pub trait Ends: Send + Sync {
    fn tell(&self, _: Event) {}
    /// Ends the session's sandbox, if it has one.
    fn stop(&self) {}
    /// A person has said to stop the agent itself.
    fn stop_agent(&self) {}
    /// Starts a process that answers lookups from the repositories in which the agent's Git is at work.
    fn serve_objects(&self) -> Option<Child> {
        None
    }
    /// Starts `esclusa reveal --json` on piped streams.
    fn start_reveal(&self, media_type: &str) -> io::Result<Child>;
    /// Runs a command in a sandbox and session of its own, on these two streams.
    fn start_helper(
        &self,
        _parent: &Arc<Session>,
        _: Launch,
        _: Errand,
        _streams: [UnixStream; 2],
    ) -> io::Result<Arc<Session>> {
        Err(io::Error::other("`esclusa serve` runs no command, and reads no file, for a user"))
    }
}

/// A command that serves a session from a sandbox of its own. It ends when this is dropped.
pub struct Helper {
    session: Arc<Session>,
    errors: tokio::task::JoinHandle<Vec<u8>>,
}

impl Session {
    /// With its standard input and output.
    pub async fn start_helper(
        self: &Arc<Self>,
        name: &str,
        mut job: Job,
    ) -> Result<(Helper, tokio::net::UnixStream), Objection> {
        let terms = &self.terms;
        if terms.parent.is_some() {
            let why = "an MCP server cannot use other servers, or git_push";
            return Err(Objection::new(Code::DeniedRoute, why));
        }
        job.openings.hide.extend(terms.hide.iter().cloned());
        let launch = Launch {
            process: format!("{name}, for {}", terms.process),
            workspace: terms.workspace.clone(),
            remotes: terms.remotes.clone(),
            task: terms.task.clone(),
            unattended: terms.unattended,
            allow: terms.scope.entries().map(str::to_owned).chain(job.allow).collect(),
            openings: job.openings,
            parent_proxy: terms.parent_proxy.clone(),
            environment: terms.surroundings.environment.clone(),
            ..Launch::default()
        };
        let (name, project, parent) = (name.to_owned(), terms.workspace.clone(), self.clone());
        let errand = Errand {
            name,
            command: job.command,
            workspace: job.in_workspace.then(|| project.clone()),
            project,
        };
        let start = move || {
            let ((talk, their_talk), (errors, their_errors)) = (pair()?, pair()?);
            let session =
                parent.ends.start_helper(&parent, launch, errand, [their_talk, their_errors])?;
            io::Result::Ok((Helper { session, errors: tokio::spawn(last_words(errors)) }, talk))
        };
        let started =
            tokio::task::spawn_blocking(start).await.unwrap_or_else(|error| Err(error.into()));
        started.map_err(|error| {
            Objection::new(Code::Unreachable, format!("its sandbox did not start: {error}"))
        })
    }
}

impl Helper {
    /// The end of what it wrote to standard error, once it has exited. Not yet scrubbed.
    pub async fn last_words(&mut self) -> String {
        let words = tokio::time::timeout(std::time::Duration::from_secs(2), &mut self.errors).await;
        String::from_utf8_lossy(&words.ok().and_then(Result::ok).unwrap_or_default())
            .trim()
            .to_owned()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.session.end(None);
    }
}

fn pair() -> io::Result<(tokio::net::UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((tokio::net::UnixStream::from_std(ours)?, theirs))
}

async fn last_words(mut errors: tokio::net::UnixStream) -> Vec<u8> {
    let mut words = Vec::with_capacity(2 * LAST_WORDS);
    while matches!(errors.read_buf(&mut words).await, Ok(1..)) {
        words.drain(..words.len().saturating_sub(LAST_WORDS));
    }
    words
}
