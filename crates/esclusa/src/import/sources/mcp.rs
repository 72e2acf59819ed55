//! The variables and headers in agents' MCP settings.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use clap::ValueEnum;
use serde_json::Value;

use super::{
    Search,
    variables::{self, Variables},
};
use crate::{
    import::{
        known::host_of,
        secrecy::secret_in,
        sighting::{Binding, Part, Place, Sighting, Supply, slug},
    },
    mcp::Agent,
};

/// How a file refers to a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// What stands before the name, in JSON. A `}` follows it.
    Opening(&'static str),
    Codex,
}

/// A project's file, as it was read.
pub struct Settings {
    pub path: PathBuf,
    pub label: String,
    pub syntax: Syntax,
    pub bytes: Vec<u8>,
    pub text: String,
}

const IN_PROJECT: [(&str, Syntax); 10] = [
    (".mcp.json", Syntax::Opening("${")),
    (".codex/config.toml", Syntax::Codex),
    (".gemini/settings.json", Syntax::Opening("${")),
    ("opencode.json", Syntax::Opening("{env:")),
    ("opencode.jsonc", Syntax::Opening("{env:")),
    (".opencode/opencode.json", Syntax::Opening("{env:")),
    (".opencode/opencode.jsonc", Syntax::Opening("{env:")),
    (".cursor/mcp.json", Syntax::Opening("${env:")),
    (".vscode/mcp.json", Syntax::Opening("${env:")),
    (".vscode/settings.json", Syntax::Opening("${env:")),
];
pub const LISTS: [&[&str]; 5] =
    [&["mcpServers"], &["mcp_servers"], &["servers"], &["mcp"], &["mcp", "servers"]];

pub fn search_own(search: &mut Search, project: &Path) {
    let mut paths: Vec<_> =
        Agent::value_variants().iter().flat_map(|agent| agent.files(&search.home)).collect();
    // Where VS Code kept its servers before they had a file of their own.
    let former = Agent::Vscode.files(&search.home).into_iter();
    paths.extend(former.map(|path| path.with_file_name("settings.json")));
    for path in paths {
        let Some(text) = search.own_file(&path) else { continue };
        let settings = parse(search, &path, &text);
        // Claude Code keeps a person's private servers for each project here too.
        for settings in [&settings["projects"][project.to_string_lossy().as_ref()], &settings] {
            read(search, settings, &search.label(&path), None);
        }
    }
}

pub fn search_project(search: &mut Search) {
    let Some(root) = search.workspace.as_ref().map(|it| it.root.clone()) else { return };
    for (name, syntax) in IN_PROJECT {
        let path = root.join(name);
        let Some((bytes, text)) = search.project_file(&path) else { continue };
        let (settings, label) = (parse(search, &path, &text), search.label(&path));
        let file = Rc::new(Settings { path, label: label.clone(), syntax, bytes, text });
        read(search, &settings, &label, Some(&file));
    }
}

pub(super) fn parse(search: &mut Search, path: &Path, text: &str) -> Value {
    let parsed = if path.extension().is_some_and(|it| it == "toml") {
        toml::from_str(text).map_err(|error| error.span().unwrap_or_default().start)
    } else {
        jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
            .map(|parsed| parsed.value.map(Value::from).unwrap_or_default())
            .map_err(|error| error.range().start)
    };
    let line = |at: usize| text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
    parsed.inspect_err(|at| search.malformed(path, line(*at))).unwrap_or_default()
}

fn read(search: &mut Search, settings: &Value, label: &str, file: Option<&Rc<Settings>>) {
    for list in LISTS {
        let servers = list.iter().fold(settings, |value, key| &value[key]);
        for (name, server) in servers.as_object().into_iter().flatten() {
            let label = format!("{label}, server {name}");
            for table in ["env", "environment", "headers", "http_headers"] {
                let pairs = server[table].as_object().into_iter().flatten();
                let pairs = pairs.filter_map(|(key, it)| Some((key.clone(), it.as_str()?.into())));
                let mut found = if table.ends_with("headers") {
                    headers(name, server, &pairs.collect(), &label)
                } else {
                    variables::read(&pairs.collect(), &search.environment, &label)
                };
                let keys = list.iter().copied().chain([name.as_str(), table]).map(str::to_owned);

                let place = file.map(|file| Place { file: file.clone(), table: keys.collect() });
                found.iter_mut().for_each(|sighting| sighting.place.clone_from(&place));
                search.sightings.extend(found);
            }
        }
    }
}

fn headers(name: &str, server: &Value, headers: &Variables, label: &str) -> Vec<Sighting> {
    let url = ["httpUrl", "url", "serverUrl"].iter().find_map(|key| server[key].as_str());
    let host = host_of(url.unwrap_or_default());
    let service = slug(&format!("mcp-{name}"));
    let sighting = |(header, value): (&String, &String)| {
        let header_name = header.parse::<http::HeaderName>().ok()?;
        let (scheme, token) = value.trim().split_once(' ').unwrap_or(("", value));
        let token = secret_in(header, token.trim())?;
        let (credential, value) =
            if header_name == "authorization" && scheme.eq_ignore_ascii_case("bearer") {
                (toml::toml! { kind = "bearer" }, token)
            } else {
                let name = header_name.as_str();
                (toml::toml! { kind = "header" name = name }, value.trim())
            };
        let binding = host.clone().map(|host| Binding {
            service: service.clone(),
            pack: None,
            hosts: vec![host],
            usual: false,
            implied: false,
            shared: true,
            env: Vec::new(),
            credential,
        });
        let supply = Supply::Value(value.to_owned().into());
        let mut sighting = Sighting::new(format!("{label}: {header}"), &service, supply, binding);
        sighting.parts.push(Part::new(header, token));
        Some(sighting)
    };
    headers.iter().filter_map(sighting).collect()
}
