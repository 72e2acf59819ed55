//! The process between the launcher and init.
//!
//! It shares only the user namespace with the sandbox. So the agent cannot name it to send a
//! signal, and cannot lock it out of a folder by changing the folder's mode.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio, exit};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, WaitOptions, WaitStatus, getegid, geteuid, waitpid};
use rustix::thread::UnshareFlags;

use crate::cgroup::Nesting;
use crate::error::{Error, Step};
use crate::guard::Guard;
use crate::launch::KILLED;
use crate::view::View;
use crate::wire::{self, Launch, Report};
use crate::{Process, init, keep_memory_private, sys, undelivered};

const NAME: &str = "esclusa-sandbox-init";

pub(crate) fn spawn(channel: UnixStream, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<Child> {
    #[expect(clippy::disallowed_methods, reason = "runs this same binary, with clean memory")]
    let mut command = Command::new(crate::THIS_PROGRAM);
    command.arg0(NAME).env_clear().current_dir("/").stdin(stdin).stdout(stdout).stderr(stderr);
    sys::detach(&mut command, Some(channel.into()));
    command.spawn()
}

/// Must be the first line of `main`. In a process that [`prepare`](crate::prepare) started, it
/// runs the sandbox and never returns.
pub fn enter_if_init() {
    if std::env::args_os().next().is_none_or(|name| name != NAME) {
        return;
    }
    let Ok(channel) = sys::inherited_channel().map(UnixStream::from) else { exit(2) };
    if let Err(error) = keep(&channel) {
        let _ = wire::send(&channel, &Report::Failed(error), &[]);
    }
    exit(0)
}

fn keep(launcher: &UnixStream) -> Result<(), Error> {
    // The end of the launcher is what ends the keeper, after its last sweep.
    sys::block_signals(&[libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM])
        .step("block signals")?;
    let launch = Launch::receive(launcher).step("read the sandbox's description")?;
    let mut view = View::plan(&launch.spec)?;
    let cgroups = Nesting::find();
    enter_user_namespace()?;
    keep_memory_private().step("shield the sandbox's first process")?;
    let mut guard = Guard::survey(&mut view)?;

    let (link, init_link) = UnixStream::pair().step("open a channel to init")?;
    sys::unshare(UnshareFlags::NEWPID).namespace_step("create a PID namespace")?;
    let Some(pid) = sys::fork().step("start the sandbox's first process")? else {
        drop(link);
        init::run(&launch, &view, launcher, &init_link)
    };
    drop(init_link);

    let init = Process::open(pid).step("hold the sandbox's first process")?;
    if release_stdio().and_then(|()| watch(&mut guard, &cgroups, &init, launcher, &link)).is_err() {
        guard.note_early_end();
    }
    let _ = init.kill();
    let _ = wire::send(launcher, &Report::Exited(reap(pid)), &[]);
    cgroups.clean_up();
    let notes = guard.finish();
    wire::send(launcher, &Report::Finished(notes.clone()), &[])
        .or_else(|_| undelivered::store(&view.state, &notes))
        .step("keep the notes for the next session")
}

fn enter_user_namespace() -> Result<(), Error> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    sys::unshare(UnshareFlags::NEWUSER).namespace_step("create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")))
        .namespace_step("map the user into its namespace")
}

/// Lets go of the command's streams, so that their other ends see it close them.
pub(crate) fn release_stdio() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

/// Guards the workspace until init or the launcher ends.
fn watch(
    guard: &mut Guard,
    cgroups: &Nesting,
    init: &Process,
    launcher: &UnixStream,
    link: &UnixStream,
) -> io::Result<()> {
    // Init hangs up instead if it fails, and tells the launcher why.
    let Ok(((), fds)) = wire::receive::<()>(link) else { return Ok(()) };
    let nesting: OwnedFd = fds.into_iter().next().ok_or(io::ErrorKind::InvalidData)?;
    loop {
        let [ended, abandoned, changed, nests] = wire::ready([
            PollFd::new(init, PollFlags::IN),
            PollFd::new(launcher, PollFlags::RDHUP),
            PollFd::from_borrowed_fd(guard.as_fd(), PollFlags::IN),
            PollFd::new(&nesting, PollFlags::IN),
        ])?;
        if ended || abandoned {
            return Ok(());
        }
        if changed {
            for cover in guard.react() {
                // This fails only when init has ended, which the next turn sees.
                let _ = wire::send(link, &cover, &[]);
            }
        }
        // After a hang-up, older kernels would block a read of the notifier.
        if nests && wire::has_input(nesting.as_fd()) {
            guard.note_nesting();
            // This fails only when the caller has died meanwhile.
            let _ = sys::answer_notified_call(&nesting, |pid, flags| {
                flags & libc::CLONE_NEWCGROUP as u64 == 0 || cgroups.admit(pid)
            });
        }
    }
}

/// Init can be reaped only when no other process is left in its namespace.
fn reap(init: Pid) -> u8 {
    match rustix::io::retry_on_intr(|| waitpid(Some(init), WaitOptions::empty())) {
        Ok(Some((_, status))) => shell_status(status),
        _ => KILLED,
    }
}

pub(crate) fn shell_status(status: WaitStatus) -> u8 {
    let signal = status.terminating_signal().map(|signal| 128 + signal);
    status.exit_status().or(signal).map_or(KILLED, |status| status as u8)
}
