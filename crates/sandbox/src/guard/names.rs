//! The names of files that hold secrets, or that a program on the host will act on.
//!
//! Case is ignored, since some file systems ignore it.

use std::ffi::OsStr;
use std::path::Path;

/// Settings of agents, MCP clients, editors and shells, at any depth.
const SETTINGS: &[&str] = &[
    ".aider.conf.yml",
    ".codex",
    ".continue",
    ".cursor",
    ".devcontainer",
    ".devcontainer.json",
    ".dir-locals.el",
    ".envrc",
    ".esclusa.toml",
    ".exrc",
    ".gemini",
    ".idea",
    ".kiro",
    ".lazy.lua",
    ".mcp.json",
    ".mise",
    ".nvim.lua",
    ".nvimrc",
    ".opencode",
    ".roo",
    ".vscode",
    ".windsurf",
    ".zed",
    "opencode.json",
    "opencode.jsonc",
];

const INSTRUCTIONS: &[&str] = &[
    ".clinerules",
    ".cursorrules",
    ".windsurfrules",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.local.md",
    "CLAUDE.md",
    "GEMINI.md",
    "copilot-instructions.md",
];

/// Claude Code keeps plans and worktrees in `.claude` too, so only these are protected there.
const CLAUDE_FOLDERS: &[&str] = &["agents", "commands", "hooks", "skills"];

/// Packages often ship their authors' editor settings, and nobody opens them as projects.
const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages"];

/// Each may have a suffix, as in `.env.local`.
const ENV_FILES: &[&str] = &[".dev.vars", ".env", ".flaskenv"];

const EXAMPLE_WORDS: &[&str] =
    &["defaults", "dist", "example", "sample", "schema", "template", "tpl"];

/// What makes a folder a repository, and what Git acts on in one.
const GIT: &[&str] =
    &[".git", "HEAD", "commondir", "config", "config.worktree", "hooks", "objects", "refs"];

fn is_any(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn lower(name: &OsStr) -> String {
    name.to_string_lossy().to_ascii_lowercase()
}

pub fn is_env_file(folder: &Path, name: &OsStr) -> bool {
    let lower = lower(name);
    let starts = |stem: &&str| {
        lower
            .strip_prefix(stem)
            .is_some_and(|it| it.is_empty() || it.starts_with(['.', '-', '_', '~']))
    };
    // Go keeps its defaults in `go.env`, and Git a branch in a file of the branch's name.
    let ends = || lower.ends_with(".env") && lower != "go.env" && !is_in_git_folder(folder);
    (ENV_FILES.iter().any(starts) || ends()) && !is_example(name)
}

pub fn is_env_path(path: &Path) -> bool {
    path.parent().zip(path.file_name()).is_some_and(|(folder, name)| is_env_file(folder, name))
}

fn is_in_git_folder(folder: &Path) -> bool {
    folder.ancestors().any(|at| at.join("HEAD").is_file() && at.join("objects").is_dir())
}

/// `.env.local.dist` is an example, and `.env.dist.local` is someone's own version of one.
pub fn is_example(name: &OsStr) -> bool {
    let lower = lower(name);
    let mut words = lower.rsplit(['.', '-', '_']).take_while(|word| *word != "local");
    words.any(|word| EXAMPLE_WORDS.contains(&word))
}

pub fn is_claude_folder(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".claude")
}

pub fn is_setting(folder: &Path, name: &OsStr, is_symlink: bool) -> bool {
    let lower = lower(name);
    let is_between = |start, end| lower.starts_with(start) && lower.ends_with(end);
    let is_in = |parent| folder.file_name().is_some_and(|it| it.eq_ignore_ascii_case(parent));
    is_any(name, SETTINGS)
        || lower.ends_with(".code-workspace")
        || is_between("mise.", ".toml")
        || is_between(".mise.", ".toml")
        || (is_in(".config") && lower == "mise")
        || (is_in("mise") && is_between("config.", ".toml"))
        || (is_symlink && is_any(name, &[".claude", ".config"]))
        || (is_in(".claude") && (is_any(name, CLAUDE_FOLDERS) || is_between("settings", ".json")))
}

/// Agents read these as the person's own words, in every later session.
pub fn is_instruction_file(path: &Path) -> bool {
    let folder = path.parent().unwrap_or(path);
    path.file_name().is_some_and(|name| is_any(name, INSTRUCTIONS))
        || [".claude/rules", ".clinerules", ".github/instructions"]
            .iter()
            .any(|it| folder.ends_with(it))
}

pub fn is_in_package(relative: &Path) -> bool {
    relative.iter().any(|part| is_any(part, PACKAGE_FOLDERS))
}

pub fn matters_to_git(name: &OsStr) -> bool {
    is_any(name, GIT)
}
