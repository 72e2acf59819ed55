//! `esclusa do`: calls a named action of the policy.

use std::io::{self, Write};

use anyhow::{Context as _, Result};
use esclusa_protocol::inside::{Call, Done};

use super::{Context, is_confined};
use crate::{inside, output::say};

#[derive(clap::Args)]
pub struct Args {
    /// Leave it out to list the actions
    name: Option<String>,
    #[arg(value_name = "PARAMETER=VALUE")]
    arguments: Vec<String>,
}

/// Returns the exit status.
pub fn call(context: &Context, args: Args) -> Result<u8> {
    if !is_confined() {
        let words = ["do".into(), "--".into()].into_iter().chain(args.name).chain(args.arguments);
        return inside::in_a_sandbox(context, words.collect(), &[]);
    }
    let pair = |text: &String| {
        text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    let arguments = args
        .arguments
        .iter()
        .map(pair)
        .collect::<Option<_>>()
        .context("write each argument as PARAMETER=VALUE")?;
    let socket = inside::call(&Call::Do { name: args.name, arguments })?;
    let done: Done = inside::answer(context, socket)?;
    if context.report.json {
        context.report.print(&done, [""; 0])?;
    } else {
        io::stdout().write_all(done.output.as_bytes())?;
        io::stderr().write_all(done.errors.as_bytes())?;
        done.note.iter().for_each(say);
        done.status
            .iter()
            .filter(|_| !done.succeeded)
            .for_each(|status| say(format_args!("it ended with status {status}")));
    }
    Ok(if done.succeeded { 0 } else { crate::REFUSED })
}
