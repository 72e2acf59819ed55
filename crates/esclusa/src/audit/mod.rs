//! The `audit` commands.

mod collector;
mod export;
mod listing;
mod otlp;
mod prune;
mod screen;
mod verify;

use anyhow::{Context as _, Result};
use esclusa_journal::{Error, Journal};
use esclusa_protocol::{
    control::{Failure, Request},
    record::{Event, Record},
};
pub use listing::activity;
pub use verify::verify;

use crate::commands::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the log against its checkpoint and witnesses; needs no passphrase and no daemon
    Verify(verify::Args),
    /// Print the checkpoints that `esclusa serve` left in its store, for `verify --witness -`
    Checkpoints {
        /// Those of another replica than this folder's
        #[arg(long, value_name = "NAME")]
        replica: Option<String>,
        #[command(flatten)]
        database: crate::serve::Database,
    },
    /// List actions, with who decided and how each ended
    Activity(listing::Actions),
    /// List sessions, with what each was granted and why it ended
    Sessions(listing::Common),
    /// List what happened to the vault, the policy and the log
    Events(listing::Common),
    /// Tell one action's story: what was read, the card, the decision and the process
    Trace {
        /// The id of an action or a card, or the `action` of a refusal
        id: String,
    },
    /// Give every record as JSON lines, or to an OpenTelemetry collector
    Export(export::Args),
    /// Remove the oldest records, and record that
    Prune(prune::Args),
}

pub fn run(context: &Context, command: Command) -> Result<bool> {
    match command {
        Command::Verify(args) => return verify(context, args),
        Command::Checkpoints { replica, database } => {
            crate::serve::checkpoints(context, &database, replica)?
        }
        Command::Prune(args) => prune::run(context, args)?,
        Command::Export(args) => return export::run(context, args),
        Command::Activity(args) => activity(context, args)?,
        Command::Sessions(args) => listing::sessions(context, args)?,
        Command::Events(args) => listing::events(context, args)?,
        Command::Trace { id } => listing::trace(context, &id)?,
    }
    Ok(true)
}

/// Every record, in order.
pub fn read(context: &Context, mut each: impl FnMut(Event<'static>) -> Result<()>) -> Result<()> {
    let broken = |error| explain(Error::Log(error));
    for record in
        esclusa_audit::read(&context.home.log(), &*reading_key(context)?).map_err(broken)?
    {
        let record: Record<'static> = serde_json::from_slice(&record.map_err(broken)?)
            .context("a record is from a newer esclusa; upgrade")?;
        each(record.event)?;
    }
    Ok(())
}

fn open(context: &Context) -> Result<Journal> {
    Ok(Journal::new(context.home.log(), &*reading_key(context)?))
}

/// It comes from the passphrase, in this process.
fn reading_key(context: &Context) -> Result<esclusa_vault::Key> {
    let key = esclusa_vault::unwrap_seed(&context.home.0, &context.person.passphrase()?)?
        .log_reading_key();
    if let Some(mut daemon) = context.running_daemon()? {
        // A log that cannot be written can still be read.
        let _ = daemon.exchange::<()>(&Request::Flush, &[]);
    }
    Ok(key)
}

/// Chooses the exit status.
fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Output(error) => error.downcast::<Failure>().map_or_else(Into::into, Into::into),
        Error::Log(_) | Error::OtherLog(_) => Failure::Refused(error.to_string()).into(),
        _ => error.into(),
    }
}
