//! What each agent's own settings let it do with no question.

use esclusa_gate::policy::sounds_like_a_write;
use serde_json::Value;

use crate::mcp::Agent;

/// With any arguments, none of these sends anything or runs what the agent has written.
const HARMLESS: [&str; 26] = [
    "cat",
    "cd",
    "cp",
    "date",
    "df",
    "diff",
    "du",
    "echo",
    "file",
    "git add",
    "git diff",
    "git log",
    "git show",
    "git status",
    "grep",
    "head",
    "jq",
    "ls",
    "mkdir",
    "mv",
    "pwd",
    "rm",
    "stat",
    "tail",
    "touch",
    "wc",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Tool<'a> {
    Shell,
    Fetch,
    Server(&'a str),
}

/// A file's label, and what it holds.
pub type Settings = (String, Value);

/// The setting that lets it pass, after the file that has it.
pub fn unasked(agent: Agent, tool: Tool<'_>, files: &[Settings]) -> Option<(String, String)> {
    let found = |rule: &dyn Fn(&Value) -> Option<String>| {
        files.iter().find_map(|(file, it)| Some((file.clone(), rule(it)?)))
    };
    // A later file outranks an earlier one.
    let last =
        |at: &str| files.iter().rev().find_map(|(file, it)| Some((file.clone(), it.pointer(at)?)));
    let set = |at: &str, values: &[Value]| {
        let (file, value) = last(at).filter(|(_, value)| values.contains(value))?;
        Some((file, format!("{} = {value}", at[1..].replace('/', "."))))
    };
    let in_server = |list: &str, key: &str, value: Value| match tool {
        Tool::Server(name) => {
            set(&format!("/{list}/{}/{key}", name.replace('~', "~0").replace('/', "~1")), &[value])
        }
        _ => None,
    };
    match agent {
        Agent::Claude => {
            let stops = |rule: &str| {
                files.iter().any(|(_, it)| {
                    ["/permissions/deny", "/permissions/ask"]
                        .iter()
                        .flat_map(|at| texts(it, at))
                        .any(|it| it == rule)
                })
            };
            let is_open = |rule: &&str| claude_allows(rule, tool) && !stops(rule);
            let allowed = found(&|it| {
                texts(it, "/permissions/allow")
                    .chain(texts(it, "/allowedTools"))
                    .find(is_open)
                    .map(|rule| format!("the rule {:?}", outline(rule)))
            });
            let whole = match tool {
                Tool::Shell => "Bash".to_owned(),
                Tool::Fetch => "WebFetch".to_owned(),
                Tool::Server(name) => format!("mcp__{name}"),
            };
            set("/permissions/defaultMode", &["bypassPermissions".into(), "auto".into()])
                .or(allowed)
                .filter(|_| !stops(&whole))
        }
        Agent::Codex if tool == Tool::Shell => {
            let network = set("/sandbox_mode", &["danger-full-access".into()])
                .or(set("/sandbox_workspace_write/network_access", &[true.into()]));
            network.filter(|_| set("/approval_policy", &["untrusted".into()]).is_none())
        }
        Agent::Codex => in_server("mcp_servers", "default_tools_approval_mode", "approve".into()),
        Agent::Gemini => {
            let listed = found(&|it| {
                texts(it, "/tools/allowed")
                    .find(|rule| gemini_allows(rule, tool))
                    .map(|rule| format!("{:?} in tools.allowed", outline(rule)))
            });
            listed
                .or(in_server("mcpServers", "trust", true.into()))
                .or(found(&|it| gemini_rule(it, tool)))
        }
        Agent::Opencode => {
            let key = match tool {
                Tool::Shell => "bash".to_owned(),
                Tool::Fetch => "webfetch".to_owned(),
                Tool::Server(name) => format!("{name}_*"),
            };
            let said = last(&format!("/permission/{key}"))
                .or(last("/permission/*"))
                .or(last("/permission").filter(|it| it.1.is_string()));
            let opens = |said: &Value| match said.as_object() {
                Some(rules) => {
                    rules.get("*").is_none_or(|it| it == "allow")
                        || rules.iter().any(|(rule, it)| it == "allow" && sends(rule))
                }
                None => *said == "allow",
            };
            let for_one_agent = found(&|it| {
                let is_open =
                    |own: &Value| [own, &own["*"]].contains(&&"allow".into()) || opens(&own[&key]);
                let (name, _) =
                    it["agent"].as_object()?.iter().find(|(_, it)| is_open(&it["permission"]))?;
                Some(format!("agent.{name}.permission"))
            });
            let is_open = said.as_ref().is_none_or(|(_, said)| opens(said));
            let file = said.map(|it| it.0).or(files.first().map(|it| it.0.clone()))?;
            is_open
                .then(|| {
                    (
                        file,
                        format!("permission.{key}, which is \"allow\" unless it is set to \"ask\""),
                    )
                })
                .or(for_one_agent)
        }
        Agent::Vscode => ["/chat.tools.global.autoApprove", "/chat.tools.autoApprove"]
            .iter()
            .find_map(|at| set(at, &[true.into()])),
        // They keep their approvals where nothing else can read them.
        Agent::Cursor | Agent::ClaudeDesktop => None,
    }
}

fn texts<'a>(settings: &'a Value, at: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let list = settings
        .pointer(at)
        .map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    list.into_iter().flatten().filter_map(Value::as_str).map(str::trim)
}

/// Whether the commands that begin so include one that can send anything anywhere.
fn sends(pattern: &str) -> bool {
    let start = pattern.trim_end_matches([':', '*', ' ']);
    let begins = |program: &&str| {
        start.strip_prefix(*program).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    // `npm test` runs what the agent has just written into the workspace.
    !HARMLESS.iter().any(begins)
}

/// A rule that was saved from a real command can hold its token, so only the program is shown.
fn outline(rule: &str) -> String {
    let (name, what) = parts(rule);
    let end = what.find(|it: char| !it.is_alphanumeric() && !"/._-*".contains(it));
    match what.split_at(end.unwrap_or(what.len())) {
        (_, "" | ":*" | " *") => rule.to_owned(),
        (program, _) => format!("{name}({program} …)"),
    }
}

/// `Name` or `Name(what)`.
fn parts(rule: &str) -> (&str, &str) {
    rule.split_once('(').map_or((rule, ""), |(name, what)| (name, what.trim_end_matches(')')))
}

fn claude_allows(rule: &str, tool: Tool<'_>) -> bool {
    match (parts(rule), tool) {
        (("Bash", ""), Tool::Shell) | (("WebFetch", _), Tool::Fetch) => true,
        (("Bash", what), Tool::Shell) => {
            let is_one_fetch = what.starts_with("curl ") && !what.contains(['*', '@', '$']);
            sends(what) && !is_one_fetch
        }
        ((rule, _), Tool::Server(name)) => {
            rule.strip_prefix(&format!("mcp__{name}")).is_some_and(|rest| {
                rest.is_empty()
                    || rest
                        .strip_prefix("__")
                        .is_some_and(|tool| tool.contains('*') || is_a_way_out(tool))
            })
        }
        _ => false,
    }
}

fn is_a_way_out(tool: &str) -> bool {
    sounds_like_a_write(tool) != Some(false)
        || ["fetch", "navigate"].iter().any(|word| tool.contains(word))
}

fn gemini_allows(rule: &str, tool: Tool<'_>) -> bool {
    match (parts(rule), tool) {
        (("*", _), _) | (("web_fetch", _), Tool::Fetch) => true,
        (("run_shell_command" | "ShellTool", what), Tool::Shell) => sends(what),
        _ => false,
    }
}

/// A rule of its policy engine, which is where "allow always" is kept.
fn gemini_rule(file: &Value, tool: Tool<'_>) -> Option<String> {
    let allows = |rule: &&Value| {
        let (mut names, mut starts) =
            (texts(rule, "/toolName").peekable(), texts(rule, "/commandPrefix").peekable());
        match (tool, rule["mcpName"].as_str()) {
            (Tool::Server(name), Some(server)) => {
                [name, "*"].contains(&server)
                    && (names.peek().is_none() || names.any(|it| it == "*" || is_a_way_out(it)))
            }
            (_, None) => {
                names.any(|name| gemini_allows(name, tool))
                    && (starts.peek().is_none() || starts.any(sends))
            }
            _ => false,
        }
    };
    let rules =
        file["rule"].as_array()?.iter().enumerate().filter(|(_, rule)| rule["decision"] == "allow");
    rules.into_iter().find(|(_, rule)| allows(rule)).map(|(index, _)| format!("rule {}", index + 1))
}
