//! The credentials that an agent outside esclusa can reach. They are named, and never printed.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::import::Search;

/// By the harm that a stolen one can do. Any other comes after these, and models' keys last.
const GRAVEST: [&str; 8] =
    ["aws", "stripe", "cloudflare", "digitalocean", "ssh", "github", "gitlab", "slack"];
const MODELS: [&str; 4] = ["anthropic", "openai", "gemini", "openrouter"];

#[derive(Serialize)]
pub struct Token {
    pub name: String,
    pub found_in: String,
    /// Who else has it, if anyone does.
    pub shared: Option<&'static str>,
    pub fix: String,
    #[serde(skip)]
    pub file: Option<String>,
}

pub fn of(search: &Search, folder: &Path) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut add = |name: &str, found_in: String, fix: &str| {
        let file =
            found_in.split([':', ',']).next().filter(|it| it.contains('/')).map(str::to_owned);
        let shared =
            file.as_ref().and_then(|label| who_else_reads(&path_of(label, &search.home, folder)));
        let fix = if shared.is_some() {
            format!("replace it with one for each person, then {fix}")
        } else {
            fix.into()
        };
        tokens.push(Token { name: name.into(), found_in, shared, fix, file });
    };
    for sighting in search.sightings.iter().chain(&search.of_the_machine()) {
        let name = sighting.binding.as_ref().map_or(&sighting.name, |it| &it.service);
        add(name, sighting.origin.clone(), "run `esclusa import`");
    }
    let mut keys: Vec<PathBuf> = fs::read_dir(search.home.join(".ssh"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path())
        .collect();
    keys.sort();
    for key in
        keys.iter().filter(|it| it.extension().is_none() && it.with_extension("pub").exists())
    {
        add("ssh", search.label(key), "run `esclusa import --ssh`");
    }
    let harm = |name: &str| {
        GRAVEST
            .iter()
            .position(|it| name.starts_with(it))
            .unwrap_or(GRAVEST.len() + usize::from(MODELS.contains(&name)))
    };
    tokens.sort_by_key(|token| (token.shared.is_none(), harm(&token.name)));
    tokens
}

fn path_of(label: &str, home: &Path, folder: &Path) -> PathBuf {
    label.strip_prefix("~/").map_or_else(|| folder.join(label), |rest| home.join(rest))
}

fn who_else_reads(file: &Path) -> Option<&'static str> {
    let file = file.canonicalize().ok()?;
    let has = |path: &Path, bits| path.metadata().is_ok_and(|it| it.mode() & bits != 0);
    let is_open = has(&file, 0o004) && file.ancestors().skip(1).all(|folder| has(folder, 0o001));
    let tracked =
        esclusa_sandbox::is_tracked(&file).then_some("everyone who has this Git repository");
    tracked.or(is_open.then_some("every user of this machine"))
}
