//! Finds the objects of the repositories in which a sandbox's Git is working.
//!
//! The agent chooses every name here, so what is found is only a hint of where to look.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Process;

const GIT_PROCESSES: usize = 64;
const FOLDERS: usize = 32;
const LEVELS: usize = 64;
const POINTER_BYTES: u64 = 16 << 10;
const ENVIRONMENT_BYTES: u64 = 1 << 20;

/// Bounds this process's own memory and processor time. Mapped files do not count as memory.
pub fn limit_this_process(memory_bytes: u64, cpu_seconds: u64) -> io::Result<()> {
    for (resource, wanted) in [(Resource::Data, memory_bytes), (Resource::Cpu, cpu_seconds)] {
        let limit = Some(getrlimit(resource).maximum.map_or(wanted, |most| most.min(wanted)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    Ok(())
}

impl Process {
    /// The object folders, with their alternates, of each `git` below this process. They are
    /// named through `/proc`, and so last only as long as that `git`.
    pub fn object_folders(&self) -> Vec<PathBuf> {
        let listed = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut gits: Vec<i32> = listed
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|&pid| self.has_git(pid))
            .take(GIT_PROCESSES)
            .collect();
        // A parent outlasts the helpers that it starts.
        gits.sort_unstable();
        let (mut seen, mut folders) = (Vec::new(), Vec::new());
        for git in gits.into_iter().filter_map(Git::open) {
            let mut waiting = git.object_folders();
            while folders.len() < FOLDERS
                && let Some(named) = waiting.pop_front()
            {
                let Some((folder, identity)) = git.folder(&named) else { continue };
                if !seen.contains(&identity) {
                    seen.push(identity);
                    let alternates = git.lines(&folder.join("info/alternates"));
                    waiting.extend(alternates.iter().take(FOLDERS).map(|line| folder.join(line)));
                    folders.extend(folder.strip_prefix("/").map(|path| git.outside.join(path)));
                }
            }
        }
        folders
    }

    fn has_git(&self, pid: i32) -> bool {
        let below =
            || Process::open(rustix::process::Pid::from_raw(pid)?).ok()?.descends_from(self).ok();
        fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"git\n")
            && below() == Some(true)
    }
}

/// One `git`. Its paths are resolved as it would resolve them, inside its own root.
struct Git {
    outside: PathBuf,
    root: OwnedFd,
    current: PathBuf,
    environment: Vec<u8>,
    arguments: Vec<u8>,
}

impl Git {
    fn open(pid: i32) -> Option<Self> {
        let process = PathBuf::from(format!("/proc/{pid}"));
        let outside = process.join("root");
        Some(Self {
            root: rustix::fs::open(&outside, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?,
            outside,
            current: fs::read_link(process.join("cwd")).ok()?,
            environment: read(&process.join("environ"), ENVIRONMENT_BYTES)?,
            arguments: read(&process.join("cmdline"), ENVIRONMENT_BYTES)?,
        })
    }

    fn object_folders(&self) -> VecDeque<PathBuf> {
        let own = self.variable("GIT_OBJECT_DIRECTORY=").map(path).or_else(|| {
            let common = self.variable("GIT_COMMON_DIR=").map(path);
            Some(common.or_else(|| self.common_folder())?.join("objects"))
        });
        let more = self.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES=").into_iter();
        let more = more.flat_map(|list| list.split(|&byte| byte == b':')).take(FOLDERS);
        own.into_iter().chain(more.map(path)).map(|folder| self.current.join(folder)).collect()
    }

    fn common_folder(&self) -> Option<PathBuf> {
        let mut words = self.arguments.split(|&byte| byte == 0);
        let option = std::iter::from_fn(|| match words.next()? {
            b"--git-dir" => Some(words.next()),
            word => Some(word.strip_prefix(b"--git-dir=")),
        });
        let named = option.flatten().last().or_else(|| self.variable("GIT_DIR="));
        let named = named.map(|folder| self.current.join(path(folder)));
        let above = self.current.ancestors().take(LEVELS);
        let above = above.flat_map(|folder| [folder.join(".git"), folder.to_owned()]);
        named.into_iter().chain(above).find_map(|candidate| {
            let pointer = self.lines(&candidate).into_iter().next();
            let own = match pointer {
                Some(line) => {
                    let target = line.as_os_str().as_bytes().strip_prefix(b"gitdir: ")?;
                    candidate.parent()?.join(path(target))
                }
                None => candidate,
            };
            self.reach(&own.join("HEAD"), OFlags::empty())?;
            let common = own.join(self.lines(&own.join("commondir")).pop().unwrap_or_default());
            self.folder(&common.join("objects")).map(|_| common)
        })
    }

    fn variable(&self, prefix: &str) -> Option<&[u8]> {
        self.environment.split(|&byte| byte == 0).find_map(|it| it.strip_prefix(prefix.as_bytes()))
    }

    /// Its path without links, which from outside would lead into our own root, and its identity.
    fn folder(&self, folder: &Path) -> Option<(PathBuf, (u64, u64))> {
        let handle = self.reach(folder, OFlags::DIRECTORY)?;
        let stat = rustix::fs::fstat(&handle).ok()?;
        Some((fs::read_link(by_handle(&handle)).ok()?, (stat.st_dev, stat.st_ino)))
    }

    /// Those of a regular file. Nothing else is opened, so no FIFO or device is touched.
    fn lines(&self, file: &Path) -> Vec<PathBuf> {
        let bytes = self.reach(file, OFlags::empty()).and_then(|handle| {
            let file = by_handle(&handle);
            fs::metadata(&file).ok().filter(fs::Metadata::is_file)?;
            read(&file, POINTER_BYTES)
        });
        let bytes = bytes.unwrap_or_default();
        let lines = bytes.split(|byte| b"\r\n".contains(byte));
        lines.filter(|line| !line.is_empty() && !line.starts_with(b"#")).map(path).collect()
    }

    fn reach(&self, path: &Path, flags: OFlags) -> Option<OwnedFd> {
        let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        // The kernel asks for another try if anything was renamed while it followed a `..`.
        (0..16)
            .map(|_| rustix::fs::openat2(&self.root, path, flags, Mode::empty(), resolve))
            .find(|opened| !matches!(opened, Err(rustix::io::Errno::AGAIN)))?
            .ok()
    }
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn by_handle(handle: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

fn read(file: &Path, limit: u64) -> Option<Vec<u8>> {
    // Even a regular file blocks an open while its owner holds a lease on it.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(file, flags, Mode::empty()).ok()?);
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
