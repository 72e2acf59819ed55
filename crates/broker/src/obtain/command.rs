//! Runs a password manager's command, outside every sandbox and beyond any agent's influence.

use std::{
    collections::BTreeMap,
    env,
    io::Read,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use esclusa_gate::{
    Objection,
    policy::{SecretCommand, Source},
};
use esclusa_protocol::record::Event;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, kill_process_group},
};

use super::{Errand, Fresh, unavailable};
use crate::secrets::LONGEST_SECRET;

/// A manager may be waiting for the person's finger or password.
const PATIENCE: Duration = Duration::from_mins(2);

const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// Where a person typed `run`.
#[derive(Default)]
pub struct Surroundings {
    pub environment: BTreeMap<String, String>,
    /// What that session's agent can write.
    pub writable: Vec<PathBuf>,
}

impl Errand<'_> {
    pub(super) fn run(
        &self,
        command: &SecretCommand,
        surroundings: &Surroundings,
    ) -> Result<Fresh, Objection> {
        let name = &self.credential.name;
        let failed = |why: String| {
            unavailable(format!("`{}`, which gives the secret of {name}, {why}", command.program))
        };
        let sessions = self.broker.sessions();
        let others = sessions.iter().flat_map(|session| &session.terms.surroundings.writable);
        let writable: Vec<&PathBuf> = others.chain(&surroundings.writable).collect();
        let prepared =
            prepare(&command.program, &command.arguments, &surroundings.environment, &writable)
                .map_err(failed)?;
        let event = Event::Obtaining { credential: name.clone(), from: command.program.clone() };
        self.broker.journal().and_then(|journal| journal.commit(event)).map_err(unavailable)?;

        let output = output_of(prepared).map_err(failed)?;
        let value = match self.credential.source {
            Source::Aws(_) | Source::GithubApp(_) | Source::SshKey => output.trim(),
            // `pass` keeps notes below the password.
            Source::Token | Source::OAuth(_) => output.trim().lines().next().unwrap_or_default(),
        };
        if value.is_empty() {
            return Err(failed("printed nothing".into()));
        }
        Ok(Fresh { value: value.to_owned(), life: command.cache })
    }
}

#[expect(clippy::disallowed_methods, reason = "a command that a person wrote into the policy")]
pub fn prepare(
    program: &str,
    arguments: &[String],
    environment: &BTreeMap<String, String>,
    writable: &[&PathBuf],
) -> Result<Command, String> {
    let home = Path::new(environment.get("HOME").map_or("/", String::as_str));
    let is_agents = |path: &Path| is_under(&home.join(path), writable);
    let mentions_agents = |text: &str| {
        writable.iter().any(|root| text.contains(&format!("{}/", root.display())))
            || text
                .split([':', ' ', '='])
                .any(|part| part.starts_with('/') && is_agents(part.as_ref()))
    };
    let expand = |word: &str| word.strip_prefix("~/").map_or(word.into(), |rest| home.join(rest));

    let folders = env::split_paths(environment.get("PATH").map_or("/usr/bin:/bin", String::as_str));
    let folders: Vec<PathBuf> = folders.filter(|it| it.is_absolute() && !is_agents(it)).collect();
    let named = expand(program);
    let program = folders.iter().map(|folder| folder.join(&named)).find(|path| path.is_file());
    let program = program.ok_or("is not installed outside the folders that an agent can write")?;
    let arguments: Vec<PathBuf> = arguments.iter().map(|word| expand(word)).collect();
    let is_agents_file = |word: &PathBuf| {
        mentions_agents(&word.to_string_lossy()) || (home.join(word).is_file() && is_agents(word))
    };
    if is_agents(&program) || arguments.iter().any(is_agents_file) {
        return Err("lies in or names a folder that an agent can write; move it out".into());
    }
    let mut prepared = Command::new(program);
    prepared
        .args(arguments)
        .env_clear()
        .envs(environment.iter().filter(|(_, value)| !mentions_agents(value)))
        .env("PATH", env::join_paths(folders).unwrap_or_default())
        .current_dir(home)
        .process_group(0);
    // What it complains of could hold a secret.
    prepared.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    Ok(prepared)
}

/// As written, or through a link at any step.
pub fn is_under(path: &Path, roots: &[&PathBuf]) -> bool {
    let mut places = path.ancestors().flat_map(|at| [Ok(at.to_owned()), at.canonicalize()]);
    places.any(|place| place.is_ok_and(|place| roots.iter().any(|root| place.starts_with(root))))
}

/// Ends with the command itself: a manager may leave an agent of its own behind, holding the pipe.
pub fn output_of(mut command: Command) -> Result<String, String> {
    let mut child = command.spawn().map_err(|error| format!("did not start: {error}"))?;
    let mut out = child.stdout.take().ok_or("has no output")?;
    let (start, mut printed) = (Instant::now(), Vec::new());
    let trouble = loop {
        let status = child.try_wait().map_err(|error| format!("was lost: {error}"))?;
        // What is there so far is kept when the read would block.
        let room = (LONGEST_SECRET + 1 - printed.len()) as u64;
        let read = rustix::io::ioctl_fionbio(&out, true)
            .map(|()| out.by_ref().take(room).read_to_end(&mut printed));
        match status {
            _ if printed.len() > LONGEST_SECRET => break "printed more than 64 KiB",
            Some(status) if !status.success() => {
                return Err(format!("failed ({status}); run it in a terminal to see why"));
            }
            Some(_) => {
                return String::from_utf8(printed)
                    .map_err(|_| "printed something other than text".into());
            }
            None if start.elapsed() > PATIENCE => {
                break "did not end within two minutes; its manager may need unlocking";
            }
            None if matches!(read, Ok(Ok(_))) => std::thread::sleep(Duration::from_millis(1)),
            None => drop(poll(&mut [PollFd::new(&out, PollFlags::IN)], Some(&GLANCE))),
        }
    };
    if matches!(child.try_wait(), Ok(None)) {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let _ = child.wait();
    }
    Err(trouble.into())
}
