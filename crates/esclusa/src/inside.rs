//! What `esclusa` does inside a sandbox, on behalf of `ssh` and Git.

use std::{
    fs,
    io::{self, IoSlice, Write},
    mem::MaybeUninit,
    net::{Shutdown, TcpStream},
    os::fd::AsFd,
    path::PathBuf,
};

use crate::{cli::Run, commands};
use anyhow::{Context, Result};
use esclusa_protocol::{
    Code, Refusal,
    control::Failure,
    inside::{ADDRESS, Call},
};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::de::DeserializeOwned;

#[derive(clap::Subcommand)]
pub enum Command {
    /// As `ProxyCommand`, with `ProxyUseFdpass`
    Ssh { host: String, port: u16 },
    /// As `ssh-keygen -Y sign`
    Sign {
        #[arg(short = 'n')]
        namespace: String,
        #[arg(short = 'f')]
        _key: Option<PathBuf>,
        #[arg(short = 'U')]
        _from_agent: bool,
        file: PathBuf,
    },
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Ssh { host, port } => {
            let socket = call(&Call::Ssh { host, port })?;
            let (handed, mut space) =
                ([socket.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(&handed));
            sendmsg(io::stdout(), &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        }
        Command::Sign { namespace, file, .. } => {
            let mut socket = call(&Call::Sign { namespace })?;
            socket.write_all(&fs::read(&file)?)?;
            socket.shutdown(Shutdown::Write)?;
            let signed: Result<String, Refusal> =
                serde_json::from_reader(io::BufReader::new(socket))?;
            let signature = signed.map_err(|it| {
                Failure::Refused(format!("{}: {}. {}", it.code, it.reason, it.next))
            })?;
            fs::write(file.with_added_extension("sig"), signature)?;
        }
    }
    Ok(())
}

#[expect(clippy::disallowed_methods, reason = "the gateway's own port, inside a sandbox")]
pub fn call(call: &Call) -> Result<TcpStream> {
    let mut socket = TcpStream::connect(ADDRESS).context("the gateway does not answer")?;
    socket.set_nodelay(true)?;
    socket.write_all((serde_json::to_string(call)? + "\n").as_bytes())?;
    Ok(socket)
}

pub fn answer<T: DeserializeOwned>(context: &commands::Context, socket: TcpStream) -> Result<T> {
    let refusal: Refusal = match serde_json::from_reader(io::BufReader::new(socket))? {
        Ok(answer) => return Ok(answer),
        Err(refusal) => refusal,
    };
    context.report.print(&refusal, [""; 0])?;
    let words = format!("{}: {}. {}", refusal.code, refusal.reason, refusal.next);
    Err(if refusal.code == Code::InvalidArguments {
        Failure::Invalid(words)
    } else {
        Failure::Refused(words)
    }
    .into())
}

/// Runs `esclusa` itself in a workspace that holds only `files`, so that a person's own call has a
/// session, and its card a terminal.
pub fn in_a_sandbox(
    context: &commands::Context,
    words: Vec<String>,
    files: &[(&str, &[u8])],
) -> Result<u8> {
    in_a_sandbox_as(context, Run::default(), words, files)
}

pub fn in_a_sandbox_as(
    context: &commands::Context,
    run: Run,
    words: Vec<String>,
    files: &[(&str, &[u8])],
) -> Result<u8> {
    let start =
        ["esclusa"].into_iter().chain(context.report.json.then_some("--json")).map(str::to_owned);
    let (command, scratch) = (start.chain(words).map(Into::into).collect(), tempfile::tempdir()?);
    let folder = scratch.path().canonicalize()?;
    files.iter().try_for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes))?;
    let status = crate::run::run(context, Run { command, is_esclusas: true, ..run }, &folder);
    std::fs::remove_dir_all(context.home.project(&folder)?)?;
    status
}
