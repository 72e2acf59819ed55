//! Stays with a running agent: its terminal, its cards, its signals and its end.

use std::{
    collections::BTreeSet,
    net::Shutdown,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use esclusa_console::Terminal;
use esclusa_protocol::{
    Wire,
    control::{self, Request},
};
use esclusa_sandbox::{Event, Prepared, Remote};
use rustix::process::{getpid, getsid};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2},
    iterator::Signals,
};

use crate::output::say;

/// How long an agent has to save its work once its terminal is gone.
const HANG_UP_GRACE: Duration = Duration::from_secs(3);
const MOST_SOURCES: usize = 10;
const MOST_LACKED: usize = 100;

/// What the daemon said during the session.
#[derive(Default)]
struct Heard {
    lacked: BTreeSet<String>,
    /// The latest first.
    read: Vec<(u64, String)>,
    /// Why the session ended, if that was before its process did.
    cut_short: Option<String>,
}

pub fn until_exit(mut sandbox: Prepared, wire: Wire) -> Result<u8> {
    let signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2])?;
    let (answers, closer) = (wire.sender()?, wire.sender()?);
    // If the daemon has gone, the listener below notices.
    let on_answer =
        move |id: &str, answer| drop(answers.send(&Request::Answer { id: id.to_owned(), answer }));
    let terminal =
        sandbox.terminal.take().map(|agent| Terminal::attach(agent, on_answer)).transpose()?;
    let mut agent = sandbox.start()?;

    let [exited, told_to_stop] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    thread::spawn({
        let (agent, told_to_stop) = (agent.remote(), told_to_stop.clone());
        move || forward(signals, &agent, &told_to_stop)
    });
    let listener = thread::spawn({
        let (cards, agent, exited) =
            (terminal.as_ref().map(Terminal::remote), agent.remote(), exited.clone());
        move || listen(wire, cards.as_ref(), &agent, &exited)
    });
    let status = loop {
        match agent.wait()? {
            Event::Exited(status) => break status,
            Event::Stopped if terminal.is_some() || told_to_stop.swap(false, Ordering::SeqCst) => {
                suspend(terminal.as_ref(), &agent.remote())?
            }
            Event::Stopped => {}
        }
    };

    exited.store(true, Ordering::SeqCst);
    terminal.into_iter().for_each(Terminal::finish);
    // An error means that the daemon closed first.
    let _ = closer.stream().shutdown(Shutdown::Write);
    let heard = listener.join().unwrap_or_default();
    for change in agent.finish() {
        say(format_args!(
            "{:?}: {}{}",
            change.path,
            change.what,
            read_before(&change.path, &heard.read)
        ));
    }
    if !heard.lacked.is_empty() {
        let flags = heard.lacked.iter().flat_map(|target| ["--allow", target]);
        say(format_args!(
            "this run was refused what these would allow: {}",
            shlex::try_join(flags)?
        ));
    }
    heard.cut_short.iter().for_each(|why| say(format_args!("the session ended: {why}")));
    Ok(status)
}

/// An instruction file steers later sessions, so a person should know what may have steered it.
fn read_before(file: &Path, read: &[(u64, String)]) -> String {
    let changed = file
        .symlink_metadata()
        .map_or(i64::MAX, |it| it.ctime() * 1000 + it.ctime_nsec() / 1_000_000);
    // The kernel's clock for files is a tick behind.
    let is_before = |time: u64| time.saturating_sub(10) <= changed.unsigned_abs();
    let before: Vec<_> = read
        .iter()
        .filter(|it| esclusa_sandbox::is_instruction_file(file) && is_before(it.0))
        .collect();
    let more = before
        .len()
        .checked_sub(MOST_SOURCES)
        .filter(|more| *more > 0)
        .map(|more| format!("{more} other sources"));
    let sources = before.iter().take(MOST_SOURCES).map(|it| it.1.clone()).chain(more);
    sources.map(|source| format!("\n  after reading {source}")).collect()
}

fn listen(
    mut wire: Wire,
    cards: Option<&esclusa_console::Remote>,
    agent: &Remote,
    exited: &AtomicBool,
) -> Heard {
    let mut heard = Heard::default();
    let why = loop {
        match (wire.receive(), cards) {
            (Ok(Some(control::Event::Show(card))), Some(cards)) => cards.show(card),
            (Ok(Some(control::Event::Show(card))), None) => {
                say(format_args!("card {0} waits for a person; see `esclusa pending {0}`", card.id))
            }
            (Ok(Some(control::Event::Withdraw(id))), cards) => {
                cards.into_iter().for_each(|cards| cards.withdraw(&id))
            }
            (Ok(Some(control::Event::Lacked(target))), _) if heard.lacked.len() < MOST_LACKED => {
                heard.lacked.extend([target.to_string()])
            }
            (Ok(Some(control::Event::Lacked(_))), _) => {}
            (Ok(Some(control::Event::Read(sources))), _) => heard.read = sources,
            (Ok(Some(control::Event::Ended(why))), _) => break why,
            (Ok(None) | Err(_), _) => {
                break Some("the daemon has gone".to_owned())
                    .filter(|_| !exited.load(Ordering::SeqCst));
            }
        }
    };
    // With no session, the agent has no way out and nobody to ask.
    agent.kill();
    Heard { cut_short: why, ..heard }
}

fn forward(mut signals: Signals, agent: &Remote, told_to_stop: &AtomicBool) {
    for signal in &mut signals {
        told_to_stop.fetch_or(signal == SIGTSTP, Ordering::SeqCst);
        agent.signal(signal);
        if signal == SIGHUP {
            thread::sleep(HANG_UP_GRACE);
            agent.kill();
        }
    }
}

/// Stops this process too, so that the person's shell takes the terminal back.
fn suspend(terminal: Option<&Terminal>, agent: &Remote) -> Result<()> {
    // A session's leader has no shell above it that could continue it.
    if getsid(None)? != getpid() {
        terminal.inspect(|terminal| terminal.suspend());
        signal_hook::low_level::raise(SIGSTOP)?;
        terminal.inspect(|terminal| terminal.resume());
    }
    agent.resume();
    Ok(())
}
