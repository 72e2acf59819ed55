//! Judges what has appeared since the launch.

use std::io;
use std::path::Path;

use rustix::fs::CWD;

use super::findings::{self, Kind};
use super::scripts::Scripts;
use super::{Guard, Original, held, names, watch};
use crate::git::config::{Config, Setting};
use crate::git::{self, keys};
use crate::paths::{self, Identity, resolve};
use crate::snapshot::Snapshot;
use crate::view::{Cover, With};

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Running,
    Ended,
}

impl Guard {
    pub(super) fn sweep(&mut self, top: &Path, when: When) {
        let Some(root) = self.root_of(top) else { return };
        let (mut found, mut scripts, mut env_files) = (Vec::new(), Scripts::default(), Vec::new());
        let watch = (when == When::Running).then_some(&mut self.watch);
        let failed = watch::walk(top, watch, |folder, entries| {
            found.extend(findings::find(&root, folder, entries));
            if when == When::Ended {
                scripts.visit(&root, folder, entries);
            }
            let entries = entries.iter().filter(|entry| names::is_env_file(folder, &entry.name));
            env_files.extend(entries.map(|entry| folder.join(&entry.name)));
        });
        for path in env_files {
            if when == When::Ended {
                self.remember_if_harmless(&path);
            } else {
                let cover = self.cover_new_env_file(&path);
                self.wanted.extend(cover);
            }
        }
        let changed = scripts.changed_since(&self.scripts).filter(|it| !self.is_in_new_clone(it));
        for path in changed.cloned().collect::<Vec<_>>() {
            self.note(&path, scripts.describe_change(&self.scripts, &path));
        }
        for (path, kind) in found {
            self.judge(&path, kind, when);
        }
        for (folder, cause) in failed.into_iter().filter(|_| when == When::Ended) {
            self.note(&folder, format!("could not be checked for planted files: {cause}"));
        }
    }

    pub(super) fn inspect_folder(&mut self, folder: &Path) {
        let Some(root) = self.root_of(folder) else { return };
        for (path, kind) in findings::find(&root, folder, &paths::list(folder).unwrap_or_default())
        {
            self.judge(&path, kind, When::Running);
        }
    }

    fn judge(&mut self, path: &Path, kind: Kind, when: When) {
        let is_protected =
            |at: &Path| self.protected.get(at).is_some_and(|it| it.identity.is_some());
        if self.lifted.iter().any(|lifted| lifted == path) || path.ancestors().any(is_protected) {
            return;
        }
        if self.was_moved_back(path) {
            return;
        }
        match kind {
            // Deeper ones wait for the end, so that a clone or an unpacking is not cut short.
            Kind::Setting if when == When::Running && !self.is_top_level(path) => {}
            Kind::Setting if self.is_in_new_clone(path) && git::tracks(path) => {
                let what = "came with a new repository. Read it before you open that as a project";
                self.note(path, what.into());
            }
            Kind::Setting => self.hold(path, "settings that the host would act on"),
            Kind::Hooks => self.judge_hooks(path),
            Kind::GitConfig => self.judge_config(path, &[]),
            Kind::GitPointer if self.leads_to_guarded_folder(path) => {}
            Kind::GitPointer => self.hold(path, "a pointer to Git settings elsewhere"),
        }
    }

    /// No program on the host has a new clone, worktree or submodule open as its project.
    fn is_in_new_clone(&self, path: &Path) -> bool {
        let top = path.parent().and_then(git::top_of);
        top.is_some_and(|top| self.is_writable(top) && !self.occupied.contains(top))
    }

    /// Only the person can take a file out of `held`, so one that comes back from there is theirs.
    pub(super) fn was_moved_back(&mut self, path: &Path) -> bool {
        let is_back = self.taken.get(path).is_some_and(|(place, content)| {
            Identity::of(place).is_none()
                && place.parent().is_some_and(Path::exists)
                && Snapshot::take(CWD, path).is_ok_and(|now| now == *content)
        });
        if is_back {
            self.taken.remove(path);
            self.changes.retain(|(noted, _)| noted != path);
            self.protected.insert(path.to_owned(), Original::of(path));
            self.covers.insert(path.to_owned(), (With::Itself, Identity::of(path)));
            self.wanted.push(Cover { at: path.into(), with: With::Itself });
        }
        is_back
    }

    fn is_top_level(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1);
        let project =
            folders.find(|folder| !folder.file_name().is_some_and(names::is_claude_folder));
        self.lifted.iter().any(|folder| Some(folder.as_path()) == project)
    }

    fn judge_hooks(&mut self, folder: &Path) {
        let Ok(entries) = paths::list(folder) else { return self.hold(folder, "Git hooks") };
        for hook in entries.iter().map(|entry| folder.join(&entry.name)) {
            if hook.extension().is_none_or(|extension| extension != "sample") {
                self.hold(&hook, "a Git hook");
            }
        }
    }

    /// Takes out the settings that are neither the person's nor known to be harmless.
    pub(super) fn judge_config(&mut self, path: &Path, trusted: &[Setting]) {
        let Some(config) = Config::read(path) else {
            return self.hold(path, "a Git configuration that cannot be read");
        };
        let folder = path.parent().unwrap_or(path);
        let keep = |setting: &Setting| {
            // A working tree elsewhere would have a checkout write over the person's files. In a
            // `config.worktree` it could move a repository of theirs, and a relative hooks path too.
            let strays = || {
                setting.is_any(&["core.worktree"])
                    && !(path.ends_with("config")
                        && self.is_plainly_writable(&folder.join(&setting.value)))
            };
            trusted.contains(setting) || (keys::is_inert(setting) && !strays())
        };
        let refused: Vec<_> =
            config.settings.iter().filter(|it| !keep(it)).map(Setting::key).collect();
        if !refused.is_empty() {
            let rest = config.edited(keep, &[]);
            self.hold(path, &format!("a Git configuration that sets {}", refused.join(", ")));
            let _ = held::put_back(path, &rest);
        }
    }

    /// A new worktree or submodule points to a folder here, where it is judged like any other.
    fn leads_to_guarded_folder(&self, pointer: &Path) -> bool {
        let Some(target) = git::read_pointer(pointer) else { return false };
        if pointer.ends_with(".git") {
            return self.is_plainly_writable(&target);
        }
        // A `commondir` is empty for a moment while Git makes it.
        let (folder, common) = (pointer.parent(), resolve(&target).path);
        let worktrees = folder.and_then(Path::parent).filter(|at| at.ends_with("worktrees"));
        self.is_plainly_writable(&target)
            && worktrees.is_some_and(|at| at.parent() == Some(&common) || folder == Some(&common))
    }

    fn is_plainly_writable(&self, path: &Path) -> bool {
        let resolved = resolve(path);
        resolved.links.is_empty() && self.is_writable(&resolved.path)
    }

    pub(super) fn hold(&mut self, path: &Path, what: &str) {
        let outcome = match held::hold(path, &self.held) {
            Ok(place) => {
                if place.starts_with(&self.held)
                    && let Ok(content) = Snapshot::take(CWD, &place)
                {
                    self.taken.insert(path.to_owned(), (place.clone(), content));
                }
                format!("was moved to {}. Move it back if it is yours", place.display())
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return,
            Err(cause) => format!("could not be moved away ({cause}). Check it before you go on"),
        };
        let (count, note) = self.repeats.entry(path.to_owned()).or_default();
        self.changes.retain(|(noted, earlier)| noted != path || earlier != note);
        *count += 1;
        *note = match count {
            1 => format!("appeared during the session ({what}) and {outcome}"),
            _ => format!("appeared {count} times during the session ({what}). The last {outcome}"),
        };
        self.changes.push((path.into(), note.clone()));
    }
}
