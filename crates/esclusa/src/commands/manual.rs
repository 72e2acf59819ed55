//! The man pages and shell completions, from the command line's own description.

use std::{io::Write, path::Path};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;

/// Without the commands that esclusa runs for itself.
fn for_people() -> clap::Command {
    let whole = Cli::command();
    clap::Command::new("esclusa")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .args(whole.get_arguments().cloned())
        .subcommands(whole.get_subcommands().filter(|it| !it.is_hide_set()).cloned())
}

pub fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut for_people(), "esclusa", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(for_people(), folder))
        .with_context(|| format!("cannot write in {}; give another folder", folder.display()))
}
