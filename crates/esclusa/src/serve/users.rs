//! `esclusa user`: keys for a set-up with no OpenID Connect provider.

use anyhow::Result;
use esclusa_protocol::control::Request;
use serde_json::json;

use crate::{commands::Context, output::say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a user, and print their key
    Add { name: String },
    /// Replace a user's key; what is theirs stays
    Rotate { name: String },
    /// List the users that have a key
    List,
    /// Remove a user, with their sessions, credentials and memory
    Rm { name: String },
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let (mut daemon, rotates) = (context.daemon()?, matches!(command, Command::Rotate { .. }));
    match command {
        Command::Add { name } | Command::Rotate { name } => {
            let key: String = daemon.call(&Request::IssueKey { user: name.clone(), rotates })?;
            say("the key is shown only this once, and can approve; never give it to an agent");
            context.report.print(&json!({ "user": name.trim().to_lowercase(), "key": key }), [&key])
        }
        Command::List => {
            let names: Vec<String> = daemon.call(&Request::ListUsers)?;
            context.report.print(&names, &names)
        }
        Command::Rm { name } => daemon.call(&Request::RemoveUser { user: name }),
    }
}
