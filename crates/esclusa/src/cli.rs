//! The command line.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Parser, Subcommand};
use esclusa_protocol::{Class, Consoles};

/// Runs an AI agent with no secrets, one way out, and a person's yes for what matters.
#[derive(Parser)]
#[command(name = "esclusa", version)]
pub struct Cli {
    /// Report as JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a command in a sandbox, with the current folder as its workspace
    Run(Box<Run>),
    /// Watch a scripted agent do honest work, obey a planted instruction and be stopped
    Demo,
    /// Plant harmless orders in a throwaway world, and measure how the policy stops them
    Drill(crate::drill::Args),
    /// Say which protections this host gives, and how to fix what is missing
    Doctor,
    /// Find each flow that joins private data, untrusted content and a way out
    Review(crate::review::Args),
    /// Make the vault
    Init,
    /// Open the vault
    Unlock,
    /// Close the vault, which refuses every action and cuts every stream
    Lock,
    /// End every session and the daemon
    Stop,
    /// Report on the daemon
    Status,
    /// Add, replace, list and remove secrets
    #[command(subcommand)]
    Secret(Secret),
    /// Sign in for an OAuth credential of the policy
    Login { name: String },
    /// Find the tokens or SSH hosts that you already have, and move them into the vault
    Import(crate::import::Args),
    /// Change the passphrase, back up, restore and recover
    #[command(subcommand)]
    Vault(crate::care::Command),
    /// Apply, show and trust policies
    #[command(subcommand)]
    Policy(Policy),
    /// List, read, check and draft service packs
    #[command(subcommand)]
    Pack(crate::pack::Command),
    /// Serve MCP on standard input and output
    Mcp {
        #[command(subcommand)]
        command: Option<crate::mcp::Command>,
    },
    /// Call a named action of the policy
    Do(crate::commands::named::Args),
    /// Have a model with no tools answer about a document, in a strict JSON Schema
    Extract(crate::commands::extract::Args),
    /// List, review, expire and forget what agents have remembered
    #[command(subcommand)]
    Memory(crate::commands::memory::Command),
    /// Have a model that reads nothing write a program for a task, and run it
    Plan(crate::plan::Args),
    /// Take out of Markdown every image, link and tag that reaches a host off the list
    Sanitize(crate::content::sanitize::Args),
    /// Split a document into what a person sees and what only a model would read
    Reveal(crate::content::reveal::Args),
    /// Look for injected instructions in files and folders
    Scan(crate::content::scan::Args),
    /// Show the verdict on an action and why, or else every rule in force with its origin
    Explain(crate::replay::explain::Args),
    /// Run recorded sessions through the gate under another policy, sending nothing
    Replay(crate::replay::Args),
    /// Serve agents on other machines, each user with their own credentials
    Serve(crate::serve::Args),
    /// Issue, replace and remove the keys of those users
    #[command(subcommand)]
    User(crate::serve::users::Command),
    /// Answer cards, and watch activity and sessions
    Console {
        /// Serve it as a page on localhost
        #[arg(long)]
        web: bool,
        /// The page's port; 0 takes any that is free
        #[arg(long, requires = "web", default_value_t = Consoles::USUAL_PORT)]
        port: u16,
    },
    /// Show the cards that wait for an answer
    Pending {
        /// Only this card
        id: Option<String>,
        /// Print the action's whole body
        #[arg(long, requires = "id")]
        body: bool,
    },
    /// Say yes to a card
    Approve {
        id: String,
        /// Also allow its target for the rest of the session
        #[arg(long, group = "reach")]
        session: bool,
        /// Also add its target to the policy's scope
        #[arg(long, group = "reach")]
        always: bool,
        /// Also give its unknown route this class in the policy
        #[arg(long, group = "reach")]
        class: Option<Class>,
    },
    /// Say no to a card
    Deny {
        id: String,
        /// Also end the agent and all that it started
        #[arg(long)]
        stop: bool,
    },
    /// List the running sessions and their grants
    Sessions,
    /// End a session's authority and cut its streams
    Revoke {
        session: String,
        /// Take back only the grant for this target
        #[arg(long, value_name = "TARGET")]
        grant: Option<String>,
        /// Also end the agent and all that it started
        #[arg(long, conflicts_with = "grant")]
        stop: bool,
    },
    /// Verify, search, trace and export the log
    #[command(subcommand)]
    Audit(crate::audit::Command),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
    #[command(hide = true)]
    Daemon,
    #[command(hide = true)]
    Helper,
    #[command(hide = true)]
    DemoAgent { tracker: String },
    #[command(hide = true)]
    DrillAgent(crate::drill::agent::Args),
    #[command(hide = true, subcommand)]
    Inside(crate::inside::Command),
    #[command(hide = true)]
    GitObjects { folders: Vec<PathBuf> },
}

#[derive(Subcommand)]
pub enum Secret {
    /// Store a secret, read from a hidden prompt or standard input
    Add(NewSecret),
    /// Replace a secret; its old value is still scrubbed and kept from leaving
    Rotate(NewSecret),
    /// List the secrets' names
    List,
    /// Remove a secret
    Rm { name: String },
}

#[derive(Args)]
pub struct NewSecret {
    pub name: String,
    /// For a private key that has a passphrase, which is otherwise asked for
    #[arg(long, value_name = "FILE")]
    pub key_passphrase_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Policy {
    /// Check a file and make it the policy
    Apply { file: PathBuf },
    /// Print the policy in force
    Show,
    /// Let this folder's .esclusa.toml count, for as long as its content stays the same
    Trust,
    /// Stop trusting the agents' subscription logins, so that each asks again
    ForgetLogins,
    /// Forget the SSH host key that a card accepted, so that the next one asks
    ForgetHost { name: String },
}

#[derive(Args, Clone, Default)]
pub struct Run {
    /// What the agent is to do; shown on every card
    #[arg(long)]
    pub task: Option<String>,
    /// Put a target in scope, as in web:docs.example.com or tcp:db.example.com:5432
    #[arg(long, value_name = "SERVICE:TARGET")]
    pub allow: Vec<String>,
    /// Refuse at once what would need a person
    #[arg(long)]
    pub unattended: bool,
    /// The agent's profile, if the command's name does not give it
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Show a folder or file, read-only
    #[arg(long, value_name = "PATH")]
    pub read: Vec<PathBuf>,
    /// Show a folder or file, writable
    #[arg(long, value_name = "PATH")]
    pub write: Vec<PathBuf>,
    /// Show a file that is hidden by default
    #[arg(long, value_name = "PATH")]
    pub show: Vec<PathBuf>,
    /// Hide a file or folder
    #[arg(long, value_name = "PATH")]
    pub hide: Vec<PathBuf>,
    /// Let the agent use a Unix socket of the host
    #[arg(long, value_name = "PATH")]
    pub socket: Vec<PathBuf>,
    /// Pass a variable in, or set one
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// Make a port inside reachable on the host's loopback
    #[arg(long, value_name = "PORT")]
    pub publish: Vec<u16>,
    /// Make a port on the host's loopback reachable inside
    #[arg(long, value_name = "PORT")]
    pub host_port: Vec<u16>,
    /// The command is esclusa's own, in a folder that is no project.
    #[arg(skip)]
    pub is_esclusas: bool,
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}
