//! The MCP clients that esclusa knows: where each lists its servers, and in what words.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::{Value, json};

use crate::home::{config_folder, variable};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Vscode,
    ClaudeDesktop,
}

impl Agent {
    /// The person's own settings. The first is the one to make if there is none.
    pub fn files(self, home: &Path) -> Vec<PathBuf> {
        let folder = |name, usual: PathBuf| variable(name).unwrap_or(usual);
        let on_desktop = |name: &str| {
            let mut folders = [config_folder(home), home.join("Library/Application Support")];
            if cfg!(target_os = "macos") {
                folders.reverse();
            }
            folders.map(|folder| folder.join(name)).into()
        };
        match self {
            Self::Claude => vec![folder("CLAUDE_CONFIG_DIR", home.into()).join(".claude.json")],
            Self::Codex => vec![folder("CODEX_HOME", home.join(".codex")).join("config.toml")],
            Self::Gemini => {
                vec![folder("GEMINI_CLI_HOME", home.into()).join(".gemini/settings.json")]
            }
            Self::Opencode => {
                let usual = config_folder(home).join("opencode");
                let folders = variable("OPENCODE_CONFIG_DIR").into_iter().chain([usual]);
                let files = folders.flat_map(|it| {
                    ["json", "jsonc"].map(|end| it.join("opencode").with_extension(end))
                });
                let named = variable("OPENCODE_CONFIG");
                named
                    .clone()
                    .into_iter()
                    .chain(files.filter(|it| Some(it) != named.as_ref()))
                    .collect()
            }
            Self::Cursor => vec![home.join(".cursor/mcp.json")],
            Self::Vscode => on_desktop("Code/User/mcp.json"),
            Self::ClaudeDesktop => on_desktop("Claude/claude_desktop_config.json"),
        }
    }

    /// The keys of its servers, and of a server's variables.
    pub(super) fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::Codex => ("mcp_servers", "env"),
            Self::Opencode => ("mcp", "environment"),
            Self::Vscode => ("servers", "env"),
            Self::Claude | Self::Gemini | Self::Cursor | Self::ClaudeDesktop => {
                ("mcpServers", "env")
            }
        }
    }

    pub(super) fn start(self, program: &str) -> Vec<(&'static str, Value)> {
        let mut keys = vec![("command", json!(program)), ("args", json!(["mcp"]))];
        match self {
            Self::Opencode => {
                keys = vec![("type", json!("local")), ("command", json!([program, "mcp"]))]
            }
            Self::Claude | Self::Cursor | Self::Vscode => keys.insert(0, ("type", json!("stdio"))),
            Self::Codex | Self::Gemini | Self::ClaudeDesktop => {}
        }
        keys
    }

    /// The keys that make it wait so long for a call.
    pub(super) fn timeouts(self, patience: Duration) -> Vec<(&'static str, u64)> {
        let seconds = patience.as_secs();
        match self {
            Self::Codex => vec![("startup_timeout_sec", 60), ("tool_timeout_sec", seconds)],
            Self::Gemini | Self::Opencode => vec![("timeout", seconds * 1000)],
            Self::Claude | Self::Cursor | Self::Vscode | Self::ClaudeDesktop => Vec::new(),
        }
    }

    /// Whether it may give up on a call after a minute, with no setting to change that.
    pub(super) fn is_impatient(self) -> bool {
        matches!(self, Self::Cursor | Self::ClaudeDesktop)
    }
}
