//! One session's upstream connections: pooled while idle, and all cut at once.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use esclusa_gate::Objection;
use esclusa_protocol::{Authority, Scheme};
use http::HeaderValue;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{
    InheritedProxy, cut_short,
    dial::{self, Socket, unreachable},
    forgiving::Forgiving,
    parent::Parent,
    ssh::Connection,
};
use crate::{Stream, rules::Rules};

/// Shorter than most servers wait, so that few connections close under a request.
const LONGEST_IDLE: Duration = Duration::from_secs(45);
const MOST_IDLE: usize = 64;
/// An SSH login costs far more than a TLS handshake, and its server waits for as long as we do.
const LONGEST_SSH_IDLE: Duration = Duration::from_mins(5);
const MOST_SSH_IDLE: usize = 8;

pub struct Links {
    /// `None` once cut.
    tasks: Mutex<Option<JoinSet<()>>>,
    idle: Mutex<HashMap<Origin, Vec<(Link, Instant)>>>,
    /// Each with its host's name and epoch, the latest last.
    ssh: Mutex<Vec<(String, u64, Connection, Instant)>>,
    cut: CancellationToken,
}

/// A connection is only reused under the rules that it was dialled by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub scheme: Scheme,
    pub authority: Authority,
    pub epoch: u64,
}

pub enum Link {
    One(http1::SendRequest<Stream>),
    /// To a parent proxy, which takes plain HTTP with the whole URL and its own login.
    Forward(http1::SendRequest<Stream>, Option<HeaderValue>),
    Two(http2::SendRequest<Stream>),
}

#[derive(Clone)]
struct Spawner(Arc<Links>);

impl Default for Links {
    fn default() -> Self {
        Self {
            tasks: Mutex::new(Some(JoinSet::new())),
            idle: Mutex::default(),
            ssh: Mutex::default(),
            cut: CancellationToken::new(),
        }
    }
}

impl Links {
    pub fn cut(&self) {
        let tasks = self.tasks.lock().take();
        drop(tasks);
        self.idle.lock().clear();
        self.cut.cancel();
        self.ssh.lock().clear();
    }

    pub async fn unless_cut<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.cut.cancelled() => None,
            done = work => Some(done),
        }
    }

    pub(super) fn take_ssh(&self, name: &str, epoch: u64) -> Option<Connection> {
        let mut idle = self.ssh.lock();
        let at = idle.iter().rposition(|it| it.0 == name && it.1 == epoch)?;
        Some(idle.remove(at).2)
    }

    pub(super) fn put_ssh(&self, name: &str, epoch: u64, connection: Connection) {
        let mut idle = self.ssh.lock();
        if idle.len() < MOST_SSH_IDLE && !self.cut.is_cancelled() {
            idle.push((name.to_owned(), epoch, connection, Instant::now()));
        }
    }

    pub fn log_out_of_idle_hosts(&self, epoch: u64) {
        self.ssh.lock().retain(|it| it.1 == epoch && it.3.elapsed() < LONGEST_SSH_IDLE);
    }

    pub fn is_cut(&self) -> bool {
        self.tasks.lock().is_none()
    }

    /// Runs `task` until it ends or the links are cut.
    pub fn spawn(&self, task: impl Future + Send + 'static) {
        if let Some(tasks) = &mut *self.tasks.lock() {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(async move { drop(task.await) });
        }
    }

    pub fn take_idle(&self, origin: &Origin) -> Option<Link> {
        let mut idle = self.idle.lock();
        let links = idle.get_mut(origin)?;
        while let Some((link, since)) = links.pop() {
            match link {
                _ if since.elapsed() > LONGEST_IDLE => {}
                Link::Two(sender) if !sender.is_closed() => {
                    links.push((Link::Two(sender.clone()), Instant::now()));
                    return Some(Link::Two(sender));
                }
                Link::One(ref sender) | Link::Forward(ref sender, _) if sender.is_ready() => {
                    return Some(link);
                }
                _ => {}
            }
        }
        None
    }

    pub fn put_idle(&self, origin: Origin, link: Link) {
        let mut idle = self.idle.lock();
        let links = idle.entry(origin).or_default();
        if links.len() < MOST_IDLE {
            links.push((link, Instant::now()));
        }
    }

    pub async fn dial(
        self: &Arc<Self>,
        origin: &Origin,
        may_share: bool,
        proxy: Option<&InheritedProxy>,
        rules: &Rules,
    ) -> Result<Link, Objection> {
        self.idle.lock().retain(|_, links| {
            links.retain(|(_, since)| since.elapsed() <= LONGEST_IDLE);
            !links.is_empty()
        });
        let authority = &origin.authority;
        let socket: Box<dyn Socket> = match Parent::for_reaching(authority, proxy, rules)? {
            Some(parent) if origin.scheme == Scheme::Http && may_share => {
                return Ok(Link::Forward(
                    self.speak_one(parent.dial(rules).await?, authority).await?,
                    parent.login,
                ));
            }
            Some(parent) => parent.tunnel(authority, rules).await?,
            None => Box::new(dial::direct(authority, rules.policy.reach(authority), rules).await?),
        };
        if origin.scheme == Scheme::Http {
            return self.speak_one(socket, authority).await.map(Link::One);
        }
        let socket = dial::secure(socket, authority, may_share, rules).await?;
        if socket.get_ref().1.alpn_protocol() != Some(b"h2") {
            return self.speak_one(socket, authority).await.map(Link::One);
        }
        let mut builder = http2::Builder::new(Spawner(self.clone()));
        // Room for many stalled streams before one of them holds up the others.
        builder.initial_stream_window_size(1 << 20).initial_connection_window_size(64 << 20);
        let (sender, connection) = builder
            .handshake(TokioIo::new(socket))
            .await
            .map_err(|error| unreachable(authority, error))?;
        self.spawn(connection);
        self.idle.lock().insert(origin.clone(), vec![(Link::Two(sender.clone()), Instant::now())]);
        Ok(Link::Two(sender))
    }

    async fn speak_one(
        &self,
        socket: impl Socket,
        authority: &Authority,
    ) -> Result<http1::SendRequest<Stream>, Objection> {
        let mut builder = http1::Builder::new();
        builder
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true);
        let handshake = builder.handshake(TokioIo::new(Forgiving(socket))).await;
        let (sender, connection) = handshake.map_err(|error| unreachable(authority, error))?;
        self.spawn(connection.with_upgrades());
        if self.is_cut() { Err(cut_short()) } else { Ok(sender) }
    }
}

impl<F: Future + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        self.0.spawn(task);
    }
}
