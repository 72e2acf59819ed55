//! Runs a command where it has a workspace, a toolchain and loopback, and nothing else.
//!
//! ```text
//! launcher ── keeper ── init (pid 1) ── command
//! ```
//!
//! The launcher calls [`prepare`]. The keeper is a fresh execution of the same binary: it plans
//! the mounts, stays outside the PID namespace to guard the workspace, and outlives a killed
//! launcher. Init builds the sandbox, and takes every process in it along when it ends.

mod cgroup;
mod error;
mod git;
mod guard;
mod init;
mod keeper;
mod launch;
mod lineage;
mod paths;
mod probe;
mod process;
mod repositories;
mod snapshot;
mod spec;
mod stdio;
#[expect(unsafe_code, reason = "system calls that have no safe wrapper")]
mod sys;
mod undelivered;
mod view;
mod wire;

pub use error::Error;
pub use git::{index::tracks as is_tracked, remotes};
pub use guard::inherit_hidden;
pub use guard::names::{is_env_path, is_instruction_file};
pub use keeper::enter_if_init;
pub use launch::{Change, Event, Prepared, Remote, Running, prepare};
pub use probe::{Check, probe};
pub use process::{Process, TerminalId, keep_memory_private, spawn_detached};
pub use repositories::limit_this_process;
pub use spec::Spec;

/// The folder inside the sandbox that holds this executable as `esclusa`.
pub const BIN: &str = "/run/esclusa/bin";

/// Runs this very program, even after an upgrade has replaced its file.
pub const THIS_PROGRAM: &str = "/proc/self/exe";

/// The folder inside the sandbox for everything that is generated.
const RUN: &str = "/run/esclusa";
