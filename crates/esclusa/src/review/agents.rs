//! The flows of agents that run outside esclusa, from their settings alone. No server is started.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use serde_json::Value;

use super::{
    Flow, Token,
    permissions::{Settings, Tool, unasked},
};
use crate::{
    home::variable,
    import::{SERVER_LISTS, Search},
    mcp::Agent,
};

/// By a word in a server's name, package or image: whether it holds private data, brings what strangers
/// wrote, and can send. Any other server is taken to do all three.
const KINDS: [(&[&str], [bool; 3]); 4] = [
    (&["fetch", "playwright", "puppeteer", "browser", "firecrawl"], [false, true, true]),
    (&["filesystem", "sqlite", "postgres", "mysql", "memory"], [true, false, false]),
    (&["brave", "tavily", "context7"], [false, true, false]),
    (&["time", "sequential"], [false, false, false]),
];

pub fn flows(search: &mut Search, folder: &Path, tokens: &[Token]) -> Vec<Flow> {
    let mut flows = Vec::new();
    for agent in Agent::value_variants() {
        let mut files = Vec::new();
        for path in files_of(*agent, &search.home, folder) {
            let (label, notes) = (search.label(&path), search.notes.len());
            let settings = search.settings(&path);
            flows.extend((search.notes.len() > notes).then(|| unread(*agent, &label)));
            let Some(mut settings) = settings else { continue };
            let for_here = settings
                .get_mut("projects")
                .and_then(|all| all.get_mut(&*folder.to_string_lossy()))
                .map(Value::take);
            files.extend(
                [Some(settings), for_here].into_iter().flatten().map(|it| (label.clone(), it)),
            );
        }
        if !files.is_empty() {
            flows.extend(flows_of(*agent, &files, tokens));
        }
    }
    flows
}

fn name_of(agent: Agent) -> String {
    agent.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

fn unread(agent: Agent, file: &str) -> Flow {
    Flow {
        through: format!("{}, outside esclusa", name_of(agent)),
        private: vec!["your files".into()],
        untrusted: vec!["the project's files and the web".into()],
        exit: format!("whatever {file} allows, which could not be read"),
        guarded: false,
        fixes: vec!["mend that file, and review again".into()],
        file: file.into(),
    }
}

/// The one that counts least comes first.
fn files_of(agent: Agent, home: &Path, folder: &Path) -> Vec<PathBuf> {
    let mut files = agent.files(home);
    let beside: Vec<PathBuf> =
        files.iter().map(|file| file.with_file_name("settings.json")).collect();
    let in_project: &[&str] = match agent {
        Agent::Claude => {
            files.push(
                variable("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")).join("settings.json"),
            );
            &[".mcp.json", ".claude/settings.json", ".claude/settings.local.json"]
        }
        Agent::Gemini => {
            let policies = beside
                .iter()
                .flat_map(|file| fs::read_dir(file.with_file_name("policies")))
                .flatten()
                .flatten();
            files.extend(
                policies
                    .map(|it| it.path())
                    .filter(|path| path.extension().is_some_and(|it| it == "toml")),
            );
            &[".gemini/settings.json"]
        }
        Agent::Vscode => {
            files.extend(beside);
            &[".vscode/mcp.json", ".vscode/settings.json"]
        }
        Agent::Codex => &[".codex/config.toml"],
        Agent::Opencode => &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
        Agent::Cursor => &[".cursor/mcp.json"],
        Agent::ClaudeDesktop => &[],
    };
    files.extend(
        in_project
            .iter()
            .map(|name| folder.join(name))
            .filter(|path| !files.contains(path))
            .collect::<Vec<_>>(),
    );
    files
}

fn flows_of(agent: Agent, files: &[Settings], tokens: &[Token]) -> Vec<Flow> {
    let name = name_of(agent);
    let (servers, reads_files) = (servers(files), agent != Agent::ClaudeDesktop);
    let is_coding = !matches!(agent, Agent::Cursor | Agent::ClaudeDesktop);
    let that = |kind: usize| {
        servers.iter().filter(move |(_, it)| it.1[kind]).map(|(name, it)| (name, it.0))
    };
    let mut held: Vec<String> =
        tokens.iter().map(|it| format!("the {} credential", it.name)).collect();
    held.sort();
    held.dedup();
    let own = |what: &str| reads_files.then(|| what.to_owned());
    let private: Vec<String> = that(0)
        .map(|it| it.0.clone())
        .chain(held.into_iter().filter(|_| reads_files))
        .chain(own("your files"))
        .collect();
    let untrusted: Vec<String> =
        that(1).map(|it| it.0.clone()).chain(own("the project's files and the web")).collect();

    let first = files.first().map_or("", |it| &it.0);
    let built_in = [
        (Tool::Shell, "its shell".to_owned(), first),
        (Tool::Fetch, "its fetch tool".to_owned(), first),
    ];
    let built_in = built_in
        .into_iter()
        .filter(|(tool, ..)| is_coding && (agent, *tool) != (Agent::Codex, Tool::Fetch));
    let exits = built_in.chain(
        that(2).map(|(name, file)| (Tool::Server(name), format!("the MCP server {name}"), file)),
    );
    let flow = |(tool, exit, file): (Tool<'_>, String, &str)| {
        let open = unasked(agent, tool, files);
        let narrow = match tool {
            Tool::Server(server) => {
                format!("move it into an [mcp.{server}] table of esclusa's policy")
            }
            _ => format!("start it with `esclusa run -- {name}`"),
        };
        let fixes = open
            .iter()
            .flat_map(|(file, setting)| [format!("in {file}, change {setting}"), narrow.clone()])
            .collect();
        let (through, guarded) = (format!("{name}, outside esclusa"), open.is_none());
        let file = open.map_or(file.into(), |it| it.0);
        Flow {
            through,
            private: private.clone(),
            untrusted: untrusted.clone(),
            exit,
            guarded,
            fixes,
            file,
        }
    };
    exits.filter(|_| !private.is_empty() && !untrusted.is_empty()).map(flow).collect()
}

/// Each with its file and its kind, apart from esclusa itself and those that are turned off.
fn servers(files: &[Settings]) -> BTreeMap<String, (&str, [bool; 3])> {
    let mut servers = BTreeMap::new();
    for ((file, settings), list) in
        files.iter().flat_map(|file| SERVER_LISTS.map(|list| (file, list)))
    {
        let listed =
            list.iter().fold(settings, |value, key| &value[key]).as_object().into_iter().flatten();
        for (name, server) in listed {
            let start = ["command", "args", "url", "httpUrl", "serverUrl"].map(|key| &server[key]);
            let words = serde_json::json!(start).to_string().to_lowercase();
            let packages =
                words.split('"').filter(|it| it.contains("mcp") || it.contains("modelcontext"));
            let packages = packages.filter_map(|it| it.rsplit('/').next());
            let text = format!("{} {}", name.to_lowercase(), Vec::from_iter(packages).join(" "));
            let has = |word: &str| {
                text.split(|it: char| !it.is_ascii_alphanumeric()).any(|its| its == word)
            };
            let program = start[0].get(0).unwrap_or(start[0]).as_str().unwrap_or_default();
            if server["enabled"] == false
                || server["disabled"] == true
                || Path::new(program).ends_with("esclusa")
            {
                servers.remove(name);
            } else if start.iter().any(|it| !it.is_null()) {
                let kind = KINDS.iter().find(|(words, _)| words.iter().any(|word| has(word)));
                servers.insert(name.clone(), (&**file, kind.map_or([true; 3], |it| it.1)));
            }
        }
    }
    servers
}
