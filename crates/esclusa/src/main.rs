//! The `esclusa` command.

mod audit;
mod care;
mod cli;
mod client;
mod commands;
mod console;
mod content;
mod daemon;
mod demo;
mod drill;
mod home;
mod import;
mod input;
mod inside;
mod mcp;
mod output;
mod pack;
mod plan;
mod replay;
mod review;
mod run;
mod sarif;
mod serve;
mod yaml;

use std::{alloc::System, process::ExitCode};

use anyhow::Context;
use clap::Parser;
use esclusa_protocol::control::Failure;
use zeroizing_alloc::ZeroAlloc;

/// Libraries copy a secret into buffers of their own, so every block is wiped as it is freed.
#[global_allocator]
static ALLOCATOR: ZeroAlloc<System> = ZeroAlloc(System);

const REFUSED: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    esclusa_sandbox::enter_if_init();
    let cli = cli::Cli::parse();
    let private = esclusa_sandbox::keep_memory_private()
        .context("cannot keep this process out of core dumps");
    private.and_then(|()| commands::dispatch(cli)).unwrap_or_else(|error| {
        if error
            .downcast_ref::<std::io::Error>()
            .is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe)
        {
            output::say(format_args!("{error:#}"));
        }
        status_for(&error).into()
    })
}

fn status_for(error: &anyhow::Error) -> u8 {
    let wrong_passphrase =
        matches!(error.downcast_ref(), Some(esclusa_vault::Error::WrongPassphrase));
    match (error.downcast_ref(), error.downcast_ref::<esclusa_sandbox::Error>()) {
        (_, Some(error)) => error.exit_status(),
        (
            Some(
                Failure::Locked
                | Failure::NeedsProof
                | Failure::Refused(_)
                | Failure::Unavailable(_),
            ),
            _,
        ) => REFUSED,
        _ if wrong_passphrase => REFUSED,
        _ => BAD_INPUT,
    }
}
