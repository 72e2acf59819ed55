//! Going back on purpose: to a backup, or to files that were put back by hand.

use std::{
    fs::File,
    path::Path,
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context as _, Result, ensure};
use esclusa_audit::Log;
use esclusa_protocol::control::{Request, Status};
use esclusa_vault::{Aside, Backup, Seed};

use super::{
    Owner,
    backup::describe,
    given::{Recovery, refusal},
    keychain,
};
use crate::{
    client::working_keys,
    commands::{Context, stop},
    home::Home,
    output::say,
};

pub fn restore(context: &Context, file: &Path, recovery: &Recovery) -> Result<()> {
    Backup::inspect(file)?;
    refuse_sessions(context)?;
    let prompt = "The backup's passphrase or recovery key: ";
    let given = recovery.key_or_passphrase(&context.person, prompt)?;
    let backup = Backup::open(file, given.opener())
        .map_err(refusal)
        .context("a backup opens with the passphrase or recovery key of its own time")?;
    let (passphrase, is_new) = recovery.new.after(given)?;
    let (mut value, line) = describe(file, &backup);

    let (home, no_daemon) = (&context.home, keep_daemon_out(context)?);
    let item = esclusa_vault::keychain_id(&home.0).ok().flatten();
    let foreign_log = foreign_log(home, &backup.seed)?;
    let aside = aside(home, foreign_log.is_some());
    let kept = home.0.join(&aside.folder);
    let seed = backup.restore(&home.0, is_new.then_some(&passphrase), aside)?;
    drop(no_daemon);

    if kept.exists() {
        say(format_args!("what was here before is kept in {}", kept.display()));
        value["replaced"] = kept.display().to_string().into();
    }
    if let Some(problem) = foreign_log {
        say(format_args!("so is the log, because {problem}; a new log starts"));
    }
    keychain::forget(item);
    say_what_opens(is_new);
    let recorded = context.daemon().and_then(|daemon| {
        let mut owner = Owner { daemon, passphrase, seed };
        owner.record(&format!("restored {line}"))?;
        owner.daemon.call::<String>(&Request::ShowPolicy)
    });
    let policy = recorded.context("the backup is restored, but the vault did not unlock")?;
    if !policy.is_empty() {
        // The policy is in force even if its copy cannot be written.
        let _ = esclusa_vault::write_atomically(&home.policy_copy(), policy.as_bytes());
    }
    context.report.print(&value, [format!("restored {line}")])
}

pub fn accept(context: &Context, recovery: &Recovery) -> Result<()> {
    let (home, mut daemon) = (&context.home.0, context.daemon()?);
    let prompt = "The passphrase or recovery key of the keyring in place: ";
    let given = recovery.key_or_passphrase(&context.person, prompt)?;
    let seed = esclusa_vault::open_seed(home, given.opener()).map_err(|error| match error {
        esclusa_vault::Error::RolledBack(_) => anyhow::Error::from(
            esclusa_vault::Error::WrongPassphrase,
        )
        .context("the keyring in place opens with the passphrase or recovery key of its own time"),
        error => refusal(error),
    })?;
    let (passphrase, is_new) = recovery.new.after(given)?;
    let item = esclusa_vault::keychain_id(home)?;
    // A daemon of another version must be found out while nothing has changed.
    daemon.call::<Status>(&Request::Status)?;
    if !esclusa_vault::accept(home, &seed, is_new.then_some(&passphrase))? {
        ensure!(!is_new, "there is nothing to accept; run `esclusa vault passphrase` or `recover`");
        say("the vault and the keyring are the latest; there is nothing to accept");
        return Ok(());
    }
    // An open daemon would go on with the secrets and the policy that it read before.
    daemon.call::<()>(&Request::Lock)?;
    Owner { daemon, passphrase, seed }
        .record("an older or unmarked vault or keyring was accepted")?;
    keychain::forget(item);
    say("the files in place now count as the latest; check `esclusa secret list` and \
         `esclusa policy show` for what has come back");
    say_what_opens(is_new);
    Ok(())
}

fn say_what_opens(new_passphrase: bool) {
    say(if new_passphrase {
        "the new passphrase is set, and the recovery key is that of the time"
    } else {
        "the passphrase is the one that you just gave, and the recovery key is that of its time"
    });
}

fn refuse_sessions(context: &Context) -> Result<()> {
    let Some(mut daemon) = context.running_daemon()? else { return Ok(()) };
    ensure!(
        daemon.call::<Status>(&Request::Status)?.sessions == 0,
        "a restore would end the sessions that are running; let them finish, or run `esclusa stop`"
    );
    Ok(())
}

/// Stops the daemon and takes its lock, since it holds the log of the former vault.
fn keep_daemon_out(context: &Context) -> Result<File> {
    let (lock, start) = (File::create(context.home.folder("run")?.join("lock"))?, Instant::now());
    while lock.try_lock().is_err() {
        ensure!(
            start.elapsed() < Duration::from_secs(30),
            "the daemon does not stop, so nothing was restored; end that process"
        );
        refuse_sessions(context)?;
        stop(context)?;
        thread::sleep(Duration::from_millis(10));
    }
    Ok(lock)
}

/// Why the restored vault could not go on with the log that is here.
fn foreign_log(home: &Home, seed: &Seed) -> Result<Option<String>> {
    let (paths, keys) = (home.log(), working_keys(seed));
    // Opening would start a log under this key, which the former vault could not use after a kill.
    if !paths.checkpoints.join("key").exists() {
        let remains = paths.log.exists() || paths.checkpoints.exists();
        return Ok(remains.then(|| "it has lost its key".to_owned()));
    }
    match Log::open(&paths, &keys.log_signing, &keys.log_reader_public) {
        Err(esclusa_audit::Error::Refused { problem, .. }) => Ok(Some(problem)),
        opened => Ok(opened.map(|_| None)?),
    }
}

fn aside(home: &Home, with_log: bool) -> Aside {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
    let log = with_log.then(|| home.log()).map(|paths| [paths.log, paths.checkpoints]);
    let paths = log.into_iter().flatten().chain([home.policy_copy()]);
    let names = paths.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    Aside { folder: format!("replaced-{time}"), names: names.collect() }
}
