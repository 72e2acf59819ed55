//! A confined session's life: it is served for as long as its launcher's connection stays open.

use std::{
    io,
    os::fd::OwnedFd,
    sync::{Arc, mpsc},
    thread,
};

use esclusa_broker::{Origin, Session};
use esclusa_doors::{Ca, Proxy, SshServer, serve_names};
use esclusa_protocol::{
    Wire,
    control::{Event, Failure, Launch, Listener, Plan, Reply, Request},
};
use esclusa_sandbox::Process;
use tokio::{
    net::{TcpListener, UdpSocket},
    runtime::Runtime,
    sync::oneshot,
};

use super::{Daemon, ends::SessionEnds, people::answerer, roomy_thread};

/// A session that waits for its sandbox.
pub struct Opened {
    pub session: Arc<Session>,
    plan: Plan,
    ends: Arc<SessionEnds>,
    events: mpsc::Receiver<Event>,
}

pub fn serve(daemon: &Arc<Daemon>, launch: Launch, wire: &mut Wire) -> io::Result<()> {
    match Opened::new(daemon, launch, Origin::Run) {
        Ok(opened) => opened.stay(daemon, wire),
        Err(failure) => wire.send(&Reply::<()>::Err(failure)),
    }
}

pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()
}

impl Opened {
    pub fn new(daemon: &Arc<Daemon>, launch: Launch, origin: Origin) -> Reply<Self> {
        // A suspended launcher reads nothing, and must not hold up the broker.
        let (tell, events) = mpsc::channel();
        let ends = Arc::new(SessionEnds::new(daemon, Some(tell), None));
        let (session, plan) = daemon.broker.open_session(launch, origin, ends.clone())?;
        Ok(Self { session, plan, ends, events })
    }

    pub fn stay(self, daemon: &Daemon, wire: &mut Wire) -> io::Result<()> {
        let (session, ends) = (self.session.clone(), self.ends.clone());
        let served = self.attach(daemon, wire);
        session.end(ends.sandbox.get().is_none().then_some("its sandbox did not start"));
        served
    }

    fn attach(self, daemon: &Daemon, wire: &mut Wire) -> io::Result<()> {
        let Self { session, mut plan, ends, events } = self;
        let (ca, ssh) =
            (Ca::new().map_err(io::Error::other)?, SshServer::new().map_err(io::Error::other)?);
        plan.ca_pem.insert_str(0, &ca.pem());
        plan.ssh_host_key.clone_from(&ssh.public_key);
        wire.send(&Reply::Ok(&plan))?;
        let (Some(Request::Attach(hidden)), mut descriptors) =
            (wire.receive()?, wire.take_descriptors().into_iter())
        else {
            return Err(io::Error::other("the sandbox did not start"));
        };
        let (Some(process), Some(names)) = (descriptors.next(), descriptors.next()) else {
            return Err(io::Error::other("no sandbox was passed"));
        };
        session.protect(hidden);
        daemon.people.add_agent(ends.sandbox.get_or_init(|| Arc::new(process.into())), true);
        let proxy = Proxy::new(session.clone(), ca, Some(ssh), &plan.listeners);
        let _serving = start_doors(&proxy, names, descriptors.zip(plan.listeners).collect())?;
        wire.send(&Reply::Ok(()))?;
        let sender = wire.sender()?;
        thread::Builder::new()
            .spawn(move || events.iter().try_for_each(|event| sender.send(&event)))?;
        // This connection proved a person at launch, and may answer this session's cards only.
        let by = answerer("run", &Process::of_peer(wire.stream())?);
        while let Some(Request::Answer { id, answer }) = wire.receive()? {
            if let Some(asker) = session.whose_card(&id)
                && let Err(Failure::Invalid(why)) = asker.answer(&id, answer, by.clone(), None)
            {
                asker.ask_again(&id, &why);
            }
        }
        Ok(())
    }
}

/// Each session has a thread to itself, so that none can starve another. It runs until the
/// returned value is dropped.
fn start_doors(
    proxy: &Arc<Proxy>,
    names: OwnedFd,
    sockets: Vec<(OwnedFd, Listener)>,
) -> io::Result<oneshot::Sender<()>> {
    let runtime = runtime()?;
    let listeners: Vec<Listener> = sockets.iter().map(|(_, listener)| listener.clone()).collect();
    {
        let _inside = runtime.enter();
        rustix::io::ioctl_fionbio(&names, true)?;
        runtime.spawn(serve_names(proxy.session(), UdpSocket::from_std(names.into())?, listeners));
        for (socket, listener) in sockets {
            rustix::io::ioctl_fionbio(&socket, true)?;
            runtime.spawn(proxy.clone().serve(TcpListener::from_std(socket.into())?, listener));
        }
    }
    let (serving, ended) = oneshot::channel();
    roomy_thread().name("session".into()).spawn(move || runtime.block_on(ended))?;
    Ok(serving)
}
