//! What an agent asks of a host over SSH.

use std::fmt;

use crate::{Authority, Body};

#[derive(Debug)]
pub struct SshRequest {
    pub account: Account,
    pub step: SshStep,
    /// The standard input.
    pub body: Body,
}

/// Whom the gateway logs in as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    /// The policy's name for it.
    pub name: String,
    pub user: String,
    pub address: Authority,
}

#[derive(Debug)]
pub enum SshStep {
    Run {
        command: String,
        input: Input,
    },
    /// Fetches the host's key, and does not log in.
    Probe,
    /// Pins the key that a probe fetched.
    Trust {
        key: String,
        fingerprint: String,
    },
}

/// What a command's standard input is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// The body, and nothing more unless that is an action of its own.
    Whole,
    /// The body, for a command that is already running.
    Late,
    /// An upload by `scp`, with a line for each file.
    Files(Vec<String>),
    /// A download by `scp`, which only acknowledges.
    Acknowledgements,
    /// One side of a conversation, which no card can show.
    Conversation,
    /// The same, with the SFTP subsystem.
    Sftp,
}

impl SshRequest {
    /// The command, or the key.
    pub fn subject(&self) -> &str {
        match &self.step {
            SshStep::Run { command, .. } => command,
            SshStep::Probe => "",
            SshStep::Trust { key, .. } => key,
        }
    }

    pub fn input(&self) -> Option<&Input> {
        if let SshStep::Run { input, .. } = &self.step { Some(input) } else { None }
    }

    /// Whether its input passes as it comes, and is no part of what is approved.
    pub fn converses(&self) -> bool {
        matches!(self.input(), Some(Input::Acknowledgements | Input::Conversation | Input::Sftp))
    }

    pub(crate) fn verb(&self) -> &'static str {
        match &self.step {
            SshStep::Run { input: Input::Late, .. } => "SSH-INPUT",
            SshStep::Run { input: Input::Sftp, .. } => "SFTP",
            SshStep::Run { .. } => "SSH",
            SshStep::Probe => "SSH-PROBE",
            SshStep::Trust { .. } => "HOST-KEY",
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "ssh://{}@{}", self.user, self.address)
    }
}
