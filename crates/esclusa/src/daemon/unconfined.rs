//! MCP for an agent that no `run` started, and the review of a server's tools.

use std::{
    io::{self, Read},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Arc,
};

use aws_lc_rs::digest::{Context, SHA256};
use esclusa_broker::{Origin, Session, Upstream, Waiting};
use esclusa_protocol::{
    AgentProcess, ToolReview,
    control::{Failure, Launch, Reply},
};
use esclusa_sandbox::Process;
use parking_lot::Mutex;

use super::{Daemon, attach::runtime, ends::SessionEnds};

const MOST_PARENTS: usize = 12;
const LONGEST_ARGUMENTS: usize = 300;

/// No person has vouched for the caller, so only where it runs is taken from its word.
pub fn serve(
    daemon: &Arc<Daemon>,
    caller: &Process,
    given: Launch,
    socket: OwnedFd,
) -> io::Result<()> {
    let parent = caller.parent()?;
    let (described, process) = (describe(&parent), name_of(&parent));
    // Or every process would count as the agent's, and be stopped with it.
    let agent = if parent.is_init() { caller.as_fd().try_clone_to_owned()?.into() } else { parent };
    let agent = Arc::new(agent);
    daemon.people.add_agent(&agent, false);
    let opened = Arc::new(Mutex::new(None::<Arc<Session>>));
    let find = {
        let (daemon, opened) = (daemon.clone(), opened.clone());
        move || {
            let mut opened = opened.lock();
            if opened.is_none() {
                let (workspace, environment, parent_proxy) = (
                    given.workspace.clone(),
                    given.environment.clone(),
                    given.parent_proxy.clone(),
                );
                let launch = Launch {
                    process: process.clone(),
                    workspace,
                    environment,
                    parent_proxy,
                    passphrase_file: given.passphrase_file.clone(),
                    ..Launch::default()
                };
                let ends = Arc::new(SessionEnds::new(&daemon, None, Some(agent.clone())));
                *opened = daemon
                    .broker
                    .open_session(launch, Origin::Unconfined(described.clone()), ends)
                    .ok()
                    .map(|it| it.0);
            }
            opened.clone()
        }
    };
    let served = runtime()?.block_on(async {
        let socket = UnixStream::from(socket);
        socket.set_nonblocking(true)?;
        let socket = tokio::net::UnixStream::from_std(socket)?;
        esclusa_doors::serve_mcp(Arc::new(find), daemon.broker.changes(), socket)
            .await
            .map_err(io::Error::other)
    });
    opened.lock().take().inspect(|session| session.end(None));
    served
}

fn describe(agent: &Process) -> AgentProcess {
    let executable = agent.executable().ok();
    let parents = std::iter::successors(agent.parent().ok(), |process| process.parent().ok());
    AgentProcess {
        executable: executable
            .as_ref()
            .map_or("(unreadable)".into(), |(path, _)| path.display().to_string()),
        sha256: executable.and_then(|(_, file)| sha256(file).ok()),
        parents: parents.take(MOST_PARENTS).map(|parent| name_of(&parent)).collect(),
    }
}

fn name_of(process: &Process) -> String {
    let arguments = process.arguments().unwrap_or_default();
    let said = || format!("(calls itself {})", arguments.first().map_or("nothing", String::as_str));
    let program =
        process.executable().map_or_else(|_| said(), |(path, _)| path.display().to_string());
    let arguments: String =
        arguments.get(1..).unwrap_or_default().join(" ").chars().take(LONGEST_ARGUMENTS).collect();
    format!("{} {program} {arguments}", process.pid().unwrap_or_default()).trim_end().to_owned()
}

fn sha256(mut file: impl Read) -> io::Result<String> {
    let (mut hash, mut piece) = (Context::new(&SHA256), vec![0; 1 << 20]);
    while let count @ 1.. = file.read(&mut piece)? {
        hash.update(&piece[..count]);
    }
    Ok(hex::encode(hash.finish()))
}

pub fn review(daemon: &Arc<Daemon>, server: &str, launch: Launch) -> Reply<Vec<ToolReview>> {
    let ends = Arc::new(SessionEnds::new(daemon, None, None));
    let (session, _) = daemon.broker.open_session(launch, Origin::Run, ends)?;
    let listed = runtime().map_err(|error| error.to_string()).and_then(|runtime| {
        let upstream =
            Upstream::new(session.clone(), server, tokio::sync::broadcast::Sender::new(1));
        runtime
            .block_on(async move { upstream.tools(true, &Waiting::default()).await })
            .map_err(|refusal| refusal.reason)
    });
    let reviews = listed.map(|tools| session.review_tools(server, &tools));
    session.end(None);
    reviews.map_err(Failure::Refused)
}
