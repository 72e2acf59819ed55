//! `esclusa mcp`: hands its standard streams to the gateway, which is the server.

mod agent;
mod install;
mod login;
mod review;
mod settings;

use std::{
    fs::File,
    io::{self, Read, Write},
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
    thread,
};

pub use agent::Agent;
use anyhow::Result;
use esclusa_protocol::{
    control::{Launch, Request},
    inside::Call,
};
pub use settings::Settings;

use crate::{
    commands::{Context, is_confined},
    run::surroundings,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add esclusa to the MCP servers in an agent's own settings
    Install(install::Args),
    /// Find out how a server signs you in, add that to the policy, and sign in
    Login(login::Args),
    /// Show all of a server's tools, and confirm their classes and any changes
    Review(review::Args),
}

pub fn run(context: &Context, command: Option<Command>) -> Result<bool> {
    match command {
        Some(Command::Install(args)) => install::install(context, args).map(|()| true),
        Some(Command::Login(args)) => login::login(context, args),
        Some(Command::Review(args)) => review::review(context, args),
        None => serve(context).map(|()| true),
    }
}

/// It never asks for the passphrase, nor reads its file: whoever is at this end is the agent.
fn serve(context: &Context) -> Result<()> {
    if is_confined() {
        let socket = crate::inside::call(&Call::Mcp)?;
        return relay(socket.try_clone()?, socket, |socket| socket.shutdown(Shutdown::Write));
    }
    let (mut daemon, (ours, theirs)) = (context.daemon()?, UnixStream::pair()?);
    let workspace = std::env::current_dir()?;
    let launch =
        Launch { remotes: esclusa_sandbox::remotes(&workspace), workspace, ..surroundings() };
    daemon.exchange::<()>(&Request::ServeMcp(Box::new(launch)), &[theirs.as_fd()])??;
    drop(theirs);
    relay(ours.try_clone()?, ours, |socket| socket.shutdown(Shutdown::Write))
}

/// Until the gateway hangs up, which it does when the input ends.
fn relay<S: Read + Write + Send + 'static>(
    mut to: S,
    from: S,
    end: fn(&S) -> io::Result<()>,
) -> Result<()> {
    let unbuffered = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
    let (input, mut output) = (unbuffered(&io::stdin())?, unbuffered(&io::stdout())?);
    thread::spawn(move || copy(input, &mut to).and(end(&to)));
    Ok(copy(from, &mut output)?)
}

/// `io::copy` would splice, which holds a pipe's lock while it waits.
fn copy(mut from: impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut piece = vec![0; 64 << 10];
    while let count @ 1.. = from.read(&mut piece)? {
        to.write_all(&piece[..count])?;
    }
    Ok(())
}
