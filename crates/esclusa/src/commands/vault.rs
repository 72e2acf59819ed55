//! The vault, and the daemon that holds it.

use anyhow::{Context as _, Result, ensure};
use esclusa_protocol::control::{Request, Status};
use esclusa_vault::Seed;
use rustix::process::{Pid, Signal, kill_process};

use super::Context;
use crate::{input::Hidden, output::say};

pub fn init(context: &Context) -> Result<(Hidden, Seed)> {
    let folder = &context.home.0;
    ensure!(
        !esclusa_vault::exists(folder),
        "{} already holds a vault; run `esclusa unlock`",
        folder.display()
    );
    let passphrase = context.person.new_passphrase()?;
    let seed = esclusa_vault::create(&context.home.folder("")?, &passphrase)?;
    say(format_args!(
        "made a vault in {}; nothing can open it without the passphrase",
        folder.display()
    ));
    Ok((passphrase, seed))
}

pub fn unlock(context: &Context) -> Result<()> {
    let mut daemon = context.daemon()?;
    daemon.unlock_any_way()?;
    if daemon.call::<Status>(&Request::Status)?.serves {
        daemon.call::<()>(&Request::Resume)?;
    }
    Ok(())
}

pub fn lock(context: &Context) -> Result<()> {
    context.running_daemon()?.map_or(Ok(()), |mut daemon| daemon.call(&Request::Lock))
}

pub fn stop(context: &Context) -> Result<()> {
    context.running_daemon()?.map_or(Ok(()), stop_daemon)
}

/// By signal, so that it works on a daemon of any version.
pub fn stop_daemon(mut daemon: crate::client::Client) -> Result<()> {
    kill_process(
        Pid::from_raw(daemon.hello.pid.try_into()?).context("the daemon gave no process id")?,
        Signal::TERM,
    )?;
    // The connection closes when the daemon has closed its log and gone.
    let _ = daemon.wire.receive::<()>();
    Ok(())
}

pub fn status(context: &Context) -> Result<()> {
    let status = if esclusa_vault::exists(&context.home.0) {
        context.daemon()?.call(&Request::Status)?
    } else {
        Status {
            pid: None,
            locked: true,
            serves: false,
            sessions: 0,
            pending: 0,
            log_writable: None,
            witnesses: Vec::new(),
            notices: Vec::new(),
        }
    };
    let state = if status.locked { "locked" } else { "unlocked" };
    let line = match status.pid {
        Some(pid) => format!(
            "{state}; daemon {pid}, {} sessions, {} cards waiting",
            status.sessions, status.pending
        ),
        None => "there is no vault yet; `esclusa run` or `esclusa init` makes one".to_owned(),
    };
    let trouble = (status.log_writable == Some(false))
        .then(|| "the log cannot be written; free disk space, then run `esclusa stop`".to_owned());
    let witnesses = status.witnesses.iter().filter_map(|state| {
        Some(format!("witness {} holds a checkpoint of {} records", state.witness, state.records?))
    });
    context.report.print(
        &status,
        [line].into_iter().chain(trouble).chain(witnesses).chain(status.notices.clone()),
    )
}
