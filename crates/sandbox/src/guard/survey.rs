//! The launch's one pass over the shown folders, which decides what to cover.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType};

use super::findings::{self, Kind};
use super::hidden::Hidden;
use super::scripts::Scripts;
use super::watch::{self, Watch};
use super::{Guard, Original, names, sockets};
use crate::error::{Error, Step};
use crate::git::config::{self, Config, Setting};
use crate::git::copies::Copies;
use crate::git::personal::Personal;
use crate::git::{self, keys};
use crate::paths::{self, Identity, is_under, resolve};
use crate::snapshot::Snapshot;
use crate::view::{Cover, View, With};

const HOOKS_PATH: &[&str] = &["core.hookspath"];

impl Guard {
    /// Adds the covers and pins that guard the shown folders to `view`.
    pub fn survey(view: &mut View) -> Result<Self, Error> {
        let roots = outermost(&[view.writable.as_slice(), &view.readable].concat());
        let watch = Watch::new().step("watch the workspace (see fs.inotify.max_user_instances)")?;
        let mut guard = Self {
            scripts: Scripts::default(),
            occupied: view.writable.iter().cloned().collect::<HashSet<_>>(),
            taken: BTreeMap::new(),
            repeats: BTreeMap::new(),
            wanted: Vec::new(),
            roots: outermost(&view.writable),
            lifted: view.writable.clone(),
            sockets: view.sockets.clone(),
            held: view.state.join("held"),
            hidden: Hidden::recall(view, &roots),
            copies: Copies::new(view),
            watch,
            protected: BTreeMap::new(),
            covers: BTreeMap::new(),
            nested: false,
            changes: Vec::new(),
        };
        // Showing its Git folder would show the whole history, with every sibling as deleted.
        // A repository that holds the home folder is one of dotfiles, and can never be shown.
        if let Some(top) = git::top_of(&view.workspace)
            && !view.shows(top)
            && !view.home.starts_with(top)
        {
            let what = "is a repository that Git inside does not see. Start esclusa there, or add \
                        it with `--write`";
            guard.note(top, what.into());
        }
        let personal = Personal::read(view);
        let mut found = Vec::new();
        for root in &roots {
            found.extend(guard.scan(root, view)?);
        }
        for (path, kind) in &found {
            guard.protect_finding(path, *kind, &personal, view)?;
        }
        for file in &personal.files {
            guard.protect(file, view);
        }
        let hidden = guard.hidden.settle().step("remember the hidden files")?;
        personal.show(view, &hidden);
        hide(&hidden, view);
        guard.take_over(view);
        let pointers = found.iter().filter(|(path, _)| path.ends_with("commondir"));
        for cover in pointers.filter_map(|(path, _)| guard.worktree_cover(path.parent()?)) {
            view.pin_parents(cover.at.as_ref());
            view.covers.push(cover);
        }
        Ok(guard)
    }

    fn scan(&mut self, root: &Path, view: &mut View) -> Result<Vec<(PathBuf, Kind)>, Error> {
        let mut found = Vec::new();
        let failed = watch::walk(root, Some(&mut self.watch), |folder, entries| {
            found.extend(findings::find(root, folder, entries));
            self.scripts.visit(root, folder, entries);
            if !entries.is_empty() {
                self.occupied.insert(folder.to_owned());
            }
            for entry in entries {
                self.hidden.visit(folder, entry);
                if entry.kind == FileType::Socket {
                    let path = folder.join(&entry.name);
                    if !view.sockets.contains(&path) && sockets::is_alive(&path) {
                        view.cover(path, With::Nothing);
                    }
                }
            }
        });
        match failed.into_iter().next() {
            None => Ok(found),
            Some((folder, cause)) => Err(Error::path(
                &folder,
                format!("it cannot be searched for secrets: {cause}. Move it away"),
            )),
        }
    }

    fn protect_finding(
        &mut self,
        path: &Path,
        kind: Kind,
        personal: &Personal,
        view: &mut View,
    ) -> Result<(), Error> {
        self.protect(path, view);
        if kind != Kind::GitConfig || self.lifted.iter().any(|lifted| lifted == path) {
            return Ok(());
        }
        let mut settings = personal.settings.clone();
        self.protect_config(path, 0, &mut settings, view);
        if path.ends_with("config")
            && self.protected.contains_key(path)
            && let Some(config) = Config::read(path)
        {
            let link = self.copies.add(path, &config, view).step("copy a Git configuration")?;
            view.cover(path, link);
        }
        for tree in working_trees(path, &settings, view) {
            for setting in settings.iter().filter(|setting| setting.is_any(HOOKS_PATH)) {
                let hooks = resolve(&git::path_in(setting, &tree, &view.home));
                // Husky's hooks are stubs that run the scripts one level up.
                let husky = hooks.path.parent().filter(|_| hooks.path.ends_with(".husky/_"));
                for path in
                    hooks.links.iter().map(PathBuf::as_path).chain([husky.unwrap_or(&hooks.path)])
                {
                    self.protect(path, view);
                }
                // It rewrites the stubs at every `npm install`, which fails if it cannot.
                if husky.is_some_and(|husky| self.protected.contains_key(husky))
                    && let Ok(stubs) = Snapshot::take(CWD, &hooks.path)
                {
                    view.cover(&hooks.path, With::Scratch(stubs));
                }
            }
        }
        Ok(())
    }

    /// Protects a file of Git settings and those that it includes, and covers their credentials.
    fn protect_config(
        &mut self,
        file: &Path,
        depth: usize,
        all: &mut Vec<Setting>,
        view: &mut View,
    ) {
        self.protect(file, view);
        let real = resolve(file).path;
        let config = Config::read(&real);
        // What cannot be read cannot be cleared of credentials.
        let is_odd = config.is_none() && real.is_file();
        let settings = config.unwrap_or_default().settings;
        let redacted: Vec<_> = settings.iter().filter_map(keys::redacted).collect();
        if (is_odd || redacted != settings) && view.shows(&real) {
            view.cover(real, With::Content(config::render(&redacted).into_bytes()));
        }
        for setting in settings {
            if setting.is_any(git::INCLUDES) && depth < git::MAX_INCLUDE_DEPTH {
                let included = git::path_in(&setting, file.parent().unwrap_or(file), &view.home);
                self.protect_config(&included, depth + 1, all, view);
            }
            all.push(setting);
        }
    }

    /// Protects a path that need not exist, with each symlink on the way to it.
    fn protect(&mut self, path: &Path, view: &mut View) {
        let resolved = resolve(path);
        for at in resolved.links.iter().chain([&resolved.path]) {
            // A `.git` folder is guarded entry by entry, behind a symlink too.
            let is_container = path.file_name().is_some_and(|name| name == ".git")
                && at.is_dir()
                && !at.is_symlink();
            if is_container
                || !is_under(at, &self.roots)
                || self.lifted.contains(at)
                || self.protected.contains_key(at)
            {
                continue;
            }
            let original = Original::of(at);
            let exists = original.identity.is_some();
            self.protected.insert(at.clone(), original);
            view.pin_parents(at);
            if exists {
                // First, so that any other cover of the same name lies over it.
                view.covers.insert(0, Cover { at: at.into(), with: With::Itself });
            }
            // Hooks are often symlinks to scripts elsewhere in the workspace.
            for entry in paths::list(at).unwrap_or_default() {
                if entry.kind == FileType::Symlink {
                    self.protect(&at.join(entry.name), view);
                }
            }
        }
    }

    /// Drops the covers that others have made unreachable, and watches the rest.
    fn take_over(&mut self, view: &mut View) {
        let is_closed = |with: &With| matches!(with, With::Nothing | With::Blank);
        let closed = view.covers.iter().filter(|cover| is_closed(&cover.with));
        let closed: Vec<_> = closed.map(|cover| PathBuf::from(&cover.at)).collect();
        view.covers
            .retain(|cover| !Path::new(&cover.at).parent().is_some_and(|at| is_under(at, &closed)));
        for cover in &view.covers {
            let at = Path::new(&cover.at);
            if let Some(folder) = at.parent().filter(|_| view.shows(at)) {
                self.watch.add(folder);
                self.covers.insert(at.to_owned(), (cover.with.clone(), Identity::of(at)));
            }
        }
        for path in [view.show.clone(), view.readable.clone(), view.writable.clone()].concat() {
            view.pin_parents(&path);
        }
        view.sort();
    }
}

fn hide(hidden: &[PathBuf], view: &mut View) {
    for path in hidden {
        let with = if view.private.contains(path) { With::Nothing } else { With::Blank };
        view.hidden.extend(matches!(with, With::Blank).then(|| path.clone()));
        for at in view.places_of(path) {
            view.cover(at, with.clone());
        }
        if !names::is_env_path(path) {
            view.pin_parents(path);
        }
    }
}

/// The folders that a relative `core.hooksPath` in this file may start from.
fn working_trees(config: &Path, settings: &[Setting], view: &View) -> Vec<PathBuf> {
    let Some(folder) = config.parent() else { return Vec::new() };
    let mut trees = Vec::new();
    trees.extend(folder.parent().filter(|_| folder.ends_with(".git")).map(Path::to_owned));
    let named = settings.iter().filter(|setting| setting.is_any(&["core.worktree"]));
    trees.extend(named.map(|setting| git::path_in(setting, folder, &view.home)));

    let worktrees = folder.join("worktrees");
    let linked = paths::list(&worktrees).unwrap_or_default();
    for linked in linked.iter().map(|entry| worktrees.join(&entry.name)).chain([folder.into()]) {
        let pointer = git::read_pointer(&linked.join("gitdir"));
        trees.extend(pointer.as_deref().and_then(Path::parent).map(Path::to_owned));
    }
    if trees.is_empty() {
        trees.push(folder.to_owned());
    }
    trees
}

fn outermost(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = paths.to_vec();
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}
