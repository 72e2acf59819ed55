//! Runs a permitted command on the real host.

mod connect;
mod recording;

use std::{pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
pub(super) use connect::Connection;
pub use connect::SSH_QUEUE;
use esclusa_gate::Objection;
use esclusa_protocol::{Action, Body, Code, Input, Refusal, SshRequest};
use futures_util::{TryFutureExt, future::BoxFuture};
use http_body_util::BodyExt;
use recording::Recorder;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig, client::Msg};
use tokio::sync::{Semaphore, mpsc};

use super::{cut_short, fail, failure};
use crate::{
    Permit, Session, Stream,
    body::{Watch, mib, too_large},
    journal::Ending,
    permit::Cleared,
    submit::Ruling,
};

pub enum Printed {
    Out(Bytes),
    Err(Bytes),
}

pub enum Exit {
    Status(u32),
    Signal(Sig),
}

/// How a command's input is handed over.
#[derive(Default)]
pub struct Feeding<'a> {
    pub git_protocol: Option<u8>,
    /// Ends with the flush packet by which Git says that it has nothing to push.
    pub says_nothing_to_git: bool,
    /// For an input that is still open: the permit for what comes, or none if it just ends.
    pub late: Option<BoxFuture<'a, Result<Option<Permit>, Refusal>>>,
    /// For `scp`: the offsets at which to wait for a yes. After a no, the host would read a
    /// file's content as further records.
    pub pauses: Option<Vec<u64>>,
}

enum Stop {
    Failed(Objection),
    /// Its late input was.
    Refused(Refusal),
}

impl From<Objection> for Stop {
    fn from(objection: Objection) -> Self {
        Self::Failed(objection)
    }
}

impl Permit {
    pub(crate) async fn run(
        self,
        session: &Arc<Session>,
        feeding: Feeding<'_>,
        output: &mpsc::Sender<Printed>,
    ) -> Result<Exit, Refusal> {
        let (Cleared { action, rest, mut ruling, .. }, mut ending) = self.spend();
        let (links, limit) =
            (ruling.links.clone(), ruling.meaning.ssh.as_ref().and_then(|host| host.timeout));
        let work = async {
            let Action::Ssh(request) = &action else { return Err(cut_short().into()) };
            let (connection, channel) = Connection::open_channel(session, &mut ruling).await?;
            let Ruling { meaning, rules, .. } = &mut ruling;
            let watch = || {
                Watch::new(None, meaning, rules, session).under_way(meaning, session, &mut ending)
            };
            let input = rest.into_stream(&request.body, watch);
            let exit =
                converse(request, channel, input, feeding, output, &ruling, &mut ending).await?;
            connection.put_back(&ruling);
            Ok(exit)
        };
        let late =
            || Objection::new(Code::TimedOut, "the command ran past the host's `timeout`").into();
        let timed = tokio::time::timeout(limit.unwrap_or(Duration::MAX), work);
        let ended = links
            .unless_cut(timed)
            .await
            .map_or_else(|| Err(cut_short().into()), |it| it.unwrap_or_else(|_| Err(late())));
        match &ended {
            Ok(Exit::Status(status)) => ending.exited(*status),
            Ok(Exit::Signal(signal)) => {
                ending.failed(ruling.rules.redact(format!("ended by signal {signal:?}")))
            }
            Err(Stop::Refused(_)) => ending.failed("its input was refused".into()),
            Err(Stop::Failed(_)) => {}
        }
        ended.map_err(|stop| match stop {
            Stop::Failed(why) => fail(&mut ending, &ruling.rules, why),
            Stop::Refused(refusal) => refusal,
        })
    }
}

async fn converse(
    request: &SshRequest,
    channel: russh::Channel<Msg>,
    input: Stream,
    feeding: Feeding<'_>,
    output: &mpsc::Sender<Printed>,
    ruling: &Ruling,
    ending: &mut Ending,
) -> Result<Exit, Stop> {
    let (from_host, to_host) = channel.split();
    if let Some(version) = feeding.git_protocol {
        to_host.set_env(false, "GIT_PROTOCOL", format!("version={version}")).map_err(lost).await?;
    }
    match request.input() {
        Some(Input::Sftp) => to_host.request_subsystem(true, "sftp").map_err(lost).await?,
        _ => to_host.exec(true, request.subject()).map_err(lost).await?,
    }
    let scrubber = &ruling.rules.keys.as_ref().ok_or_else(cut_short)?.scrubber;
    let is_text = request.input() == Some(&Input::Whole) && !matches!(request.body, Body::Push(_));
    let recorder = Recorder::new(scrubber, is_text, ending);
    let yeses = feeding.pauses.as_ref().map(|_| Semaphore::new(0));
    let limit = ruling.rules.policy.limits.download_mib.map_or(u64::MAX, mib);
    let mut listening = pin!(listen(from_host, recorder, output, yeses.as_ref(), limit));
    tokio::select! {
        exit = &mut listening => return Ok(exit?),
        fed = feed(&to_host, input, feeding, yeses.as_ref()) => fed?,
    }
    Ok(listening.await?)
}

/// A command may end without reading its input, so a failure to write is none of ours.
async fn feed(
    to_host: &ChannelWriteHalf<Msg>,
    input: Stream,
    feeding: Feeding<'_>,
    yeses: Option<&Semaphore>,
) -> Result<(), Stop> {
    send(to_host, input, feeding.pauses.unwrap_or_default(), yeses).await?;
    if let Some(late) = feeding.late
        && let Some(permit) = late.await.map_err(Stop::Refused)?
    {
        let (Cleared { action, rest, .. }, mut ending) = permit.spend();
        send(to_host, rest.gathered(action.body().ok_or_else(cut_short)?), Vec::new(), None)
            .await?;
        ending.done();
    }
    if feeding.says_nothing_to_git {
        let _ = to_host.data_bytes("0000").await;
    }
    let _ = to_host.eof().await;
    Ok(())
}

async fn send(
    to_host: &ChannelWriteHalf<Msg>,
    mut input: Stream,
    pauses: Vec<u64>,
    yeses: Option<&Semaphore>,
) -> Result<(), Objection> {
    let (mut pauses, mut sent) = (yeses.map(|_| 0).into_iter().chain(pauses).peekable(), 0);
    let mut chunk = Bytes::new();
    loop {
        if let Some(yeses) = yeses.filter(|_| pauses.next_if_eq(&sent).is_some()) {
            let Ok(yes) = yeses.acquire().await else { return Ok(()) };
            yes.forget();
        }
        while chunk.is_empty() {
            let Some(frame) = input.frame().await else { return Ok(()) };
            chunk = frame.map_err(|error| failure(&*error))?.into_data().unwrap_or_default();
        }
        let room = pauses.peek().map_or(u64::MAX, |pause| pause - sent);
        let part = chunk.split_to(room.min(chunk.len() as u64) as usize);
        sent += part.len() as u64;
        if to_host.data_bytes(part).await.is_err() {
            return Ok(());
        }
    }
}

async fn listen(
    mut from_host: ChannelReadHalf,
    mut recorder: Recorder<'_>,
    output: &mpsc::Sender<Printed>,
    yeses: Option<&Semaphore>,
    mut left: u64,
) -> Result<Exit, Objection> {
    let mut exit = None;
    while let Some(message) = from_host.wait().await {
        let printed = match (message, yeses) {
            (ChannelMsg::Data { data }, Some(yeses)) => {
                let agreed =
                    data.iter().take_while(|byte| **byte == 0 && !yeses.is_closed()).count();
                yeses.add_permits(agreed);
                if agreed == data.len() {
                    continue;
                }
                yeses.close();
                Printed::Err(
                    data.slice(agreed..).iter().copied().filter(|byte| *byte > 2).collect(),
                )
            }
            (ChannelMsg::Data { data }, None) => Printed::Out(data),
            (ChannelMsg::ExtendedData { data, .. }, _) => Printed::Err(data),
            (ChannelMsg::ExitStatus { exit_status }, _) => {
                exit = Some(Exit::Status(exit_status));
                continue;
            }
            (ChannelMsg::ExitSignal { signal_name, .. }, _) => {
                // A name of the host's own making is text that nothing has scrubbed.
                exit = Some(Exit::Signal(if let Sig::Custom(_) = signal_name {
                    Sig::KILL
                } else {
                    signal_name
                }));
                continue;
            }
            (ChannelMsg::Failure, _) => {
                return Err(Objection::new(Code::Unreachable, "the host refused to start this"));
            }
            (ChannelMsg::Close, _) => break,
            _ => continue,
        };
        let (Printed::Out(bytes) | Printed::Err(bytes)) = &printed;
        left = left.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
        output.send(recorder.scrub(printed)).await.map_err(|_| lost("the caller has gone"))?;
    }
    if matches!(exit, Some(Exit::Status(0))) && yeses.is_some_and(Semaphore::is_closed) {
        // The client has had every yes already, so only its exit status can tell it.
        let why = "the upload stopped, since the host printed something that is not from scp";
        return Err(Objection::new(Code::UpstreamFailed, why));
    }
    exit.ok_or_else(|| lost("it gave no exit status"))
}

fn lost(why: impl std::fmt::Display) -> Objection {
    Objection::new(Code::UpstreamFailed, format!("the connection to the host was lost: {why}"))
}
