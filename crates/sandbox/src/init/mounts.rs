//! Builds the mount tree that a [`View`] describes, and moves into it.
//!
//! Sources and targets are opened without following any symlink and mounted by descriptor, so
//! nothing that an agent left behind, or changes meanwhile, can redirect a mount.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags, StatxFlags};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};

use super::command;
use crate::error::{Error, Step};
use crate::snapshot::Snapshot;
use crate::view::{Access, Cover, Mount, Source, View, With};
use crate::{RUN, paths, sys};

pub struct Tree {
    root: OwnedFd,
    /// A writable handle on the folder of stand-ins, which the agent sees read-only.
    stand_ins: OwnedFd,
    stand_ins_made: usize,
    /// The mount that holds the project's home folder.
    home: Option<u64>,
    tracked: Vec<(PathBuf, File)>,
}

fn stand_in_folder() -> PathBuf {
    Path::new(RUN).join(".stand-ins")
}

impl Tree {
    pub fn build(view: &View) -> Result<Self, Error> {
        let mut tree = Self::empty().namespace_step("mount the sandbox's root")?;
        for mount in &view.mounts {
            tree.mount(mount, view).step(format_args!("mount {:?}", mount.at))?;
        }
        tree.publish_stand_ins().step("mount the stand-ins for hidden files")?;
        for cover in &view.covers {
            tree.cover(cover).step(format_args!("cover {:?}", cover.at))?;
        }
        tree.enter().step("enter the sandbox's root")?;
        Ok(tree)
    }

    fn empty() -> io::Result<Self> {
        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        // Absolute paths still lead to the host's files: a lookup starts below a mount over "/".
        let root = fresh("tmpfs", &[("mode", "755")])?;
        attach(&root, paths::open(Path::new("/"), OFlags::PATH)?)?;
        let stand_ins = fresh("tmpfs", &[("mode", "755")])?;
        Ok(Self { root, stand_ins, stand_ins_made: 0, home: None, tracked: Vec::new() })
    }

    fn mount(&mut self, Mount { at, source }: &Mount, view: &View) -> io::Result<()> {
        let new = match source {
            Source::Host(path, access) => bind(paths::open(path, OFlags::PATH)?, *access)?,
            Source::Scratch(mode) => fresh("tmpfs", &[("mode", &format!("{mode:o}"))])?,
            Source::Processes => fresh("proc", &[])?,
            Source::Terminals => fresh("devpts", &[("ptmxmode", "666"), ("mode", "620")])?,
            Source::Link(target) => return self.link(at, target),
            Source::File(bytes) => return self.write(at, bytes),
        };
        let target = self.place(at, kind(&new)? == FileType::Directory)?;
        attach(&new, &target)?;
        if *at == view.home {
            self.home = Some(mount_id(&new)?);
        }
        match source {
            Source::Host(path, Access::Write) => self.pin(view, at, path),
            _ => Ok(()),
        }
    }

    /// Makes folders into mount points, which cannot be renamed, then lays the same tree over
    /// them. They stay fixed, yet files move in and out of them as on one file system.
    fn pin(&self, view: &View, at: &Path, source: &Path) -> io::Result<()> {
        let mut pins = view.pins.iter().filter(|pin| pin.starts_with(at) && *pin != at).peekable();
        if at != source || pins.peek().is_none() {
            return Ok(());
        }
        for pin in pins {
            let folder = self.open(pin)?;
            attach(bind(&folder, Access::Write)?, &folder)?;
        }
        attach(bind(paths::open(source, OFlags::PATH)?, Access::Write)?, self.open(at)?)
    }

    fn open(&self, path: &Path) -> io::Result<OwnedFd> {
        paths::open_at(&self.root, path.strip_prefix("/").unwrap_or(path), OFlags::PATH)
    }

    /// Opens a mount point, after making it and its parents if need be.
    fn place(&self, path: &Path, is_folder: bool) -> io::Result<OwnedFd> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return self.root.try_clone();
        };
        let fits = |found: &OwnedFd| match kind(found) {
            Ok(FileType::Directory) => is_folder,
            Ok(FileType::Symlink) | Err(_) => false,
            Ok(_) => !is_folder,
        };
        if let Some(found) = self.open(path).ok().filter(fits) {
            return Ok(found);
        }
        let (parent, name) = (self.place(parent, true)?, Path::new(name));
        self.clear(&parent, name)?;
        let made = if is_folder {
            fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755))
        } else {
            fs::mknodat(&parent, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0)
        };
        match made {
            // Another launch may have got there first.
            Ok(()) | Err(Errno::EXIST) => {
                Ok(self.open(path).ok().filter(fits).ok_or(Errno::EXIST)?)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Renames what the agent left in the way in its home folder. Nothing is moved elsewhere.
    fn clear(&self, parent: &OwnedFd, name: &Path) -> io::Result<()> {
        if self.home != Some(mount_id(parent)?) {
            return Ok(());
        }
        for number in 0u32.. {
            let aside = format!("displaced-{number}");
            match fs::renameat_with(parent, name, parent, aside, RenameFlags::NOREPLACE) {
                Err(Errno::EXIST) => {}
                Ok(()) | Err(Errno::NOENT) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn link(&self, at: &Path, target: &Path) -> io::Result<()> {
        let (Some(parent), Some(name)) = (at.parent(), at.file_name()) else { return Ok(()) };
        let parent = self.place(parent, true)?;
        let present = fs::readlinkat(&parent, name, Vec::new());
        if present.is_ok_and(|old| old.as_bytes() == target.as_os_str().as_encoded_bytes()) {
            return Ok(());
        }
        self.clear(&parent, Path::new(name))?;
        Ok(fs::symlinkat(target, &parent, name)?)
    }

    fn write(&self, at: &Path, bytes: &[u8]) -> io::Result<()> {
        let (Some(parent), Some(name)) = (at.parent(), at.file_name()) else { return Ok(()) };
        let (parent, name) = (self.place(parent, true)?, Path::new(name));
        match paths::open_at(parent, name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            file => {
                let mut file = File::from(file?);
                if at.starts_with(crate::BIN) {
                    rustix::fs::fchmod(&file, rustix::fs::Mode::from_raw_mode(0o755))?;
                }
                file.write_all(bytes)
            }
        }
    }

    /// Older kernels bind only from a mount that is in the tree.
    fn publish_stand_ins(&mut self) -> io::Result<()> {
        attach(&self.stand_ins, self.place(&stand_in_folder(), true)?)?;
        let writable = bind(&self.stand_ins, Access::Write)?;
        let visible = std::mem::replace(&mut self.stand_ins, writable);
        sys::restrict_mount(visible, MOUNT_ATTR_RDONLY, false)
    }

    fn cover(&mut self, Cover { at, with }: &Cover) -> io::Result<()> {
        let at = Path::new(at);
        let target = match with {
            With::New(_) => self.place(at, false)?,
            _ => self.open(at)?,
        };
        self.stand_ins_made += 1;
        let name = PathBuf::from(self.stand_ins_made.to_string());
        let create = || {
            paths::open_at(&self.stand_ins, &name, OFlags::WRONLY | OFlags::CREATE).map(File::from)
        };
        match with {
            With::Itself => return attach(bind(&target, Access::Read)?, &target),
            With::Scratch(content) => content.write(self.stand_ins.as_fd(), &name)?,
            With::Locked => match locked_copy(&target) {
                Some(copy) => copy.write(self.stand_ins.as_fd(), &name)?,
                None => return attach(bind(&target, Access::Read)?, &target),
            },
            With::Link(to) => fs::symlinkat(to, &self.stand_ins, &name)?,
            With::Content(bytes) | With::New(bytes) => create()?.write_all(bytes)?,
            // Git takes files in a folder that it may not enter as unchanged, not as deleted.
            _ if kind(&target)? == FileType::Directory => {
                fs::mkdirat(&self.stand_ins, &name, Mode::empty())?;
            }
            With::Nothing => fs::fchmod(create()?, Mode::empty())?,
            With::Blank => {
                let file = create()?;
                fs::fchmod(&file, Mode::from_raw_mode(fs::fstat(&target)?.st_mode & 0o777))?;
                self.tracked.push((at.to_owned(), file));
            }
        }
        let stand_in = bind(self.open(&stand_in_folder().join(name))?, Access::Read)?;
        if let With::Scratch(_) | With::Locked = with {
            sys::make_mount_writable(&stand_in)?;
        }
        attach(&stand_in, &target)
    }

    fn enter(&self) -> io::Result<()> {
        for folder in [RUN, "/dev"] {
            sys::restrict_mount(self.open(Path::new(folder))?, MOUNT_ATTR_RDONLY, false)?;
        }
        sys::restrict_mount(&self.root, MOUNT_ATTR_RDONLY, false)?;
        rustix::process::fchdir(&self.root)?;
        rustix::process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }

    /// Gives each blank file the text that Git has staged for it. The agent could read that
    /// anyway, and Git then sees no change to commit.
    pub fn fill_tracked(&mut self) -> io::Result<()> {
        for (path, file) in self.tracked.drain(..) {
            if path.ancestors().any(|folder| folder.join(".git").exists()) {
                command::write_staged_version(&path, file)?;
            }
        }
        Ok(())
    }

    /// Covers a file that has appeared on the host, unless it has gone again.
    pub fn cover_again(&mut self, cover: &Cover) -> io::Result<()> {
        match self.cover(cover) {
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::ENOENT | libc::ELOOP | libc::ENOTDIR)
                ) =>
            {
                Ok(())
            }
            covered => covered.and_then(|()| self.fill_tracked()),
        }
    }
}

/// A copy, because `git gc` must write to each worktree's reflog. It is taken through the covers,
/// so it holds nothing hidden. None if it is large.
fn locked_copy(worktree: &OwnedFd) -> Option<Snapshot> {
    let reason = b"outside the sandbox\n".to_vec();
    let mut entries = vec![("locked".into(), Snapshot::File { executable: false, bytes: reason })];
    for entry in paths::list_at(worktree, Path::new(".")).ok()? {
        if entry.name != "locked" && entry.name != "modules" {
            let content = Snapshot::take(worktree, entry.name.as_ref()).ok()?;
            entries.push((entry.name, content));
        }
    }
    Some(Snapshot::Folder(entries))
}

fn fresh(kind: &str, options: &[(&str, &str)]) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in options {
        mount::fsconfig_set_string(&context, *key, *value)?;
    }
    mount::fsconfig_create(&context)?;
    let mut flags = MountAttrFlags::MOUNT_ATTR_NOSUID;
    flags.set(MountAttrFlags::MOUNT_ATTR_NODEV, kind != "devpts");
    flags.set(MountAttrFlags::MOUNT_ATTR_NOEXEC, kind != "tmpfs");
    Ok(mount::fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

fn bind(source: impl AsFd, access: Access) -> io::Result<OwnedFd> {
    use OpenTreeFlags as F;
    let flags = F::OPEN_TREE_CLONE | F::OPEN_TREE_CLOEXEC | F::AT_EMPTY_PATH | F::AT_RECURSIVE;
    let copy = mount::open_tree(source, "", flags)?;
    let limits = match access {
        Access::Write => MOUNT_ATTR_NODEV,
        Access::Read => MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY,
        // Still writable as a device, but root cannot change the host's node.
        Access::Device => MOUNT_ATTR_RDONLY,
    };
    sys::restrict_mount(&copy, limits | MOUNT_ATTR_NOSUID, true)?;
    Ok(copy)
}

fn attach(mount: impl AsFd, target: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(mount, "", target, "", flags)?)
}

fn kind(fd: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(fs::fstat(fd)?.st_mode))
}

fn mount_id(fd: &OwnedFd) -> io::Result<u64> {
    Ok(fs::statx(fd, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id)
}
