//! What each command does.

mod cards;
mod doctor;
pub mod extract;
pub mod login;
mod manual;
pub mod memory;
pub mod named;
mod policy;
pub mod secrets;
pub mod vault;

use std::process::ExitCode;

use anyhow::Result;
use esclusa_protocol::{
    Answer,
    control::{Failure, Request},
};
pub use {
    policy::apply, policy::policy_in_force, policy::project_text, policy::read_policy, vault::stop,
    vault::stop_daemon,
};

use crate::{
    cli::{Cli, Command, Policy, Secret},
    client::Client,
    content,
    home::Home,
    input::Person,
    output::Report,
};

/// What every command works with.
#[derive(Clone)]
pub struct Context {
    pub home: Home,
    pub person: Person,
    pub report: Report,
}

impl Context {
    pub fn daemon(&self) -> Result<Client> {
        Client::start(&self.home, &self.person)
    }

    /// Makes the vault first, on a new machine.
    pub fn daemon_with_vault(&self) -> Result<Client> {
        let made = (!esclusa_vault::exists(&self.home.0)).then(|| vault::init(self)).transpose()?;
        let mut daemon = self.daemon()?;
        if let Some((passphrase, seed)) = made {
            daemon.unlock(&passphrase, Some(seed))?;
        }
        Ok(daemon)
    }

    pub fn running_daemon(&self) -> Result<Option<Client>> {
        Client::find(&self.home, &self.person)
    }
}

pub fn is_confined() -> bool {
    std::path::Path::new(esclusa_sandbox::BIN).exists()
}

pub fn dispatch(cli: Cli) -> Result<ExitCode> {
    let report = Report { json: cli.json };
    match cli.command {
        Command::Sanitize(args) => content::sanitize::run(report, args).map(verdict),
        Command::Reveal(args) => content::reveal::run(report, args).map(verdict),
        Command::Scan(args) => content::scan::run(report, args).map(verdict),
        Command::Pack(command) => crate::pack::run(report, command).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => manual::completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Man { folder } => manual::pages(&folder).map(|()| ExitCode::SUCCESS),
        command => with_a_home(command, report),
    }
}

fn with_a_home(command: Command, report: Report) -> Result<ExitCode> {
    if is_confined()
        && !matches!(
            command,
            Command::Doctor
                | Command::DemoAgent { .. }
                | Command::DrillAgent(_)
                | Command::Inside(_)
                | Command::Mcp { command: None }
                | Command::Do(_)
                | Command::Extract(_)
                | Command::Plan(_)
        )
    {
        return Err(Failure::Refused(
            "an agent cannot do this; a person can, in a terminal outside the sandbox".into(),
        )
        .into());
    }
    let context = &Context { home: Home::find()?, person: Person::find(), report };
    match command {
        Command::Sanitize(_)
        | Command::Reveal(_)
        | Command::Scan(_)
        | Command::Pack(_)
        | Command::Completions { .. }
        | Command::Man { .. } => {}
        Command::Run(run) => {
            return crate::run::run(context, *run, &std::env::current_dir()?).map(Into::into);
        }
        Command::Helper => return crate::run::helper::launch(context).map(Into::into),
        Command::Extract(args) => return extract::run(context, args).map(Into::into),
        Command::Memory(command) => return memory::run(context, command).map(verdict),
        Command::Review(args) => return crate::review::run(context, args).map(verdict),
        Command::Plan(args) => return crate::plan::run(context, args).map(Into::into),
        Command::Do(args) => return named::call(context, args).map(Into::into),
        Command::Mcp { command } => return crate::mcp::run(context, command).map(verdict),
        Command::Demo => return crate::demo::show().map(verdict),
        Command::Drill(args) => return crate::drill::run(context, args).map(verdict),
        Command::Doctor => return doctor::examine(context).map(verdict),
        Command::Audit(command) => return crate::audit::run(context, command).map(verdict),
        Command::Init => drop(vault::init(context)?),
        Command::Unlock => vault::unlock(context)?,
        Command::Lock => vault::lock(context)?,
        Command::Stop => stop(context)?,
        Command::Status => vault::status(context)?,
        Command::Secret(Secret::Add(new)) => secrets::add(context, new)?,
        Command::Secret(Secret::Rotate(new)) => secrets::rotate(context, new)?,
        Command::Secret(Secret::List) => secrets::list(context)?,
        Command::Secret(Secret::Rm { name }) => secrets::remove(context, name)?,
        Command::Login { name } => login::login(&mut context.daemon()?, name)?,
        Command::Import(args) => return crate::import::import(context, args).map(verdict),
        Command::Vault(command) => crate::care::run(context, command)?,
        Command::Policy(Policy::Apply { file }) => apply(context, &file)?,
        Command::Policy(Policy::Show) => policy::show(context)?,
        Command::Policy(Policy::Trust) => policy::trust(context)?,
        Command::Policy(Policy::ForgetLogins) => context.daemon()?.call(&Request::ForgetLogins)?,
        Command::Policy(Policy::ForgetHost { name }) => {
            context.daemon()?.call(&Request::ForgetHostKey { name })?
        }
        Command::Explain(args) => return crate::replay::explain::run(context, args).map(verdict),
        Command::Replay(args) => crate::replay::run(context, args)?,
        Command::Pending { id: Some(id), body: true } => cards::body(context, &id)?,
        Command::Pending { id, .. } => cards::pending(context, id.as_deref())?,
        Command::Approve { id, session: true, .. } => cards::answer(context, id, Answer::Session)?,
        Command::Approve { id, always: true, .. } => cards::answer(context, id, Answer::Always)?,
        Command::Approve { id, class, .. } => {
            cards::answer(context, id, class.map_or(Answer::Once, Answer::Classify))?
        }
        Command::Deny { id, stop } => {
            cards::answer(context, id, if stop { Answer::Stop } else { Answer::Deny })?
        }
        Command::Console { web: true, port } => crate::console::web::serve(context, port)?,
        Command::Console { .. } => crate::console::terminal::run(context)?,
        Command::Serve(args) => crate::serve::serve(context, args)?,
        Command::User(command) => crate::serve::users::run(context, command)?,
        Command::Sessions => cards::sessions(context)?,
        Command::Revoke { session, stop: true, .. } => {
            context.daemon()?.call(&Request::Stop { session })?
        }
        Command::Revoke { session, grant, .. } => cards::revoke(context, session, grant)?,
        Command::Inside(command) => crate::inside::run(command)?,
        Command::GitObjects { folders } => crate::daemon::objects::serve(&folders)?,
        Command::Daemon => crate::daemon::serve(&context.home)?,
        Command::DemoAgent { tracker } => crate::demo::act(&tracker)?,
        Command::DrillAgent(args) => crate::drill::agent::act(args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn verdict(good: bool) -> ExitCode {
    if good { ExitCode::SUCCESS } else { crate::REFUSED.into() }
}
