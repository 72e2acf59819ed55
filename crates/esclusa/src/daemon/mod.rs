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
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use esclusa_broker::{Broker, Folders};
use people::People;
use rustix::process::{Resource, getrlimit, setrlimit};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::home::Home;

const TICK: Duration = Duration::from_millis(250);
/// A locked daemon with no session holds nothing that a new one would lack.
const LINGER: Duration = Duration::from_mins(10);

struct Daemon {
    home: Home,
    broker: Arc<Broker>,
    people: People,
}

pub fn serve(home: &Home) -> Result<()> {
    let run = home.folder("run")?;
    let Some(_only_one) = claim(home, File::create(run.join("lock"))?)? else { return Ok(()) };
    let files = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        rustix::process::Rlimit { current: files.maximum.or(files.current), ..files },
    )?;
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let folders = Folders {
        vault: home.0.clone(),
        log: home.log(),
        spool: run.clone(),
        policy_copy: home.policy_copy(),
    };
    let daemon = Arc::new(Daemon {
        home: home.clone(),
        broker: Broker::new(folders)?,
        people: People::default(),
    });
    let listener = home.at_socket(|path| {
        // Whatever is there was left by a daemon that was killed.
        let _ = fs::remove_file(path);
        UnixListener::bind(path)
    });
    let listener =
        listener.context("cannot make the control socket; ESCLUSA_HOME must be on a local disk")?;
    // Closing standard error tells the starter that the socket is ready.
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;

    thread::spawn({
        let daemon = daemon.clone();
        move || accept(&listener, &daemon)
    });
    thread::spawn({
        let (daemon, signals) = (daemon.clone(), signals.handle());
        move || {
            keep_time(&daemon, &run);
            signals.close();
        }
    });
    signals.forever().next();
    daemon.broker.shut_down();
    Ok(())
}

/// `None` if another daemon got there first.
fn claim(home: &Home, lock: File) -> Result<Option<File>> {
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
