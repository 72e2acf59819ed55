//! Plans what the sandbox shows, and refuses a plan that would show too much.

mod generated;
mod system;
mod toolchains;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Step};
use crate::paths::{self, Resolved, is_under, resolve};
use crate::snapshot::Snapshot;
use crate::{RUN, Spec, git, sys};

/// Every path in here is absolute and free of symlinks, but for its last part.
#[derive(Default)]
pub struct View {
    pub workspace: PathBuf,
    pub home: PathBuf,
    pub state: PathBuf,
    /// Where the command is on the host.
    pub program: Option<PathBuf>,
    /// What the person asked to show, and the Git folder that belongs to the workspace.
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub show: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    pub private: Vec<PathBuf>,
    /// What was found to hide, on the host. Private paths are not among it.
    pub hidden: Vec<PathBuf>,
    homes: Vec<PathBuf>,
    /// Parents come before their children.
    pub mounts: Vec<Mount>,
    /// Folders that cannot be renamed or removed.
    pub pins: BTreeSet<PathBuf>,
    /// Applied after the mounts, in this order.
    pub covers: Vec<Cover>,
}

pub struct Mount {
    pub at: PathBuf,
    pub source: Source,
}

pub enum Source {
    Host(PathBuf, Access),
    /// An empty tmpfs with this mode.
    Scratch(u32),
    Processes,
    Terminals,
    Link(PathBuf),
    /// Written unless something is there already.
    File(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Device,
}

/// A read-only mount over one name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cover {
    pub at: OsString,
    pub with: With,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum With {
    Itself,
    /// A file or folder that cannot be opened.
    Nothing,
    /// A file that is empty, or holds what Git has staged for it.
    Blank,
    Content(Vec<u8>),
    /// Content for a name that need not exist yet.
    New(Vec<u8>),
    Link(OsString),
    /// A writable copy that is thrown away.
    Scratch(Snapshot),
    /// The same for a folder in `.git/worktrees`, which Git then sees as locked.
    Locked,
}

impl View {
    pub fn plan(spec: &Spec) -> Result<Self, Error> {
        let mut view = Self::foundations(spec)?;
        system::add(&mut view)?;
        view.add_requested(spec)?;
        toolchains::add(&mut view, spec);
        generated::add(&mut view, spec)?;
        view.sort();
        Ok(view)
    }

    fn foundations(spec: &Spec) -> Result<Self, Error> {
        let (workspace, home) = (resolve(&spec.workspace).path, resolve(&spec.host_home).path);
        if !workspace.is_dir() {
            return Err(Error::path(&workspace, "the workspace must be a folder that exists"));
        }
        if home.parent().is_none() {
            return Err(Error::path(&home, "it cannot be the home folder. Set HOME to another"));
        }
        let resolved = |paths: &[PathBuf]| -> Vec<_> {
            paths.iter().map(|path| resolve(&workspace.join(path)).path).collect()
        };
        let state = resolve(&spec.state).path;
        let passwd_home = sys::passwd_home().map(|home| resolve(&home).path);
        Ok(Self {
            sockets: resolved(&spec.sockets),
            show: resolved(&spec.show),
            hide: resolved(&spec.hide),
            private: [resolved(&spec.private), vec![state.clone()]].concat(),
            homes: [home.clone()].into_iter().chain(passwd_home).collect(),
            workspace,
            home,
            state,
            ..Self::default()
        })
    }

    fn add_requested(&mut self, spec: &Spec) -> Result<(), Error> {
        let workspace = self.workspace.clone();
        let written = spec.write.iter().map(|path| workspace.join(path));
        self.writable = [workspace.clone()]
            .into_iter()
            .chain(written.map(|path| resolve(&path).path))
            .collect();

        self.add_asked(&spec.workspace, Access::Write)?;
        for (paths, access) in [(&spec.write, Access::Write), (&spec.read, Access::Read)] {
            for path in paths {
                self.add_asked(&workspace.join(path), access)?;
            }
        }
        for socket in spec.sockets.iter().map(|path| workspace.join(path)) {
            if !fs::metadata(&socket).is_ok_and(|found| found.file_type().is_socket()) {
                return Err(Error::path(&socket, "no socket is there. Start its server first"));
            }
            self.add_asked(&socket, Access::Read)?;
        }
        if let Some(folder) = git::folder_outside(&workspace)
            && !is_under(&folder, &self.writable)
            && self.objection(&resolve(&folder)).is_none()
        {
            self.add_asked(&folder, Access::Write)?;
            self.writable.push(folder);
        }
        self.release_written_files();
        self.refuse_writable_state(spec)?;

        let home = self.state.join("home");
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&home)
            .step("make the project's home folder")?;
        self.add(self.home.clone(), Source::Host(home, Access::Write));
        self.add_links(&resolve(&spec.host_home));
        Ok(())
    }

    fn add_asked(&mut self, path: &Path, access: Access) -> Result<(), Error> {
        let resolved = resolve(path);
        if let Some(why) = self.objection(&resolved) {
            return Err(Error::path(path, why));
        }
        if access == Access::Read {
            self.readable.push(resolved.path.clone());
        }
        self.add_links(&resolved);
        self.add(resolved.path.clone(), Source::Host(resolved.path, access));
        Ok(())
    }

    /// Git and editors save a file by replacing it, which a mount on it forbids. In a writable
    /// folder it needs none.
    fn release_written_files(&mut self) {
        let in_writable_folder = |file: &Path| {
            let asked = |at: &&Path| self.writable.iter().chain(&self.readable).any(|it| it == at);
            let nearest = file.ancestors().skip(1).find(asked);
            nearest.is_some_and(|folder| !self.readable.iter().any(|it| it == folder))
        };
        self.mounts.retain(|Mount { at, source }| {
            !(matches!(source, Source::Host(_, Access::Write))
                && at.is_file()
                && in_writable_folder(at))
        });
    }

    /// Why a path of the host may not be shown.
    fn objection(&self, Resolved { path, links }: &Resolved) -> Option<&'static str> {
        let system = ["/proc", "/sys"].iter().any(|folder| path.starts_with(folder));
        if self.homes.iter().any(|home| home.starts_with(path)) {
            Some("it is the home folder, or lies above it. Use a project's own folder")
        } else if is_under(path, &self.private) {
            Some("it is part of esclusa's own state. Use another folder")
        } else if system || path == Path::new("/dev") || Path::new(RUN).starts_with(path) {
            Some("the sandbox has its own. Use another folder")
        } else if links
            .iter()
            .any(|link| is_under(link, &self.writable) || link.starts_with(&self.state))
        {
            Some("it leads through a symlink that the agent can change. Name the real path")
        } else if !path.exists() {
            Some("it does not exist. Create it, or leave it out")
        } else {
            None
        }
    }

    /// A cover cannot keep an agent from putting its own state in the place of esclusa's.
    fn refuse_writable_state(&self, spec: &Spec) -> Result<(), Error> {
        for private in spec.private.iter().chain([&spec.state]) {
            let Resolved { path, links } = resolve(&self.workspace.join(private));
            if !path.is_file() && links.iter().chain([&path]).any(|at| is_under(at, &self.writable))
            {
                let why = "it holds esclusa's state, and the agent could write to it. Move it out \
                           of the workspace and of every `--write` folder";
                return Err(Error::path(private, why));
            }
        }
        Ok(())
    }

    /// Repeats the symlinks that lead to something shown, so that its usual name works.
    fn add_links(&mut self, resolved: &Resolved) {
        for link in &resolved.links {
            if let Ok(target) = fs::read_link(link)
                && !self.shows(link)
            {
                self.add(link, Source::Link(target));
            }
        }
    }

    pub fn add(&mut self, at: impl Into<PathBuf>, source: Source) {
        self.mounts.push(Mount { at: at.into(), source });
    }

    pub fn cover(&mut self, at: impl Into<OsString>, with: With) {
        self.covers.push(Cover { at: at.into(), with });
    }

    /// Keeps the writable folders above `path` where they are.
    pub fn pin_parents(&mut self, path: &Path) {
        let parents = path.ancestors().skip(1).take_while(|at| is_under(at, &self.writable));
        let real = parents.filter(|at| paths::open(at, rustix::fs::OFlags::DIRECTORY).is_ok());
        self.pins.extend(real.map(Path::to_owned));
    }

    pub fn sort(&mut self) {
        self.mounts.sort_by(|one, other| one.at.cmp(&other.at));
    }

    /// Whether the host's `path` is at the same place inside.
    pub fn shows(&self, path: &Path) -> bool {
        let above = self.mounts.iter().filter(|mount| path.starts_with(&mount.at));
        above.max_by_key(|mount| mount.at.as_os_str().len()).is_some_and(
            |mount| matches!(&mount.source, Source::Host(source, _) if *source == mount.at),
        )
    }

    /// Every place inside where the host's `path` appears.
    pub fn places_of(&self, path: &Path) -> BTreeSet<PathBuf> {
        let place = |mount: &Mount| match &mount.source {
            Source::Host(source, _) if *source == mount.at => self.shows(path).then(|| path.into()),
            Source::Host(source, _) => {
                Some(mount.at.join(path.strip_prefix(source).ok()?).components().collect())
            }
            _ => None,
        };
        self.mounts.iter().filter_map(place).collect()
    }
}
