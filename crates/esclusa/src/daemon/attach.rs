//! A session's life: it is served for as long as its launcher's connection stays open.

use std::{
    io,
    os::fd::OwnedFd,
    sync::{Arc, OnceLock, mpsc},
    thread,
};

use esclusa_broker::{Ends, Session};
use esclusa_doors::{Ca, Proxy, SshServer, serve_names};
use esclusa_protocol::{
    Wire,
    control::{Failure, Launch, Listener, Reply, Request},
};
use esclusa_sandbox::Process;
use tokio::{
    net::{TcpListener, UdpSocket},
    sync::oneshot,
};

use super::Daemon;

pub fn serve(daemon: &Daemon, launch: Launch, wire: &mut Wire) -> io::Result<()> {
    // A suspended launcher reads nothing, and must not hold up the broker.
    let (tell, events) = mpsc::channel();
    let sandbox = Arc::new(OnceLock::<Arc<Process>>::new());
    let stop = {
        let sandbox = sandbox.clone();
        // An error means that it has ended already.
        move || drop(sandbox.get().map(|process| process.kill()))
    };
    let serve_objects = {
        let sandbox = sandbox.clone();
        Box::new(move || super::objects::start(sandbox.get()?))
    };
    let ends = Ends {
        serve_objects,
        tell: Box::new(move |event| drop(tell.send(event))),
        stop: Box::new(stop),
    };
    let ca = Ca::new().map_err(io::Error::other)?;
    let ssh = SshServer::new().map_err(io::Error::other)?;
    let (session, plan) =
        match daemon.broker.open_session(launch, ca.pem(), ssh.public_key.clone(), ends) {
            Ok(opened) => opened,
            Err(failure) => return wire.send(&Reply::<()>::Err(failure)),
        };

    let attached = || {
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
        daemon.people.add_agent(sandbox.get_or_init(|| Arc::new(process.into())));
        let _serving = start_doors(
            session.clone(),
            ca,
            ssh,
            names,
            descriptors.zip(plan.listeners.clone()).collect(),
        )?;
        wire.send(&Reply::Ok(()))?;
        let sender = wire.sender()?;
        thread::Builder::new()
            .spawn(move || events.iter().try_for_each(|event| sender.send(&event)))?;
        // This connection proved a person at launch, and may answer this session's cards only.
        while let Some(Request::Answer { id, answer }) = wire.receive()? {
            if let Err(Failure::Invalid(why)) = session.answer(&id, answer) {
                session.ask_again(&id, &why);
            }
        }
        Ok(())
    };
    let served = { attached }();
    session.end(sandbox.get().is_none().then_some("its sandbox did not start"));
    served
}

/// Each session has a thread to itself, so that none can starve another. It runs until the
/// returned value is dropped.
fn start_doors(
    session: Arc<Session>,
    ca: Ca,
    ssh: SshServer,
    names: OwnedFd,
    sockets: Vec<(OwnedFd, Listener)>,
) -> io::Result<oneshot::Sender<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(16)
        .build()?;
    let listeners: Vec<Listener> = sockets.iter().map(|(_, listener)| listener.clone()).collect();
    let proxy = Proxy::new(session, ca, ssh, &listeners);
    {
        let _inside = runtime.enter();
        rustix::io::ioctl_fionbio(&names, true)?;
        runtime.spawn(serve_names(UdpSocket::from_std(names.into())?, listeners));
        for (socket, listener) in sockets {
            rustix::io::ioctl_fionbio(&socket, true)?;
            runtime.spawn(proxy.clone().serve(TcpListener::from_std(socket.into())?, listener));
        }
    }
    let (serving, ended) = oneshot::channel();
    thread::Builder::new().name("session".into()).spawn(move || runtime.block_on(ended))?;
    Ok(serving)
}
