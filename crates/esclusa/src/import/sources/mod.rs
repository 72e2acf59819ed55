//! Looks through every source, the person's own first. Nothing is run or expanded.

mod aws;
mod dotenv;
mod gh;
pub mod mcp;
mod variables;

use std::{
    fmt::Display,
    io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use variables::Variables;

use super::{
    files::{self, LARGEST_IN_WORKSPACE, LARGEST_OWN},
    sighting::Sighting,
    workspace::{Holders, Workspace},
};
use crate::home::{config_folder, user_home};

pub struct Search {
    pub workspace: Option<Workspace>,
    pub sightings: Vec<Sighting>,
    /// About what could not be read.
    pub notes: Vec<String>,
    pub home: PathBuf,
    environment: Variables,
}

impl Search {
    /// With no source read yet.
    pub fn at(folder: &Path) -> Result<Self> {
        let home = user_home()?;
        // No agent runs there, and its files are the person's own.
        let is_project = !home.canonicalize().unwrap_or(home.clone()).starts_with(folder);
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Ok(Self {
            workspace: is_project.then(|| Workspace::survey(folder)),
            sightings: Vec::new(),
            notes: Vec::new(),
            home,
            environment,
        })
    }

    pub fn everywhere(folder: &Path) -> Result<Self> {
        let mut search = Self::at(folder)?;
        search.sightings = variables::read(&search.environment, &search.environment, "environment");
        gh::search(&mut search);
        aws::search(&mut search);
        mcp::search_own(&mut search, folder);
        let own = search.sightings.len();
        search.env_files();
        mcp::search_project(&mut search);
        search.sightings[own..].iter_mut().for_each(|sighting| sighting.own = false);
        Ok(search)
    }

    fn env_files(&mut self) {
        let files = self.workspace.iter().flat_map(|workspace| &workspace.files);
        let mut paths: Vec<_> =
            files.filter(|path| esclusa_sandbox::is_env_path(path)).cloned().collect();
        // The first one found is bound, and an agent is better off with a key for development.
        paths.sort_by_key(|path| self.label(path).to_ascii_lowercase().contains("prod"));
        for path in paths {
            let Some((_, text)) = self.project_file(&path) else { continue };
            let found =
                variables::read(&dotenv::parse(&text), &self.environment, &self.label(&path));
            self.sightings.extend(found);
        }
    }

    /// A file of an agent's settings, if it is there.
    pub fn settings(&mut self, path: &Path) -> Option<serde_json::Value> {
        let is_projects = self.workspace.as_ref().is_some_and(|it| path.starts_with(&it.root));
        let text = if is_projects { self.project_file(path)?.1 } else { self.own_file(path)? };
        Some(mcp::parse(self, path, &text))
    }

    /// What every login on this machine is given.
    pub fn of_the_machine(&self) -> Vec<Sighting> {
        let profiles =
            std::fs::read_dir("/etc/profile.d").into_iter().flatten().flatten().map(|it| it.path());
        let read = |path: PathBuf| {
            let text = files::read(&path, LARGEST_OWN)
                .and_then(|bytes| files::decode(&bytes))
                .unwrap_or_default();
            variables::read(&dotenv::parse(&text), &self.environment, &self.label(&path))
        };
        profiles.chain(["/etc/environment".into()]).flat_map(read).collect()
    }

    fn config(&self) -> PathBuf {
        config_folder(&self.home)
    }

    /// The person's own files may be links, as long as an agent here could not have written them.
    pub fn read_own(&self, path: &Path) -> io::Result<Vec<u8>> {
        let real = path.canonicalize()?;
        if self.workspace.as_ref().is_some_and(|it| real.starts_with(&it.root)) {
            return Err(io::Error::other("it lies in the workspace; import from another folder"));
        }
        files::read(&real, LARGEST_OWN)
    }

    fn own_file(&mut self, path: &Path) -> Option<String> {
        let text = self.read_own(path).and_then(|bytes| files::decode(&bytes));
        self.unless_failed(path, text)
    }

    fn project_file(&mut self, path: &Path) -> Option<(Vec<u8>, String)> {
        let bytes = files::read(path, LARGEST_IN_WORKSPACE);
        self.unless_failed(path, bytes.and_then(|it| files::decode(&it).map(|text| (it, text))))
    }

    fn unless_failed<T>(&mut self, path: &Path, result: io::Result<T>) -> Option<T> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let failed = |error: &io::Error| {
            if !matches!(error.kind(), NotFound | NotADirectory) {
                self.skip(path, error);
            }
        };
        result.inspect_err(failed).ok()
    }

    /// A parser's own message may quote a secret.
    fn malformed(&mut self, path: &Path, line: usize) {
        self.skip(path, format_args!("line {line} cannot be parsed; mend it and try again"));
    }

    fn skip(&mut self, path: &Path, why: impl Display) {
        self.notes.push(format!("{} was not read: {why}", self.label(path)));
    }

    pub fn holders<'a>(
        &'a self,
        mut texts: Vec<&'a str>,
        shown: &[PathBuf],
        notes: &mut Vec<String>,
    ) -> Result<Holders<'a>> {
        let Some(workspace) = &self.workspace else { return Ok(Holders::new()) };
        texts.sort_unstable();
        texts.dedup();
        let (holders, complete) = workspace.holders(&texts, shown)?;
        notes.extend((!complete).then(|| "this folder is too large to search it all".to_owned()));
        Ok(holders)
    }

    pub fn readable_in(&self, path: &Path) -> String {
        format!("the agent can read it in {}; take it out there", self.label(path))
    }

    pub fn label(&self, path: &Path) -> String {
        let inside = self.workspace.as_ref().and_then(|it| path.strip_prefix(&it.root).ok());
        match (inside, path.strip_prefix(&self.home)) {
            (Some(rest), _) => format!("./{}", rest.display()),
            (None, Ok(rest)) => format!("~/{}", rest.display()),
            (None, Err(_)) => path.display().to_string(),
        }
    }
}
