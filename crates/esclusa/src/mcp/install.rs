//! `esclusa mcp install`: has an agent that a person starts by themselves start `esclusa mcp`.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use esclusa_gate::{Policy, policy::Timers};
use serde_json::{Value, json};

use super::{Agent, Settings};
use crate::{
    commands::Context,
    home::{USUAL_PLACE, user_home, variable},
    import::files::{self, LARGEST_OWN},
    input::read_text,
    output::say,
};

const NAME: &str = "esclusa";
const HOME: &str = "ESCLUSA_HOME";
const MINUTE: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    agent: Agent,
    /// Print the entry, and change no file
    #[arg(long, conflicts_with = "remove")]
    print: bool,
    /// Take the entry out again
    #[arg(long)]
    remove: bool,
}

/// A file of settings, as it was read and as it is to be.
struct Opened {
    /// Past any links, so that they stay.
    path: PathBuf,
    before: Option<Vec<u8>>,
    settings: Settings,
}

pub fn install(context: &Context, Args { agent, print, remove }: Args) -> Result<()> {
    let paths = agent.files(&user_home()?);
    let entry = [agent.keys().0, NAME];
    // The policy in force would need the passphrase.
    let copy = read_text(&context.home.policy_copy()).ok().and_then(|it| Policy::outline(&it).ok());
    let timers = copy.map(|policy| policy.timers).unwrap_or_default();
    if print {
        let mut settings = Settings::parse(&paths[0], b"")?;
        add(&mut settings, agent, context, timers)?;
        say(format_args!("this belongs in {}", paths[0].display()));
        return context.report.print(&settings.get(&[]), settings.text().lines());
    }

    let open = |path: &PathBuf| Opened::at(path).map_err(|why| untouched(path, why));
    let mut all = paths.iter().map(open).collect::<Result<Vec<_>>>()?;
    let has_entry = |it: &Opened| it.settings.get(&entry).is_some();
    if all.iter().any(has_entry) || remove {
        all.retain(has_entry);
    } else {
        let is_usual = |at: usize| paths[at].with_extension("") == paths[0].with_extension("");
        let present = (0..all.len()).find(|&at| all[at].before.is_some() && is_usual(at));
        all = vec![all.swap_remove(present.unwrap_or(0))];
    }
    for Opened { path, settings, .. } in &mut all {
        let is_ours = settings.get(&entry).is_none_or(is_ours);
        ensure!(is_ours, untouched(path, anyhow!("another server there has the name {NAME}")));
        let edited =
            if remove { settings.remove(&entry) } else { add(settings, agent, context, timers) };
        edited.map_err(|why| untouched(path, why))?;
    }
    let mut changed = false;
    for file in &all {
        let saved = file.save().map_err(|why| untouched(&file.path, why))?;
        let how = match (remove, saved) {
            (true, _) => "no longer starts",
            (false, true) => "now starts",
            (false, false) => "already starts",
        };
        say(format_args!("{} {how} `esclusa mcp`", file.path.display()));
        changed |= saved;
    }
    match (remove, changed) {
        (true, true) => say("restart the agent"),
        (true, false) => say(format_args!("{} has no server named {NAME}", paths[0].display())),
        (false, _) => say_what_is_next(agent, context, timers),
    }
    let files: Vec<_> = all.iter().map(|file| file.path.to_string_lossy()).collect();
    context.report.print(&json!({ "files": files, "changed": changed }), [""; 0])
}

/// Whatever else the person has put in the entry stays.
fn add(settings: &mut Settings, agent: Agent, context: &Context, timers: Timers) -> Result<()> {
    let (list, variables) = agent.keys();
    for (key, value) in agent.start(literal(&std::env::current_exe()?)?) {
        settings.set(&[list, NAME, key], &value)?;
    }
    for (key, least) in agent.timeouts(timers.mcp_wait.max(timers.card) + MINUTE) {
        let given = settings.get(&[list, NAME, key]).and_then(Value::as_f64);
        if given.is_none_or(|given| given < least as f64) {
            settings.set(&[list, NAME, key], &least.into())?;
        }
    }
    // A client may pass on neither this variable nor XDG_DATA_HOME.
    let keys = [list, NAME, variables, HOME];
    if variable(HOME).is_some() || context.home.0 != user_home()?.join(USUAL_PLACE) {
        settings.set(&keys, &literal(&context.home.0)?.into())
    } else {
        settings.remove(&keys)
    }
}

/// Most clients put a variable's value in the place of `$NAME` or `{env:NAME}`.
fn literal(path: &Path) -> Result<&str> {
    path.to_str().filter(|text| !text.contains(['$', '{'])).with_context(|| {
        format!("{path:?} must be in UTF-8 with no `$` or `{{`, or the agent would misread it")
    })
}

fn is_ours(entry: &Value) -> bool {
    entry["args"] == json!(["mcp"]) || entry["command"][1] == "mcp"
}

fn untouched(path: &Path, why: anyhow::Error) -> anyhow::Error {
    anyhow!(
        "{} was not changed: {why:#}. Mend that and try again, or edit it yourself; --print shows the entry",
        path.display()
    )
}

fn say_what_is_next(agent: Agent, context: &Context, timers: Timers) {
    let first = if esclusa_vault::exists(&context.home.0) { "" } else { "`esclusa init` and " };
    say(format_args!(
        "next, run {first}`esclusa unlock`, and restart the agent. Its cards wait in `esclusa pending`; the first asks you to authorise it"
    ));
    if agent.is_impatient() && timers.mcp_wait >= MINUTE {
        say("this agent may give up on a call after a minute; set `timers.mcp_wait` below that");
    }
}

impl Opened {
    fn at(named: &Path) -> Result<Self> {
        let (path, before) = match named.canonicalize() {
            Ok(path) => (path.clone(), Some(files::read(&path, LARGEST_OWN)?)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                ensure!(!named.is_symlink(), "it is a link that leads nowhere");
                (std::path::absolute(named)?, None)
            }
            Err(error) => return Err(error.into()),
        };
        let settings = Settings::parse(named, before.as_deref().unwrap_or_default())?;
        Ok(Self { path, before, settings })
    }

    /// False if there was nothing to change.
    fn save(&self) -> Result<bool> {
        let (path, text) = (&self.path, self.settings.text());
        match &self.before {
            Some(before) if before == text.as_bytes() => return Ok(false),
            Some(before) => {
                ensure!(!fs::metadata(path)?.permissions().readonly(), "it is read-only");
                let fresh = files::successor(path, &text)?;
                // A running agent writes to its settings too.
                ensure!(files::read(path, LARGEST_OWN)? == *before, "it has changed meanwhile");
                fresh.persist(path)?
            }
            None => {
                let folder = path.parent().context("it is not a file")?;
                DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
                files::successor(path, &text)?.persist_noclobber(path)?
            }
        };
        Ok(true)
    }
}
