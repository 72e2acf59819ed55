//! `esclusa console`, in this terminal.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use anyhow::{Result, ensure};
use esclusa_console::Gateway;
use esclusa_journal::Journal;

use crate::commands::Context;

pub fn run(context: &Context) -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "the console needs a terminal; use `esclusa pending`, or `esclusa console --web`"
    );
    // Before the passphrase is asked for, since there may be no vault.
    context.daemon()?;
    let person = context.sign_in(&context.person.passphrase()?)?;
    let journal = Journal::new(context.home.log(), &person.log_reading_key);
    Ok(esclusa_console::show_board(Arc::new(context.clone()), person.link, journal)?)
}
