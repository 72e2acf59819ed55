//! `esclusa serve`: the daemon, with a port for agents and users on other machines.

mod console;
mod listen;
pub mod users;

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use esclusa_broker::Team;
use esclusa_doors::Front;
use esclusa_protocol::{
    Consoles,
    control::{Keys, Status},
};
use esclusa_store::Store;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{
    client::keys_for,
    commands::Context,
    daemon::{self, Claimed, TICK},
    home::Home,
    input::{Person, read_text},
    output::say,
};

const DATABASE: &str = "ESCLUSA_DATABASE_URL";
/// Under the 30 seconds that orchestrators usually give.
const LONGEST_DRAIN: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
pub struct Args {
    /// Off loopback, it needs --cert and --key
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7474")]
    listen: SocketAddr,
    /// The TLS certificate and its chain, as PEM
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// A command that prints the passphrase, in the place of ESCLUSA_PASSPHRASE_FILE
    #[arg(long, value_name = "COMMAND")]
    passphrase_command: Option<String>,
    #[command(flatten)]
    database: Database,
}

#[derive(clap::Args)]
pub struct Database {
    /// A file that holds the PostgreSQL URL, in the place of ESCLUSA_DATABASE_URL
    #[arg(long, value_name = "FILE")]
    database_url_file: Option<PathBuf>,
}

pub fn serve(context: &Context, args: Args) -> Result<()> {
    let tls = args.cert.zip(args.key).map(|(cert, key)| listen::tls(&cert, &key)).transpose()?;
    ensure!(
        tls.is_some() || args.listen.ip().is_loopback(),
        "tokens would cross the network in the clear; give --cert and --key, or listen on loopback"
    );
    let (home, person) =
        (&context.home, args.passphrase_command.map_or(context.person.clone(), Person::Command));
    ensure!(
        esclusa_vault::exists(&home.0),
        "there is no vault in {}; run `esclusa init`",
        home.0.display()
    );
    let keys = || -> Result<Keys> {
        let passphrase = person.passphrase()?;
        keys_for(home, &passphrase, &esclusa_vault::unwrap_seed(&home.0, &passphrase)?)
    };
    let (first_keys, store) = (keys()?, args.database.open(home)?);
    let listener = TcpListener::bind(args.listen)
        .with_context(|| format!("cannot listen on {}; give another --listen", args.listen))?;
    let address = listener.local_addr()?;
    let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });

    let Claimed { daemon, mut signals, lock: _lock } = take_over(context)?;
    let _no_agent_dials_it = Consoles::of(&home.0).claim(address.port())?;
    daemon.broker.unlock(first_keys)?;
    let team = Team::new(daemon.broker.clone(), store, Arc::new(daemon::Remote), replica(home)?)?;
    daemon.team.get_or_init(|| team.clone());
    daemon::listen(&daemon)?;
    let front = Front::new(team.clone(), url.clone(), console::pages(team.clone()));
    // Unoptimised, SSH below MCP overflows the usual stack. Each open console holds a blocking thread.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(8 << 20)
        .max_blocking_threads(4096)
        .enable_all()
        .build()?;
    let closing = CancellationToken::new();
    let serving = runtime.spawn(listen::accept(listener, tls, front.clone(), closing.clone()));
    context.report.print(&json!({ "url": url }), [format!("serving at {url}")])?;

    let (running, stopped) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let (team, front, daemon) = (&team, &front, &daemon);
        let again = || {
            (!matches!(person, Person::AtKeyboard))
                .then(keys)?
                .inspect_err(|why| say(format_args!("{why:#}")))
                .ok()
        };
        scope.spawn(move || {
            let mut last = None;
            while stopped.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                let trouble = team.tick(again).err();
                if daemon.broker.terminal_memory().is_none() {
                    daemon.forget_people();
                }
                let trouble = trouble.map(|why| why.to_string());
                if trouble != last {
                    say(trouble.as_deref().unwrap_or("serving again"));
                }
                last = trouble;
                front.sweep();
            }
        });
        signals.forever().next();
        team.drain(LONGEST_DRAIN);
        drop(running);
    });
    closing.cancel();
    let served = runtime.block_on(serving);
    team.shut_down();
    runtime.shutdown_background();
    Ok(served??)
}

/// The daemon that a command started on demand gives way, unless it is at work.
fn take_over(context: &Context) -> Result<Claimed> {
    let busy =
        "another daemon is at work in this ESCLUSA_HOME; run `esclusa stop`, or use another folder";
    if let Some(mut running) = context.running_daemon()? {
        let status: Status = running.call(&esclusa_protocol::control::Request::Status)?;
        ensure!(status.sessions == 0 && !status.serves, busy);
        crate::commands::stop_daemon(running)?;
    }
    daemon::claim(&context.home)?.context(busy)
}

impl Database {
    fn open(&self, home: &Home) -> Result<Store> {
        let url = match &self.database_url_file {
            Some(file) => Some(read_text(file)?),
            None => std::env::var(DATABASE).ok().filter(|url| !url.is_empty()),
        };
        Ok(match url {
            Some(url) => Store::postgres(url.trim())?,
            None => {
                let file = home.0.join("store");
                // SQLite would let others read it.
                fs::File::options().append(true).create(true).mode(0o600).open(&file)?;
                Store::embedded(&file)?
            }
        })
    }
}

/// It names this folder's log among the checkpoints in the store.
fn replica(home: &Home) -> Result<String> {
    let file = home.0.join("replica");
    if !file.exists() {
        esclusa_vault::write_atomically(&file, format!("{:016x}\n", fastrand::u64(..)).as_bytes())?;
    }
    Ok(read_text(&file)?.trim().to_owned())
}

/// `audit checkpoints`.
pub fn checkpoints(context: &Context, database: &Database, of: Option<String>) -> Result<()> {
    let mut all = esclusa_broker::checkpoints(&database.open(&context.home)?)?;
    let names = std::collections::BTreeSet::from_iter(all.iter().map(|it| it.0.clone()));
    let name = of.or_else(|| read_text(&context.home.0.join("replica")).ok()).unwrap_or_default();
    all.retain(|(replica, _)| replica == name.trim());
    ensure!(
        !all.is_empty(),
        "the store has no checkpoint of this replica; give --replica with one of: {}",
        Vec::from_iter(names).join(", ")
    );
    let notes = Vec::from_iter(all.into_iter().map(|(_, note)| note));
    context.report.print(&notes, notes.iter().flat_map(|note| note.lines()).map(str::to_owned))
}
