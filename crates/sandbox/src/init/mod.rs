//! The sandbox's pid 1.
//!
//! It keeps its capabilities, to put back a cover that the host has displaced. That, and being
//! non-dumpable, is also what keeps the agent from tracing it or opening its descriptors.

mod command;
mod mounts;
mod network;
mod publish;
mod seccomp;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::exit;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use self::command::Terminal;
use self::mounts::Tree;
use crate::error::{Error, Step};
use crate::launch::KILLED;
use crate::view::{Cover, View};
use crate::wire::{self, Launch, Order, Report, Stream};
use crate::{Process, keeper, sys};

pub fn run(launch: &Launch, view: &View, launcher: &UnixStream, keeper: &UnixStream) -> ! {
    let status = build_and_serve(launch, view, launcher, keeper).unwrap_or_else(|error| {
        let status = error.exit_status();
        let _ = wire::send(launcher, &Report::Failed(error), &[]);
        status
    });
    exit(status.into())
}

fn build_and_serve(
    Launch { spec, streams }: &Launch,
    view: &View,
    launcher: &UnixStream,
    keeper: &UnixStream,
) -> Result<u8, Error> {
    process::set_parent_process_death_signal(Some(Signal::KILL)).step("tie init to its keeper")?;
    process::setsid().step("start a session")?;
    // SIGTTOU would stop the command as it takes the terminal's foreground.
    sys::block_signals(&[libc::SIGCHLD, libc::SIGHUP, libc::SIGTTOU]).step("block signals")?;
    let published = publish::bind(spec)?;

    use UnshareFlags as New;
    sys::unshare(New::NEWNS | New::NEWNET | New::NEWIPC | New::NEWUTS | New::NEWCGROUP)
        .namespace_step("create the mount and network namespaces")?;
    let sockets = network::raise(spec)?;
    let mut tree = Tree::build(view)?;
    let terminal = streams.contains(&Stream::Terminal).then(Terminal::open);
    let (master, terminal) = terminal.transpose().step("open a private terminal")?.unzip();

    let nesting = seccomp::install().step("install the system call filter")?;
    wire::send(keeper, &(), &[nesting.as_fd()]).step("report to the keeper")?;
    drop(nesting);
    tree.fill_tracked().step("cover a hidden file that Git tracks")?;

    let init = Process::open(process::getpid()).step("open a pidfd")?;
    let handed = sockets.iter().chain(&master).map(AsFd::as_fd);
    let fds: Vec<_> = [init.as_fd()].into_iter().chain(handed).collect();
    let hidden = view.hidden.iter().map(Into::into).collect();
    wire::send(launcher, &Report::Ready(hidden), &fds).step("hand over the sockets")?;
    drop((sockets, master));

    let Ok((Order::Start, _)) = wire::receive(launcher) else { return Ok(KILLED) };
    publish::serve(published).step("relay the published ports")?;
    let command = command::start(spec, view, streams, terminal.as_ref())?;
    wire::send(launcher, &Report::Started, &[]).step("report the start")?;
    Ok(supervise(command, &mut tree, launcher, keeper).unwrap_or(KILLED))
}

/// Returns the command's status. An error means that the launcher or the keeper is gone, or that
/// a file cannot be covered again, and ends the sandbox too.
fn supervise(
    command: Pid,
    tree: &mut Tree,
    launcher: &UnixStream,
    keeper: &UnixStream,
) -> io::Result<u8> {
    keeper::release_stdio()?;
    let hang_ups = sys::signal_descriptor(&[libc::SIGHUP])?;
    let children = sys::signal_descriptor(&[libc::SIGCHLD])?;
    let mut signal_info = [0; size_of::<libc::signalfd_siginfo>()];
    loop {
        let [uncovered, ordered, hung_up, child_changed] = wire::ready([
            PollFd::new(keeper, PollFlags::IN),
            PollFd::new(launcher, PollFlags::IN),
            PollFd::new(&hang_ups, PollFlags::IN),
            PollFd::new(&children, PollFlags::IN),
        ])?;
        if uncovered {
            tree.cover_again(&wire::receive::<Cover>(keeper)?.0)?;
        }
        if ordered && let (Order::Signal(signal), _) = wire::receive(launcher)? {
            sys::signal_group(command, signal);
        }
        if hung_up {
            // The kernel tells only the session's leader, which passes it on as a shell would.
            rustix::io::read(&hang_ups, &mut signal_info)?;
            sys::signal_group(command, libc::SIGHUP);
            sys::signal_group(command, libc::SIGCONT);
        }
        if child_changed {
            rustix::io::read(&children, &mut signal_info)?;
            while let Some((pid, status)) =
                process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)?
            {
                if pid == command && status.stopped() {
                    wire::send(launcher, &Report::Stopped, &[])?;
                } else if pid == command {
                    return Ok(keeper::shell_status(status));
                }
            }
        }
    }
}
