//! What the sandbox needs to know about Git. Git itself never runs on the host.

pub mod config;
#[cfg(test)]
mod config_tests;
pub mod copies;
pub mod index;
pub mod keys;
pub mod personal;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::config::{Config, Setting};
pub use self::index::tracks;
use crate::paths::{self, Entry, resolve};

/// The Git folder of a worktree or submodule. The workspace's `.git` file could name any folder,
/// so it counts only if that folder names the workspace in return.
pub fn folder_outside(workspace: &Path) -> Option<PathBuf> {
    let pointer = workspace.join(".git");
    let folder = resolve(&read_pointer(&pointer)?).path;
    if folder.starts_with(workspace) {
        return None;
    }
    if let Some(back) = read_pointer(&folder.join("gitdir")) {
        let common = folder.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        let genuine = resolve(&back).path == pointer && common.join("objects").is_dir();
        return genuine.then(|| common.to_owned());
    }
    let config = Config::read(&folder.join("config"))?;
    let back = config.settings.iter().rfind(|setting| setting.is_any(&["core.worktree"]))?;
    (resolve(&folder.join(&back.value)).path == workspace).then_some(folder)
}

/// What the workspace was cloned from, each as `host/acme/widget`.
pub fn remotes(workspace: &Path) -> Vec<String> {
    let folder =
        top_of(workspace).map(|top| folder_outside(top).unwrap_or_else(|| top.join(".git")));
    let config = folder.and_then(|folder| Config::read(&folder.join("config"))).unwrap_or_default();
    let path = |url: &str| {
        let (site, path) =
            url.split_once("://").map_or(url.split_once(':'), |(_, rest)| rest.split_once('/'))?;
        let host = site.rsplit('@').next()?.split(':').next()?;
        Some(format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase())
    };
    let is_own = |setting: &&Setting| {
        ["remote.origin.url", "remote.upstream.url"].contains(&&*setting.key())
    };
    config.settings.iter().filter(is_own).filter_map(|setting| path(&setting.value)).collect()
}

/// The top of the working tree that holds `folder`.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|at| at.join(".git").exists())
}

/// The path in a `.git`, `gitdir` or `commondir` file.
pub fn read_pointer(file: &Path) -> Option<PathBuf> {
    let bytes = paths::read_small(file).ok().filter(|bytes| !bytes.contains(&0))?;
    let mut path = bytes.strip_prefix(b"gitdir: ").unwrap_or(&bytes);
    while let [rest @ .., b'\n' | b'\r'] = path {
        path = rest;
    }
    Some(file.parent()?.join(OsStr::from_bytes(path)))
}

/// Whether Git could take this for a repository, or for the common part of one.
pub fn is_git_folder(folder: &Path, entries: &[Entry]) -> bool {
    let has = |name: &str| entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(name));
    folder.ends_with(".git") || (has("objects") && has("refs")) || (has("HEAD") && has("commondir"))
}

/// A setting's value as a path, where a relative one starts at `base`.
pub fn path_in(setting: &Setting, base: &Path, home: &Path) -> PathBuf {
    setting
        .value
        .strip_prefix("~/")
        .map_or_else(|| base.join(&setting.value), |rest| home.join(rest))
}

pub const INCLUDES: &[&str] = &["include.path", "includeif.*.path"];

/// Git's own limit.
pub const MAX_INCLUDE_DEPTH: usize = 10;
