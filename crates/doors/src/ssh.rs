//! The SSH server that an agent's clients reach. A session is known by its listener, so it asks
//! for no key. Whatever is not a command is refused: forwarding, agents, terminals and shells.

use std::{io, sync::Arc, time::Duration};

use esclusa_broker::{BoxError, Exit, Printed, SSH_QUEUE, Session, Socket, SshCall, Stream};
use esclusa_protocol::{Refusal, Visible, inside::ANY_USER};
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use russh::{
    Channel, ChannelMsg, ChannelOpenFailure, ChannelReadHalf, ChannelWriteHalf, MethodKind,
    keys::{PrivateKey, ssh_key::private::Ed25519Keypair},
    server::{self, Auth, ChannelOpenHandle, Handle, Msg},
};
use tokio::{sync::mpsc, task::JoinSet};

/// What `ssh` itself exits with when it could not run the command.
const REFUSED: u32 = 255;
const MOST_CHANNELS: usize = 32;
const STANDARD_ERROR: u32 = 1;

pub struct SshServer {
    config: Arc<server::Config>,
    /// As a line of `known_hosts` has it.
    pub public_key: String,
}

/// One connection from the agent.
struct Client {
    caller: Caller,
    /// They end with the connection, so nothing is sent for a caller that has gone.
    commands: JoinSet<()>,
}

#[derive(Clone)]
struct Caller {
    session: Arc<Session>,
    host: String,
    port: u16,
    user: Option<String>,
}

impl SshServer {
    /// Its key is never stored, and only one sandbox trusts it.
    pub fn new() -> Result<Self, BoxError> {
        let mut seed = [0; 32];
        aws_lc_rs::rand::fill(&mut seed)?;
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&seed));
        let public_key = key.public_key().to_openssh()?;
        let mut config = server::Config::default();
        (config.keys, config.methods) = (vec![key], [MethodKind::None][..].into());
        (config.auth_rejection_time, config.inactivity_timeout) = (Duration::ZERO, None);
        (config.max_channels, config.channel_buffer_size) = (MOST_CHANNELS, SSH_QUEUE);
        Ok(Self { config: Arc::new(config), public_key })
    }

    pub(crate) async fn serve(
        &self,
        session: &Arc<Session>,
        host: String,
        port: u16,
        socket: impl Socket,
    ) -> Result<(), BoxError> {
        let caller = Caller { session: session.clone(), host, port, user: None };
        let client = Client { caller, commands: JoinSet::new() };
        Ok(server::run_stream(self.config.clone(), socket, client).await?.await?)
    }
}

impl server::Handler for Client {
    type Error = russh::Error;

    async fn auth_none(&mut self, user: &str) -> Result<Auth, Self::Error> {
        self.caller.user = (user != ANY_USER).then(|| user.to_owned());
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        while self.commands.try_join_next().is_some() {}
        reply.accept().await;
        self.commands.spawn(self.caller.clone().attend(channel, session.handle()));
        Ok(())
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut server::Session,
    ) -> Result<(), Self::Error> {
        self.caller
            .refuse("ports are not forwarded; for a jump host, a person can set `jump`")
            .await;
        reply.reject(ChannelOpenFailure::AdministrativelyProhibited).await;
        Ok(())
    }

    // Both are answered here, in the order in which they were asked.
    async fn pty_request(
        &mut self,
        channel: russh::ChannelId,
        _: &str,
        _: u32,
        _: u32,
        _: u32,
        _: u32,
        _: &[(russh::Pty, u32)],
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        session.channel_failure(channel)
    }

    async fn exec_request(
        &mut self,
        channel: russh::ChannelId,
        _: &[u8],
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(channel)
    }

    // Accepted, so that the client shows the words that refuse them.
    async fn shell_request(
        &mut self,
        channel: russh::ChannelId,
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(channel)
    }

    async fn subsystem_request(
        &mut self,
        channel: russh::ChannelId,
        _: &str,
        session: &mut server::Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(channel)
    }
}

impl Caller {
    async fn attend(self, channel: Channel<Msg>, connection: Handle) {
        let (mut from_agent, to_agent) = channel.split();
        let mut git_protocol = None;
        let wanted = loop {
            match from_agent.wait().await {
                Some(ChannelMsg::SetEnv { variable_name, variable_value, .. })
                    if variable_name == "GIT_PROTOCOL" =>
                {
                    git_protocol =
                        variable_value.strip_prefix("version=").and_then(|it| it.parse().ok());
                }
                Some(ChannelMsg::Exec { command, .. }) => {
                    break String::from_utf8(command)
                        .map(Some)
                        .map_err(|_| "the command is not UTF-8");
                }
                Some(ChannelMsg::RequestSubsystem { name, .. }) if name == "sftp" => {
                    break Ok(None);
                }
                Some(ChannelMsg::RequestSubsystem { .. } | ChannelMsg::RequestShell { .. }) => {
                    break Err(
                        "there is no interactive shell; give a command, as in `ssh HOST sh <SCRIPT`",
                    );
                }
                Some(ChannelMsg::Close) | None => return,
                Some(_) => {}
            }
        };
        let ended = match wanted {
            Ok(command) => {
                let Self { host, port, user, .. } = self.clone();
                self.run(
                    SshCall { host, port, user, command, git_protocol, brief: None },
                    from_agent,
                    &to_agent,
                )
                .await
            }
            Err(why) => Some(Err(self.refuse(why).await)),
        };
        // Each of these fails only if the client has gone.
        match ended {
            Some(Ok(Exit::Status(status))) => drop(to_agent.exit_status(status).await),
            Some(Ok(Exit::Signal(signal))) => {
                let _ = connection
                    .exit_signal_request(to_agent.id(), signal, false, String::new(), String::new())
                    .await;
            }
            Some(Err(refusal)) => {
                let text =
                    refusal.lines().map(|line| format!("{}\n", Visible::new(&line))).concat();
                let _ = to_agent.extended_data_bytes(STANDARD_ERROR, text).await;
                let _ = to_agent.exit_status(REFUSED).await;
            }
            None => {}
        }
        let _ = to_agent.eof().await;
        let _ = to_agent.close().await;
    }

    /// `None` if the client closed the channel first.
    async fn run(
        &self,
        call: SshCall,
        from_agent: ChannelReadHalf,
        to_agent: &ChannelWriteHalf<Msg>,
    ) -> Option<Result<Exit, Refusal>> {
        let ((output, mut printed), (typed, input)) = (mpsc::channel(4), mpsc::channel(4));
        let running = async move { self.session.ssh(call, body_of(input), &output).await };
        let printing = async {
            while let Some(next) = printed.recv().await {
                let _ = match next {
                    Printed::Out(bytes) | Printed::Err(bytes) if bytes.is_empty() => continue,
                    Printed::Out(bytes) => to_agent.data_bytes(bytes).await,
                    Printed::Err(bytes) => {
                        to_agent.extended_data_bytes(STANDARD_ERROR, bytes).await
                    }
                };
            }
        };
        tokio::select! {
            biased;
            () = read_until_closed(from_agent, typed) => None,
            (ended, ()) = async { tokio::join!(running, printing) } => Some(ended),
        }
    }

    async fn refuse(&self, why: &str) -> Refusal {
        self.session
            .refuse_unoffered("SSH", format!("ssh://{}:{}", self.host, self.port), why)
            .await
    }
}

/// Sends `None` at the input's proper end.
async fn read_until_closed(
    mut from_agent: ChannelReadHalf,
    typed: mpsc::Sender<Option<Frame<bytes::Bytes>>>,
) {
    while let Some(message) = from_agent.wait().await {
        let _ = match message {
            ChannelMsg::Data { data } => typed.send(Some(Frame::data(data))).await,
            ChannelMsg::Eof => typed.send(None).await,
            ChannelMsg::Close => return,
            _ => continue,
        };
    }
}

fn body_of(input: mpsc::Receiver<Option<Frame<bytes::Bytes>>>) -> Stream {
    let frames = stream::unfold(input, async |mut input| {
        let frame = input
            .recv()
            .await
            .ok_or_else(|| BoxError::from(io::Error::from(io::ErrorKind::BrokenPipe)));
        Some((frame.transpose()?, input))
    });
    StreamBody::new(stream::StreamExt::fuse(frames)).boxed_unsync()
}
