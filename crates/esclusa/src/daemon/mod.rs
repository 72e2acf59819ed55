//! The daemon: one for each home, started on demand.

mod attach;
mod connection;
mod ends;
pub mod objects;
mod people;
mod unconfined;

use std::{
    fs::{self, File},
    os::unix::net::{UnixListener, UnixStream},
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
pub use ends::Remote;
use esclusa_broker::{Broker, Folders, Team};
use people::People;
use rustix::process::{Resource, getrlimit, setrlimit};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::home::Home;

pub const TICK: Duration = Duration::from_millis(250);
/// A locked daemon with no session holds nothing that a new one would lack.
const LINGER: Duration = Duration::from_mins(10);

pub struct Daemon {
    home: Home,
    pub broker: Arc<Broker>,
    people: People,
    /// Set by `esclusa serve`.
    pub team: OnceLock<Arc<Team>>,
}

/// This process is the home's daemon for as long as it holds the lock.
pub struct Claimed {
    pub daemon: Arc<Daemon>,
    pub signals: Signals,
    pub lock: File,
}

impl Daemon {
    pub fn forget_people(&self) {
        self.people.forget();
    }
}

pub fn serve(home: &Home) -> Result<()> {
    let Some(Claimed { daemon, mut signals, lock: _lock }) = claim(home)? else { return Ok(()) };
    listen(&daemon)?;
    // Closing standard error tells the starter that the socket is ready.
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    thread::spawn({
        let (daemon, signals) = (daemon.clone(), signals.handle());
        move || {
            keep_time(&daemon, &daemon.home.0.join("run"));
            signals.close();
        }
    });
    signals.forever().next();
    daemon.broker.shut_down();
    Ok(())
}

/// `None` if another daemon got there first.
pub fn claim(home: &Home) -> Result<Option<Claimed>> {
    let run = home.folder("run")?;
    let Some(lock) = take_lock(home, File::create(run.join("lock"))?)? else { return Ok(None) };
    let files = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        rustix::process::Rlimit { current: files.maximum.or(files.current), ..files },
    )?;
    let signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let folders = Folders {
        vault: home.0.clone(),
        log: home.log(),
        spool: run,
        policy_copy: home.policy_copy(),
    };
    let daemon = Arc::new(Daemon {
        home: home.clone(),
        broker: Broker::new(folders)?,
        people: People::default(),
        team: OnceLock::new(),
    });
    Ok(Some(Claimed { daemon, signals, lock }))
}

/// Answers commands from here on.
pub fn listen(daemon: &Arc<Daemon>) -> Result<()> {
    let listener = daemon.home.at_socket(|path| {
        // Whatever is there was left by a daemon that was killed.
        let _ = fs::remove_file(path);
        UnixListener::bind(path)
    });
    let listener =
        listener.context("cannot make the control socket; ESCLUSA_HOME must be on a local disk")?;
    let daemon = daemon.clone();
    thread::spawn(move || accept(&listener, &daemon));
    Ok(())
}

fn take_lock(home: &Home, lock: File) -> Result<Option<File>> {
    let start = Instant::now();
    while lock.try_lock().is_err() {
        if home.at_socket(|path| UnixStream::connect(path)).is_ok() {
            return Ok(None);
        }
        ensure!(
            start.elapsed() < Duration::from_secs(10),
            "another daemon holds {} and does not answer; end that process",
            home.0.display()
        );
        thread::sleep(Duration::from_millis(10));
    }
    Ok(Some(lock))
}

/// For one that may serve a session. Unoptimised, SSH below MCP overflows the usual 2 MiB.
fn roomy_thread() -> thread::Builder {
    thread::Builder::new().stack_size(8 << 20)
}

fn accept(listener: &UnixListener, daemon: &Arc<Daemon>) {
    for stream in listener.incoming() {
        let daemon = daemon.clone();
        if stream
            .and_then(|stream| roomy_thread().spawn(move || connection::serve(&daemon, stream)))
            .is_err()
        {
            thread::sleep(TICK);
        }
    }
}

/// Returns when the daemon has no more reason to run.
fn keep_time(daemon: &Daemon, run: &std::path::Path) {
    let mut needed = Instant::now();
    while run.exists() && needed.elapsed() < LINGER {
        thread::sleep(TICK);
        if daemon.broker.tick() {
            daemon.people.forget();
        }
        if daemon.broker.terminal_memory().is_some() || !daemon.broker.sessions().is_empty() {
            needed = Instant::now();
        }
    }
}
