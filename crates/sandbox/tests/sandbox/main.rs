//! Each case runs in a process of its own, with a scratch folder and an empty environment: as the
//! current user and, for root, again as an unprivileged one.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests start and dial things")]

mod files;
mod git;
mod hosts;
mod isolation;
mod lifecycle;
mod repositories;
mod work;
mod world;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use libtest_mimic::{Arguments, Failed, Trial};

type Case = (&'static str, fn(world::World));

const NOBODY: u32 = 65534;

#[macro_export]
macro_rules! cases {
    ($(fn $name:ident($world:pat_param) $body:block)*) => {
        pub const CASES: &[$crate::Case] = &[$((stringify!($name), |$world| $body)),*];
    };
}

fn main() -> ExitCode {
    esclusa_sandbox::enter_if_init();
    let cases = [
        files::CASES,
        git::CASES,
        hosts::CASES,
        work::CASES,
        isolation::CASES,
        lifecycle::CASES,
        repositories::CASES,
    ]
    .concat();
    if let Ok(wanted) = std::env::var("SANDBOX_CASE") {
        esclusa_sandbox::keep_memory_private().unwrap();
        cases.iter().find(|(name, _)| *name == wanted).unwrap().1(world::World::new());
        return ExitCode::SUCCESS;
    }
    let is_root = rustix::process::geteuid().is_root();
    // The build folder may be closed to the unprivileged user.
    let shared = tempfile::tempdir().unwrap();
    let program = shared.path().join("cases");
    rustix::fs::chmod(shared.path(), 0o755.into()).unwrap();
    std::fs::copy(std::env::current_exe().unwrap(), &program).unwrap();

    let mut trials = Vec::new();
    for (name, _) in cases {
        for user in [None].into_iter().chain(is_root.then_some(Some(NOBODY))) {
            let label = format!("{name}{}", user.map_or("", |_| "::unprivileged"));
            let program = program.clone();
            trials.push(Trial::test(label, move || run(&program, name, user)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn run(program: &Path, name: &str, user: Option<u32>) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    std::os::unix::fs::chown(scratch.path(), user, user)?;
    let mut command = Command::new("timeout");
    command.arg("30").arg(program).env_clear().env("SANDBOX_CASE", name);
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    let output = command.current_dir(scratch.path()).stdin(Stdio::null()).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        Ok(())
    } else {
        Err(format!("{}\n{errors}", output.status).into())
    }
}
