//! The user's own programs, shown read-only and without their tokens.

use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::{Access, Source, View, With};
use crate::Spec;
use crate::paths::{self, is_executable, is_under, resolve};

/// Under the home folder. Where a tool keeps programs beside caches or logins, only the programs
/// are named, and the rest is the project's own.
const TOOLCHAINS: &[&str] = &[
    ".asdf",
    ".bun/bin",
    ".bun/install/global",
    ".cargo/bin",
    ".cargo/env",
    ".claude/local",
    ".conda/envs",
    MISE_CONFIG,
    ".deno/bin",
    ".dotnet/dotnet",
    ".dotnet/host",
    ".dotnet/metadata",
    ".dotnet/packs",
    ".dotnet/sdk",
    ".dotnet/sdk-manifests",
    ".dotnet/shared",
    ".dotnet/templates",
    ".dotnet/tools",
    ".fnm",
    ".local/bin",
    ".local/lib",
    ".local/pipx/shared",
    ".local/pipx/venvs",
    ".local/share/claude",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx/shared",
    ".local/share/pipx/venvs",
    ".local/share/pnpm/.tools",
    ".local/share/pnpm/global",
    ".local/share/pnpm/nodejs",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".npm-global",
    ".npm-packages",
    ".nvm",
    ".opencode/bin",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman/bin",
    ".sdkman/candidates",
    ".tool-versions",
    ".volta/bin",
    ".volta/tools",
    "anaconda3",
    "go/bin",
    "mambaforge",
    "micromamba",
    "miniconda3",
    "miniforge3",
    "sdk",
];

const MISE_CONFIG: &str = ".config/mise/config.toml";

/// The tables in it that choose tools. The others hold variables and commands.
const MISE_TABLES: &[&str] = &["alias", "plugins", "settings", "tool_alias", "tools"];

/// Its programs lie beside its store, which must stay the project's own.
const PNPM_HOME: &str = ".local/share/pnpm";

/// Under any toolchain. A `*` stands for each folder.
const TOKEN_FILES: &[&str] = &[
    ".condarc",
    ".env",
    ".mambarc",
    ".npmrc",
    "condarc",
    "envs/*/.condarc",
    "envs/*/pip.conf",
    "etc/npmrc",
    "image/node/*/etc/npmrc",
    "installs/*/*/etc/npmrc",
    "node-versions/*/installation/etc/npmrc",
    "pip.conf",
    "vars",
    "versions/*/pip.conf",
    "versions/node/*/etc/npmrc",
];

/// A folder on `PATH` with any other name may well hold more than programs.
const PROGRAM_FOLDERS: &[&str] = &[".bin", "bin", "sbin", "shims"];

pub fn add(view: &mut View, spec: &Spec) {
    for toolchain in TOOLCHAINS {
        let at = view.home.join(toolchain);
        if !at.exists() {
            continue;
        }
        let source = resolve(&at);
        let asked = is_under(&at, &view.writable) || is_under(&at, &view.readable);
        if !asked && view.objection(&source).is_none() {
            cover_tokens(view, &source.path, &at);
            if *toolchain == MISE_CONFIG
                && source.path.is_file()
                && !view.show.contains(&source.path)
            {
                view.cover(&at, With::Content(mise_tools(&source.path).into()));
            }
            view.add(at, Source::Host(source.path, Access::Read));
        }
    }
    let search_path = spec.search_path();
    for folder in &search_path {
        if folder.is_absolute() && PROGRAM_FOLDERS.contains(&paths::name(folder)) {
            offer(view, folder);
            offer_linked(view, folder);
        } else if folder.is_absolute() && folder.ends_with(PNPM_HOME) {
            let entries = paths::list(&resolve(folder).path).unwrap_or_default();
            let files = entries.iter().map(|entry| folder.join(&entry.name));
            files.filter(|file| is_executable(file)).for_each(|program| offer(view, &program));
        }
    }
    if let Some(program) = find_program(view, spec, &search_path) {
        if is_executable(&program) {
            // An environment's interpreter is a symlink that leads out of it.
            if let Some(bin) =
                program.parent().filter(|bin| bin.parent().is_some_and(is_environment))
            {
                offer(view, bin);
            }
            offer(view, &program);
        }
        view.program = Some(resolve(&program).path);
    }
}

fn mise_tools(config: &Path) -> String {
    let bytes = paths::read_small(config).unwrap_or_default();
    let (mut kept, mut is_wanted) = (String::new(), false);
    for line in String::from_utf8_lossy(&bytes).lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            let mut names = header.trim_start_matches('[').split(['.', ']']).map(str::trim);
            is_wanted = names.next().is_some_and(|table| MISE_TABLES.contains(&table))
                && !names.any(|name| name.ends_with("env"));
        }
        if is_wanted && !line.starts_with('#') && !line.to_ascii_lowercase().contains("token") {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

/// npm, pipx and the like fill a `bin` folder with symlinks to programs that they keep elsewhere.
fn offer_linked(view: &mut View, folder: &Path) {
    let folder = resolve(folder).path;
    let is_the_systems =
        ["/usr", "/bin", "/sbin", "/nix", "/gnu"].iter().any(|at| folder.starts_with(at));
    if is_the_systems || is_under(&folder, &view.writable) {
        return;
    }
    for entry in paths::list(&folder).unwrap_or_default() {
        let program = folder.join(entry.name);
        if entry.kind == FileType::Symlink && is_executable(&program) {
            offer(view, &program);
        }
    }
}

/// Shows the installation that `path` belongs to, if that is safe and not yet done.
fn offer(view: &mut View, path: &Path) {
    let mut resolved = resolve(path);
    resolved.path = installation(&resolved.path).to_owned();
    if view.objection(&resolved).is_some() {
        return;
    }
    let inside_toolchain = |view: &View, path: &Path| {
        view.mounts.iter().any(|mount| {
            matches!(mount.source, Source::Host(_, Access::Read)) && path.starts_with(&mount.at)
        })
    };
    // A symlink at or above a toolchain has been replaced by the toolchain's own mount.
    resolved.links.retain(|link| {
        !inside_toolchain(view, link) && !view.mounts.iter().any(|mount| mount.at.starts_with(link))
    });
    view.add_links(&resolved);
    if !view.shows(&resolved.path) {
        cover_tokens(view, &resolved.path, &resolved.path);
        view.add(resolved.path.clone(), Source::Host(resolved.path, Access::Read));
    }
}

/// Goes up only to a folder that is known to hold nothing but installed code.
fn installation(path: &Path) -> &Path {
    let packages = path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let environment = path
        .ancestors()
        .take(3)
        .find(|folder| is_environment(folder) && path.starts_with(folder.join("bin")));
    packages.or(environment).unwrap_or(path)
}

/// Whether this is a virtual environment of Python, a conda environment or a `GOROOT`.
fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
        || folder.join("conda-meta").is_dir()
        || (folder.join("VERSION").is_file() && folder.join("pkg/tool").is_dir())
}

fn find_program(view: &View, spec: &Spec, search_path: &[PathBuf]) -> Option<PathBuf> {
    let name = spec.command.first()?;
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(view.workspace.join(name)).filter(|path| path.exists());
    }
    let mut candidates = search_path.iter().map(|folder| view.workspace.join(folder).join(name));
    candidates.find(|path| is_executable(path))
}

fn cover_tokens(view: &mut View, source: &Path, at: &Path) {
    for pattern in TOKEN_FILES {
        for file in expand(source, pattern) {
            if let Ok(relative) = file.strip_prefix(source)
                && paths::open_file(&file, rustix::fs::OFlags::RDONLY).is_ok()
                && !view.show.contains(&file)
            {
                view.cover(at.join(relative), With::Content(Vec::new()));
                view.hidden.push(file);
            }
        }
    }
}

fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((before, after)) = pattern.split_once("*/") else { return vec![folder.join(pattern)] };
    let folder = folder.join(before);
    let entries = paths::list(&folder).unwrap_or_default();
    entries.iter().flat_map(|entry| expand(&folder.join(&entry.name), after)).collect()
}
