//! What each agent needs, as data.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use esclusa_protocol::control::Plan;
use serde::Deserialize;

use super::agent_home;
use crate::output::say;

const PROFILES: [(&str, &str); 5] = [
    ("claude", include_str!("../../profiles/claude.toml")),
    ("codex", include_str!("../../profiles/codex.toml")),
    ("gemini", include_str!("../../profiles/gemini.toml")),
    ("opencode", include_str!("../../profiles/opencode.toml")),
    ("shell", include_str!("../../profiles/shell.toml")),
];

/// Where each agent keeps its login in the project's home. Any of them can be read by any other.
const LOGIN_FILES: [&str; 4] = [
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".local/share/opencode/auth.json",
];
const LARGEST_LOGIN_FILE: u64 = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Variables passed in from outside; a final `*` stands for any ending.
    pub pass: Vec<String>,
    pub set: BTreeMap<String, String>,
    /// Variables that may hold a model's key, which belongs in the vault.
    pub keys: Vec<String>,
    /// Variables that hold a subscription login, which stays the agent's.
    pub logins: Vec<String>,
    /// `HOST` or `HOST/START-OF-PATH`, for calls that the agent makes and does not need.
    pub unneeded: Vec<String>,
    /// A second name for a variable that holds a placeholder.
    pub also: BTreeMap<String, String>,
    /// Arguments that follow the program's name when this variable holds a placeholder.
    arguments_with: BTreeMap<String, Vec<String>>,
    /// First settings, by their path in the project's home. A file that exists is left alone.
    settings: BTreeMap<PathBuf, String>,
    /// What those files gain where they lack it, whoever wrote them.
    additions: BTreeMap<PathBuf, serde_json::Value>,
    /// The program that takes the arguments.
    #[serde(skip)]
    program: String,
}

impl Profile {
    /// Every profile builds on the shell's.
    pub fn choose(named: Option<&str>, command: &[OsString]) -> Result<Self> {
        let find = |name: &str| {
            PROFILES
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, text)| toml::from_str::<Self>(text))
        };
        let program = program_name(command);
        let own = match named {
            Some(name) => Some(find(name).with_context(|| {
                format!(
                    "there is no profile {name:?}; use one of {}",
                    PROFILES.map(|(name, _)| name).join(", ")
                )
            })?),
            None => program.and_then(find),
        };
        let (mut profile, shell) =
            (own.transpose()?.unwrap_or_default(), find("shell").transpose()?.unwrap_or_default());
        profile.pass.extend(shell.pass.into_iter().chain(profile.logins.clone()));
        profile.unneeded.extend(shell.unneeded);
        profile.set = shell.set.into_iter().chain(profile.set).collect();
        profile.program = named.or(program).unwrap_or_default().to_owned();
        Ok(profile)
    }

    /// Gives the agent its first settings in the project's `state` folder, and returns the command
    /// that starts it.
    pub fn prepare(
        &self,
        mut command: Vec<OsString>,
        plan: &Plan,
        state: &Path,
    ) -> Result<Vec<OsString>> {
        for (path, text) in &self.settings {
            let path = Path::new("home").join(path);
            agent_home::write_if_missing(state, &path, text)
                .with_context(|| format!("cannot write {}", state.join(&path).display()))?;
        }
        for (path, wanted) in &self.additions {
            // The agent can write this file, and must not be able to stop a launch.
            if let Err(why) = agent_home::complete(state, &Path::new("home").join(path), wanted) {
                let path = path.display();
                say(format_args!(
                    "the agent may lack esclusa's MCP tools; mend its ~/{path}: {why:#}"
                ));
            }
        }
        // A wrapper, run with `--profile`, would not know the agent's arguments.
        if program_name(&command) == Some(&self.program) {
            let added =
                plan.placeholders.iter().filter_map(|(name, _)| self.arguments_with.get(name));
            command.splice(1..1, added.flatten().map(OsString::from));
        }
        Ok(command)
    }

    pub fn saved_logins(&self, state: &Path) -> Vec<String> {
        let read = |path: &&str| {
            let file = agent_home::open(state, &Path::new("home").join(path)).ok()??;
            serde_json::from_reader(io::BufReader::new(file.take(LARGEST_LOGIN_FILE))).ok()
        };
        LOGIN_FILES.iter().filter_map(read).flat_map(|saved| tokens_in("", &saved)).collect()
    }

    pub fn passes(&self, name: &str) -> bool {
        self.pass.iter().any(|entry| {
            entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start))
        })
    }
}

fn program_name(command: &[OsString]) -> Option<&str> {
    Path::new(command.first()?).file_stem()?.to_str()
}

fn tokens_in(name: &str, value: &serde_json::Value) -> Vec<String> {
    let is_login =
        || name.to_lowercase().ends_with("token") || ["access", "refresh"].contains(&name);
    match value {
        serde_json::Value::Object(fields) => {
            fields.iter().flat_map(|(name, it)| tokens_in(name, it)).collect()
        }
        serde_json::Value::String(token) if is_login() => vec![token.clone()],
        _ => Vec::new(),
    }
}
