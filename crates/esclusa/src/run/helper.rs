//! The launcher of a command that serves a session, such as an MCP server. The daemon starts it,
//! with its own end of their connection as standard input.

use std::{io, os::fd::AsFd, os::unix::net::UnixStream};

use anyhow::{Context as _, Result};
use esclusa_protocol::{
    Wire,
    control::{Errand, Plan, Reply},
};

use super::{Place, profile::Profile};
use crate::{commands::Context, home::user_home};

pub fn launch(context: &Context) -> Result<u8> {
    let mut wire = Wire::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let errand: Errand = wire.receive()?.context("only the daemon runs this")?;
    let [talk, errors] =
        <[_; 2]>::try_from(wire.take_descriptors()).ok().context("no streams were passed")?;
    rustix::stdio::dup2_stdin(&talk)?;
    rustix::stdio::dup2_stdout(&talk)?;
    rustix::stdio::dup2_stderr(&errors)?;
    drop((talk, errors));
    let plan: Plan = wire.receive::<Reply<_>>()?.context("the daemon has stopped")??;

    let project = context.home.project(&errand.project)?;
    let state = context.home.folder(project.join("helpers").join(errand.name.replace(' ', "-")))?;
    esclusa_sandbox::inherit_hidden(&project, &state)?;
    // A desktop client starts its servers in the home folder or at the root, which no sandbox shows.
    let home = user_home()?;
    let workspace = errand
        .workspace
        .filter(|folder| !home.starts_with(folder) && !context.home.0.starts_with(folder));
    let (workspace, _empty) = match workspace {
        Some(folder) => (folder, None),
        None => tempfile::tempdir().map(|empty| (empty.path().to_owned(), Some(empty)))?,
    };
    let place = Place { workspace, state };
    let command = errand.command.into_iter().map(Into::into).collect();
    super::confine(context, command, &Profile::choose(Some("shell"), &[])?, plan, place, wire)
}
