//! `esclusa do`: calls a named action of the policy.

use std::io::{self, Write};

use anyhow::{Context as _, Result};
use esclusa_protocol::{
    Refusal,
    control::Failure,
    inside::{Call, Done},
};

use super::{Context, is_confined};
use crate::{cli::Run, output::say};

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
        return in_a_sandbox(context, args);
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
    let socket = crate::inside::call(&Call::Do { name: args.name, arguments })?;
    let done =
        match serde_json::from_reader::<_, Result<Done, Refusal>>(io::BufReader::new(socket))? {
            Ok(done) => done,
            Err(refusal) => {
                context.report.print(&refusal, [""; 0])?;
                let words = format!("{}: {}. {}", refusal.code, refusal.reason, refusal.next);
                let is_misuse = refusal.code == esclusa_protocol::Code::InvalidArguments;
                return Err(if is_misuse {
                    Failure::Invalid(words)
                } else {
                    Failure::Refused(words)
                }
                .into());
            }
        };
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

/// So that a person's own call has a session, and its card a terminal.
fn in_a_sandbox(context: &Context, args: Args) -> Result<u8> {
    let start = ["esclusa", "do"]
        .into_iter()
        .chain(context.report.json.then_some("--json"))
        .chain(["--"])
        .map(str::to_owned);
    let command = start.chain(args.name).chain(args.arguments).map(Into::into).collect();
    let empty = tempfile::tempdir()?;
    let folder = empty.path().canonicalize()?;
    let status =
        crate::run::run(context, Run { command, is_esclusas: true, ..Run::default() }, &folder);
    std::fs::remove_dir_all(context.home.project(&folder)?)?;
    status
}
