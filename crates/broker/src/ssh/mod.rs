//! An agent's SSH command: its input is gathered as its protocol needs, and then it is an action.

mod scp;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use esclusa_gate::{Objection, Speech, Verdict, policy::SshHost};
use esclusa_protocol::{Account, Action, Body, Code, Input, Refusal, SshRequest, SshStep};
use futures_util::{StreamExt, future::BoxFuture, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
use tokio::{sync::mpsc, time::timeout};

use crate::{
    Brief, Permit, Session, Stream,
    body::Rest,
    execute::{Exit, Feeding, Printed},
    submit::Case,
};

/// Many shells leave a command's input open and empty, so it is waited for only briefly. What
/// comes later is an action of its own.
const WAIT_TO_RUN: Duration = Duration::from_millis(10);
const WAIT_TO_ASK: Duration = Duration::from_secs(1);
const LONGEST_COMMAND: usize = 128 << 10;

pub struct SshCall {
    /// The name and port that the client dialled, and the user if it named one.
    pub host: String,
    pub port: u16,
    pub user: Option<String>,
    /// `None` for the SFTP subsystem.
    pub command: Option<String>,
    /// The version of Git's protocol that the client asked for.
    pub git_protocol: Option<u8>,
    pub brief: Option<Arc<Brief>>,
}

/// One command on its way.
pub(crate) struct Remote<'a> {
    pub session: &'a Arc<Session>,
    pub account: &'a Account,
    pub command: &'a str,
    pub output: &'a mpsc::Sender<Printed>,
    brief: Option<Arc<Brief>>,
}

impl Session {
    /// `input` must end in an error, not just end, if its sender goes away.
    pub async fn ssh(
        self: &Arc<Self>,
        call: SshCall,
        input: Stream,
        output: &mpsc::Sender<Printed>,
    ) -> Result<Exit, Refusal> {
        let command = call.command.as_deref().unwrap_or("sftp");
        let rules = self.broker.rules();
        let found = match self.halted(&rules) {
            Some(code) => Err(Objection::halted(code)),
            None if command.len() > LONGEST_COMMAND || command.contains('\0') => {
                Err(Objection::new(Code::TooLarge, "the command is over 128 KiB, or holds a NUL"))
            }
            None => rules.policy.find_ssh(&call.host, call.port, call.user.as_deref()).cloned(),
        };
        drop(rules);
        let host = match found {
            Ok(host) => host,
            Err(why) => {
                return Err(self
                    .refuse("SSH", format!("ssh://{}:{}", call.host, call.port), why)
                    .await);
            }
        };
        self.pin_keys(&host, call.brief.as_ref().map(|it| Brief::new(&it.waiting, None, None)))
            .await?;

        let remote = Remote {
            session: self,
            account: &host.account,
            command,
            output,
            brief: call.brief.clone(),
        };
        match Speech::of(command) {
            _ if call.command.is_none() => remote.converse(Input::Sftp, input, None).await,
            Speech::Nothing => remote.plain(input).await,
            Speech::GitFetch { .. } => {
                remote.converse(Input::Conversation, input, call.git_protocol).await
            }
            Speech::GitPush { .. } => remote.push(input).await,
            Speech::Rsync => remote.converse(Input::Conversation, input, None).await,
            Speech::ScpUpload => remote.upload(input).await,
            Speech::ScpDownload => {
                remote.converse(Input::Acknowledgements, scp::acknowledgements(input), None).await
            }
        }
    }

    /// Shows a person the key of each hop that has none yet. Nothing logs in there before their yes.
    async fn pin_keys(
        self: &Arc<Self>,
        host: &Arc<SshHost>,
        brief: Option<Arc<Brief>>,
    ) -> Result<(), Refusal> {
        let is_new = |hop: &SshHost| self.broker.rules().host_keys(hop).is_empty();
        for hop in host.hops().into_iter().filter(|hop| is_new(hop)) {
            // An MCP call may be set aside at its card, and must hold up no other.
            let _one_card = if brief.is_none() { Some(self.pinning.lock().await) } else { None };
            if is_new(hop) {
                let action = |step| {
                    Action::Ssh(SshRequest {
                        account: hop.account.clone(),
                        step,
                        body: Body::none(),
                    })
                };
                let trust = self
                    .case()
                    .clear(action(SshStep::Probe), Rest::Nothing)
                    .await?
                    .probe(self)
                    .await?;
                self.case()
                    .briefed(brief.clone())
                    .clear(action(trust), Rest::Nothing)
                    .await?
                    .pin(self)?;
            }
        }
        Ok(())
    }
}

impl Remote<'_> {
    pub fn action(&self, input: Input, body: Body) -> Action {
        let step = SshStep::Run { command: self.command.to_owned(), input };
        Action::Ssh(SshRequest { account: self.account.clone(), step, body })
    }

    pub async fn run(
        &self,
        case: Case<'_>,
        action: Action,
        rest: Rest,
        feeding: Feeding<'_>,
    ) -> Result<Exit, Refusal> {
        case.briefed(self.brief.clone())
            .clear(action, rest)
            .await?
            .run(self.session, feeding, self.output)
            .await
    }

    async fn converse(
        &self,
        kind: Input,
        input: Stream,
        git_protocol: Option<u8>,
    ) -> Result<Exit, Refusal> {
        let feeding = Feeding { git_protocol, ..Feeding::default() };
        self.run(self.session.case(), self.action(kind, Body::none()), Rest::Talk(input), feeding)
            .await
    }

    async fn plain(&self, mut input: Stream) -> Result<Exit, Refusal> {
        let bare = self.action(Input::Whole, Body::none());
        let verdict = self
            .session
            .decide(&bare, &self.session.broker.rules(), &Default::default(), self.brief.as_deref())
            .verdict;
        let wait = if matches!(verdict, Verdict::Ask(_)) { WAIT_TO_ASK } else { WAIT_TO_RUN };
        let (action, rest, late) = match timeout(wait, input.frame()).await {
            Ok(None) => (bare, Rest::Nothing, None),
            Ok(Some(first)) => {
                (self.action(Input::Whole, Body::Unread), rejoined(first, input), None)
            }
            Err(_) => (bare, Rest::Nothing, Some(self.late(input))),
        };
        self.run(self.session.case(), action, rest, Feeding { late, ..Feeding::default() }).await
    }

    fn late(&self, mut input: Stream) -> BoxFuture<'_, Result<Option<Permit>, Refusal>> {
        Box::pin(async move {
            let Some(first) = input.frame().await else { return Ok(None) };
            let action = self.action(Input::Late, Body::Unread);
            self.session.case().clear(action, rejoined(first, input)).await.map(Some)
        })
    }
}

fn rejoined(first: Result<Frame<Bytes>, crate::BoxError>, rest: Stream) -> Rest {
    Rest::Unread(BodyExt::boxed_unsync(StreamBody::new(
        stream::iter([first]).chain(BodyStream::new(rest)),
    )))
}
