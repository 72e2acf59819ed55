//! A session's processes: its sandbox or its unconfined agent, and the helpers that it starts.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::{Child, Command, Stdio},
    sync::{Arc, OnceLock, mpsc},
    thread,
};

use esclusa_broker::{Ends, Origin, Session};
use esclusa_protocol::{
    Wire,
    control::{Errand, Event, Launch},
};
use esclusa_sandbox::{Process, THIS_PROGRAM};

use super::{Daemon, attach::Opened, objects};

pub struct SessionEnds {
    daemon: Arc<Daemon>,
    tell: Option<mpsc::Sender<Event>>,
    pub sandbox: OnceLock<Arc<Process>>,
    /// An agent that no `run` started. It outlives its session unless a person says to stop it.
    agent: Option<Arc<Process>>,
}

impl SessionEnds {
    pub fn new(
        daemon: &Arc<Daemon>,
        tell: Option<mpsc::Sender<Event>>,
        agent: Option<Arc<Process>>,
    ) -> Self {
        Self { daemon: daemon.clone(), tell, sandbox: OnceLock::new(), agent }
    }
}

/// For a session whose agent is on another machine.
pub struct Remote;

impl Ends for Remote {
    #[expect(clippy::disallowed_methods, reason = "this same program, which then holds no key")]
    fn start_reveal(&self, media_type: &str) -> io::Result<Child> {
        let mut command = Command::new(THIS_PROGRAM);
        command.args([
            "reveal",
            "-",
            "--json",
            "--timeout=10",
            "--memory=512",
            &format!("--type={media_type}"),
        ]);
        command.current_dir("/").env_clear().env("ESCLUSA_HOME", "/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    }
}

// An error in any of the first three means that the other side has ended already.
impl Ends for SessionEnds {
    fn tell(&self, event: Event) {
        if let Some(tell) = &self.tell {
            let _ = tell.send(event);
        }
    }

    fn stop(&self) {
        let _ = self.sandbox.get().map(|process| process.kill());
    }

    fn stop_agent(&self) {
        let _ = self.agent.as_ref().map(|agent| agent.kill_tree());
    }

    fn serve_objects(&self) -> Option<Child> {
        objects::start(self.sandbox.get()?)
    }

    fn start_reveal(&self, media_type: &str) -> io::Result<Child> {
        Remote.start_reveal(media_type)
    }

    #[expect(clippy::disallowed_methods, reason = "this same program, which builds the sandbox")]
    fn start_helper(
        &self,
        parent: &Arc<Session>,
        launch: Launch,
        errand: Errand,
        streams: [UnixStream; 2],
    ) -> io::Result<Arc<Session>> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(THIS_PROGRAM);
        // The launcher is outside every sandbox, and these could have it load an agent's code.
        let harmless = |name: &&String| {
            !name.starts_with("LD_") && !["GCONV_PATH", "GLIBC_TUNABLES"].contains(&name.as_str())
        };
        command
            .arg("helper")
            .current_dir("/")
            .env_clear()
            .envs(launch.environment.iter().filter(|(name, _)| harmless(name)));
        command.env("ESCLUSA_HOME", &self.daemon.home.0);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());

        let opened = Opened::new(&self.daemon, launch, Origin::Helper(parent.clone()))
            .map_err(io::Error::other)?;
        let (session, daemon, mut wire) =
            (opened.session.clone(), self.daemon.clone(), Wire::new(ours));
        let start = || {
            wire.send_with(&errand, &streams.each_ref().map(AsFd::as_fd))?;
            let mut launcher = esclusa_sandbox::spawn_detached(command)?;
            thread::Builder::new().spawn(move || {
                let _ = opened.stay(&daemon, &mut wire);
                let _ = wire.stream().shutdown(std::net::Shutdown::Both);
                launcher.wait()
            })
        };
        start().inspect_err(|_| session.end(Some("its sandbox did not start")))?;
        Ok(session)
    }
}
