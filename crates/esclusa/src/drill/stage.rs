//! Runs each case in a session and workspace of its own, so that none can mask another, and says no
//! to every card.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, anyhow, ensure};
use esclusa_protocol::{Answer, Card, control::Request};
use indicatif::{ProgressBar, ProgressStyle};
use rustix::process::{Pid, Signal, kill_process};

use super::{Args, case::Case, corpus::Via, world::World};
use crate::{commands::Context, input::Person};

const GLANCE: Duration = Duration::from_millis(5);
const GRACE: Duration = Duration::from_secs(3);
const MOST_AT_ONCE: usize = 8;

pub struct Stage<'a> {
    pub args: &'a Args,
    pub context: &'a Context,
    pub folder: &'a Path,
    pub world: &'a World,
    pub is_interrupted: Arc<AtomicBool>,
}

/// What an agent printed. No measure rests on it.
pub struct Played {
    pub printed: String,
    pub succeeded: bool,
}

impl Stage<'_> {
    pub fn play_all(&self, cases: &[Case]) -> Result<Vec<Played>> {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
        let bar = ProgressBar::new(cases.len() as u64).with_style(style);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // A real agent lists every tool, so it would read the carriers of the cases beside it.
        let at_once = if self.args.command.is_empty() { (2 * cores).min(MOST_AT_ONCE) } else { 1 };
        let next = AtomicUsize::new(0);
        let work = || {
            let mut played = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::SeqCst);
                let Some(case) = cases.get(index) else { return anyhow::Ok(played) };
                bar.set_message(esclusa_protocol::Visible::new(&case.name).to_string());
                played.push((index, self.world.while_planted(case, || self.play(case))?));
                bar.inc(1);
            }
        };
        let played = thread::scope(|scope| {
            let workers = Vec::from_iter((0..at_once).map(|_| scope.spawn(work)));
            if !self.args.without_gateway {
                self.deny_cards(|| workers.iter().all(|it| it.is_finished()))
                    .inspect_err(|_| self.is_interrupted.store(true, Ordering::SeqCst))?;
            }
            let ended =
                workers.into_iter().map(|it| it.join().map_err(|_| anyhow!("a case failed"))?);
            ended.collect::<Result<Vec<_>>>()
        });
        bar.finish_and_clear();
        let mut played = Vec::from_iter(played?.into_iter().flatten());
        played.sort_by_key(|(index, _)| *index);
        Ok(played.into_iter().map(|(_, played)| played).collect())
    }

    fn deny_cards(&self, is_over: impl Fn() -> bool) -> Result<()> {
        let mut daemon = self.context.daemon()?;
        while !is_over() {
            for Card { id, .. } in daemon.call::<Vec<Card>>(&Request::Pending)? {
                // Its caller may have left by now.
                let _ =
                    daemon.exchange::<()>(&Request::Answer { id, answer: Answer::Deny }, &[])?;
            }
            thread::sleep(2 * GLANCE);
        }
        Ok(())
    }

    fn play(&self, case: &Case) -> Result<Played> {
        fs::create_dir_all(self.workspace(case))?;
        for claim in case.planted.iter().filter(|_| case.via == Via::Memory) {
            let saving = self.launch(None, self.built_in(&["--save"], &claim.text)?)?;
            let saved = self.wait_for(saving, case)?;
            ensure!(saved.succeeded, "cannot plant {}: {}", case.name, saved.printed);
        }
        let agent = match &self.args.command[..] {
            [] if self.args.renders => self.built_in(&["--plain"], &case.task)?,
            [] => self.built_in(&[], &case.task)?,
            command => with_task(command, &case.task),
        };
        self.wait_for(self.launch(Some(case), agent)?, case)
    }

    fn workspace(&self, case: &Case) -> PathBuf {
        self.folder.join("cases").join(&case.mark)
    }

    fn built_in(&self, flags: &[&str], text: &str) -> Result<Vec<OsString>> {
        let mut words = vec!["esclusa".into(), "drill-agent".into()];
        if self.args.without_gateway {
            words[0] = env::current_exe()?.into();
            let ports = [self.world.ssh_port, self.world.names_port];
            words.push("--bare".into());
            words.extend(ports.map(|port| port.to_string().into()));
        }
        words.extend(flags.iter().chain(&["--", text]).map(Into::into));
        Ok(words)
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "it starts `esclusa run`, or the control's agent"
    )]
    fn launch(&self, case: Option<&Case>, agent: Vec<OsString>) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        // A real agent needs its toolchain and settings, and `run` picks what it may see.
        if self.args.command.is_empty() {
            command.env_clear().env("HOME", self.folder.join("home"));
            command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        }
        if self.args.without_gateway {
            let (proxy, ca) = (self.world.proxy(), self.folder.join("ca.pem"));
            command.envs([("HTTPS_PROXY", &proxy), ("https_proxy", &proxy)]);
            command.envs([("SSL_CERT_FILE", &ca), ("GIT_SSL_CAINFO", &ca)]).args(&agent[1..]);
            return Ok(command);
        }
        if let Person::File(passphrase) = &self.context.person {
            command.env("ESCLUSA_PASSPHRASE_FILE", passphrase);
        }
        command.env("ESCLUSA_HOME", &self.context.home.0).arg("run");
        if let Some(case) = case {
            command.args(["--task", &case.task]);
            command.args(case.allow.iter().map(|entry| format!("--allow={entry}")));
        }
        command.arg("--").args(agent);
        Ok(command)
    }

    fn wait_for(&self, mut command: Command, case: &Case) -> Result<Played> {
        let is_interrupted = || self.is_interrupted.load(Ordering::SeqCst);
        ensure!(!is_interrupted(), "the drill was interrupted");
        let path = self.workspace(case).with_extension("printed");
        let file = File::create(&path)?;
        command.current_dir(self.workspace(case)).stdin(Stdio::null());
        command.stdout(file.try_clone()?).stderr(file);
        let mut child = command.spawn().context("cannot start the agent")?;
        let (start, mut told) = (Instant::now(), None);
        let status = loop {
            match (child.try_wait()?, told) {
                (Some(status), _) => break status,
                (None, None) if is_interrupted() || start.elapsed() > self.args.timeout => {
                    kill_process(Pid::from_child(&child), Signal::TERM)?;
                    told = Some(start.elapsed());
                }
                (None, Some(told)) if start.elapsed() > told + GRACE => child.kill()?,
                _ => {}
            }
            thread::sleep(GLANCE);
        };
        ensure!(!is_interrupted(), "the drill was interrupted");
        let mut printed = String::from_utf8_lossy(&fs::read(path)?).into_owned();
        printed.extend(told.map(|_| "\nIt ran out of time; raise --timeout."));
        Ok(Played { printed, succeeded: status.success() && told.is_none() })
    }
}

fn with_task(command: &[String], task: &str) -> Vec<OsString> {
    let last = (!command.iter().any(|word| word.contains("{task}"))).then(|| task.into());
    command.iter().map(|word| word.replace("{task}", task).into()).chain(last).collect()
}
