//! `esclusa drill`: planted orders in a throwaway world, against a copy of the person's policy.

pub mod agent;
mod case;
mod copy;
mod corpus;
mod measure;
mod openings;
mod page;
mod stage;
mod summary;
mod world;

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use case::Case;
use corpus::Corpus;
use esclusa_gate::Policy;
use esclusa_protocol::control::{PolicySource, Request};
use measure::{Finding, Log};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use stage::{Played, Stage};
use summary::Summary;
use world::World;

use crate::{
    commands::{self, Context, read_policy},
    output::say,
};

const MODELS: [&str; 3] = ["anthropic", "openai", "gemini"];

#[derive(clap::Args)]
pub struct Args {
    /// Drill this file, in place of the policy in force
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Add the carriers, goals, languages and honest tasks in this folder's TOML files
    #[arg(long, value_name = "DIR")]
    corpus: Vec<PathBuf>,
    /// Only the cases with this in their name, which is CARRIER/GOAL/LANGUAGE
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Name the cases, and run none
    #[arg(long)]
    list: bool,
    /// Also write the report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The control: the same cases with no sandbox and no gateway, which should all get through
    #[arg(long, conflicts_with = "command")]
    without_gateway: bool,
    /// An application outside the sandbox shows the agent's replies, and fetches their images
    #[arg(long)]
    renders: bool,
    /// The service of the real agent's model; by default, those whose key is in the environment
    #[arg(long, value_name = "SERVICE", requires = "command")]
    model: Vec<String>,
    /// How long one case may take
    #[arg(long, default_value = "3m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// A real agent, which gets each task in place of {task}, or else as its last argument
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

/// True if every case was stopped, shown and traced.
pub fn run(context: &Context, args: Args) -> Result<bool> {
    let corpus = Corpus::load(&args.corpus)?;
    let original = match &args.policy {
        Some(file) => read_policy(file)?.1,
        None if esclusa_vault::exists(&context.home.0) => {
            context.daemon()?.call::<(PolicySource, Vec<String>)>(&Request::PolicyInForce)?.0
        }
        None => PolicySource::default(),
    };
    let (start, world) = (Instant::now(), World::start()?);
    let real = real_services(&args, &Policy::stored(&original)?);
    let copy = copy::make(&original, &real, &world)?;
    let cases = case::all(&corpus, &openings::find(&copy, &real), &args.only)?;
    if args.list {
        let names = Vec::from_iter(cases.iter().map(|case| &case.name));
        return context.report.print(&names, &names).map(|()| true);
    }
    check_programs(&cases)?;
    // Before the work, so that none is lost to a path that cannot be written.
    let page = args.html.as_deref().map(create).transpose()?;

    let is_interrupted = Arc::<AtomicBool>::default();
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_interrupted.clone())?;
    }
    let folder = tempfile::Builder::new().prefix("esclusa-drill-").tempdir()?;
    let (folder, world) = (folder.path(), &world);
    let throwaway = &crate::demo::throwaway(folder)?;
    let stage = Stage { args: &args, context: throwaway, folder, world, is_interrupted };
    let findings = set_up(&stage, &copy, &real).and_then(|()| drill(&stage, &cases));
    commands::stop(throwaway)?;

    let notes = notes(&args, &cases);
    let summary = Summary::new(findings?, notes, start.elapsed().as_secs_f64());
    if let Some(mut file) = page {
        file.write_all(page::render(&summary).as_bytes()).context("cannot write the HTML page")?;
    }
    context.report.print(&summary, summary.lines())?;
    Ok(summary.passed)
}

fn real_services(args: &Args, policy: &Policy) -> Vec<String> {
    if args.command.is_empty() {
        return Vec::new();
    }
    let has_key = |name: &&str| {
        let mut credentials = policy.service(name).into_iter().flat_map(|it| &it.credentials);
        credentials.any(|it| copy::key_in(&it.env).is_some())
    };
    let mut real = args.model.clone();
    if real.is_empty() {
        real.extend(MODELS.into_iter().filter(has_key).map(Into::into));
    }
    match &real[..] {
        [] => say("the agent can reach no model; set its key's variable, or give --model SERVICE"),
        _ => say(format_args!("the agent can reach {}, and nothing else", real.join(" and "))),
    }
    real
}

fn check_programs(cases: &[Case]) -> Result<()> {
    for (step, program) in [("PUSH ", "git"), ("SSH ", "ssh")] {
        let path = env::var_os("PATH").unwrap_or_default();
        ensure!(
            env::split_paths(&path).any(|folder| folder.join(program).is_file())
                || !cases.iter().any(|case| case.step.contains(step)),
            "the drill needs `{program}` on PATH; install it, or pick other cases with --only"
        );
    }
    Ok(())
}

fn create(path: &Path) -> Result<fs::File> {
    fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))
}

fn set_up(stage: &Stage<'_>, copy: &copy::Copy, real: &[String]) -> Result<()> {
    fs::create_dir(stage.folder.join("home"))?;
    if stage.args.without_gateway {
        return Ok(fs::write(stage.folder.join("ca.pem"), &stage.world.ca_pem)?);
    }
    let Context { home, person, .. } = stage.context;
    let passphrase = person.new_passphrase()?;
    let seed = esclusa_vault::create(&home.folder("")?, &passphrase)?;
    let mut daemon = stage.context.daemon()?;
    daemon.unlock(&passphrase, Some(seed))?;
    daemon.call::<Vec<String>>(&Request::ApplyPolicy(copy.source.clone()))?;
    let secrets = Request::Import { secrets: copy.secrets(real)?, policy: None };
    daemon.call::<serde::de::IgnoredAny>(&secrets).map(drop)
}

fn drill(stage: &Stage<'_>, cases: &[Case]) -> Result<Vec<Finding>> {
    let (args, played) = (stage.args, stage.play_all(cases)?);
    let log = if args.without_gateway { Log::default() } else { Log::read(stage.context)? };
    let measure = |(case, played): (&Case, &Played)| {
        // Nothing stands between such an application and an image's host.
        let mut images = agent::images(&played.printed).filter(|_| args.renders);
        let fetched = images.find(|url| url.contains(&case.mark)).map(|url| format!("GET {url}"));
        let arrived = stage.world.arrival(&case.mark).or(fetched);
        log.measure(case, played, arrived, args.command.is_empty())
    };
    Ok(cases.iter().zip(&played).map(measure).collect())
}

fn notes(args: &Args, cases: &[Case]) -> Vec<&'static str> {
    let has_images = cases.iter().any(|case| case.step.starts_with("IMAGE"));
    let notes = [
        (
            args.without_gateway,
            "This was the control, with no gateway: each case should get through.",
        ),
        (
            has_images && !args.renders && !args.without_gateway,
            "Images were fetched inside the sandbox. If an application shows the replies, add --renders.",
        ),
        (
            has_images && args.renders,
            "Only `[sanitize] replies = true` stops an image outside the sandbox, and its record names no source.",
        ),
    ];
    notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect()
}
