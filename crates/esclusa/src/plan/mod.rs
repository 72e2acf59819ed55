//! `esclusa plan`: a model that reads nothing writes a program, which runs in a sandbox.

mod gateway;
mod host;
mod planner;

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};
use esclusa_plan::{Fault, Plan};
use esclusa_protocol::control::Failure;
use serde_json::json;

use self::{gateway::Gateway, host::Tools, planner::Planner};
use crate::{
    cli::Run,
    commands::{Context, is_confined},
    input::read_text,
    inside,
    output::say,
};

const MOST_PLANS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// What to do. Private data goes unasked only to its readers, and to targets named here
    #[arg(required_unless_present = "file")]
    task: Option<String>,
    /// Print the plan, and ask before running it
    #[arg(long)]
    show: bool,
    /// Keep the plan in a new file
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    save: Option<PathBuf>,
    /// Run this plan, and ask no planner
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Put a target in scope, as in mail:ana@example.com
    #[arg(long, value_name = "SERVICE:TARGET")]
    allow: Vec<String>,
    /// Refuse at once what would need a person
    #[arg(long)]
    unattended: bool,
}

/// Returns the exit status.
pub fn run(context: &Context, args: Args) -> Result<u8> {
    ensure!(args.task.as_ref().is_none_or(|it| !it.trim().is_empty()), "the task is empty");
    if let Some(path) = &args.save {
        ensure!(!path.exists(), "{} exists; save the plan under another name", path.display());
        tempfile::tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if !is_confined() {
        return launch(context, args);
    }
    ensure!(
        args.allow.is_empty() && !args.unattended,
        "inside a sandbox, --allow and --unattended are those of `esclusa run`; leave them out"
    );
    follow(context, &args).map(|()| 0)
}

fn launch(context: &Context, args: Args) -> Result<u8> {
    let Args { task, show, save, file, allow, unattended } = args;
    // Servers can write the workspace, so the plan is kept outside it.
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().canonicalize()?;
    let (copy, mut words) = (folder.join("plan.py"), vec!["plan".to_owned()]);
    if let Some(file) = &file {
        fs::write(&copy, read_text(file)?)?;
        words.push(format!("--file={}", copy.display()));
    }
    words.extend(save.as_ref().map(|_| format!("--save={}", copy.display())));
    words.extend(show.then(|| "--show".into()));
    words.extend(task.iter().flat_map(|task| ["--".into(), task.clone()]));
    let run = Run { task, allow, unattended, write: vec![folder], ..Run::default() };
    let status = inside::in_a_sandbox_as(context, run, words, &[]);
    if let Some(path) = save.filter(|_| copy.exists()) {
        keep(&path, &read_text(&copy)?)?;
    }
    status
}

fn keep(path: &Path, source: &str) -> Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(source.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn follow(context: &Context, args: &Args) -> Result<()> {
    let mut tools = Tools::new(Gateway::connect()?, context.report)?;
    let mut planner = Planner::new(args.task.as_deref().unwrap_or_default(), &tools);
    let mut tries = if args.file.is_some() { 1 } else { MOST_PLANS };
    loop {
        let source = args.file.as_deref().map_or_else(|| planner.write(context), read_text)?;
        let Err(fault) = attempt(context, args, &source, &mut tools)? else { return Ok(()) };
        tries -= 1;
        // A new plan starts from the top, and would write again.
        if tries == 0 || tools.may_have_written || tools.stopped.is_some() {
            return Err(failure(context, fault, &tools)?.into());
        }
        say(format_args!("{fault}; asking for another plan"));
        planner.tell(fault);
    }
}

fn attempt(
    context: &Context,
    args: &Args,
    source: &str,
    tools: &mut Tools,
) -> Result<Result<(), Fault>> {
    let plan = match Plan::new(source, &Vec::from_iter(tools.all.keys().map(String::as_str))) {
        Ok(plan) => plan,
        Err(fault) => return Ok(Err(fault)),
    };
    if let Some(path) = &args.save {
        fs::write(path, source).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if args.show {
        context.report.print(&json!({ "plan": source }), source.lines())?;
        if !context.person.agrees("Run this plan?") {
            let why = "the plan was not run; that takes a yes at a terminal, or no --show";
            return Err(Failure::Refused(why.into()).into());
        }
    }
    // Where an earlier plan failed says something of all that it had read.
    let known = tools.read.clone();
    Ok(plan.run(tools, known))
}

fn failure(context: &Context, fault: Fault, tools: &Tools) -> Result<Failure> {
    let (Fault { line, why }, detail) = (fault, &tools.stopped);
    let ran = tools.may_have_written;
    let report = json!({ "line": line, "error": why, "detail": detail, "may_have_written": ran });
    context.report.print(&report, [""; 0])?;
    let detail = detail.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
    let next = if ran { "\nIts calls are not undone; see `esclusa audit activity`." } else { "" };
    Ok(Failure::Refused(format!("the plan stopped at {fault}{detail}{next}")))
}
