//! The process that reads an agent's repository for the review of a push. It holds no key, runs no
//! Git and reads no Git config.

use std::{
    io,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::Result;
use esclusa_sandbox::Process;

const PATIENCE: Duration = Duration::from_mins(2);
const MOST_MEMORY: u64 = 2 << 30;

#[expect(clippy::disallowed_methods, reason = "this same program")]
pub fn start(sandbox: &Process) -> Option<Child> {
    let mut command = Command::new(esclusa_sandbox::THIS_PROGRAM);
    command.arg("git-objects").args(sandbox.object_folders()).env_clear().env("ESCLUSA_HOME", "/");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
}

pub fn serve(folders: &[PathBuf]) -> Result<()> {
    esclusa_sandbox::limit_this_process(MOST_MEMORY, PATIENCE.as_secs())?;
    // A file there may be a pipe that never answers.
    thread::spawn(|| {
        thread::sleep(PATIENCE);
        std::process::exit(1)
    });
    Ok(esclusa_git::serve_objects(folders, io::stdin().lock(), io::stdout().lock())?)
}
