//! What `esclusa` does inside a sandbox, on behalf of `ssh` and Git.

use std::{
    fs,
    io::{self, IoSlice, Write},
    mem::MaybeUninit,
    net::{Shutdown, TcpStream},
    os::fd::AsFd,
    path::PathBuf,
};

use anyhow::{Context, Result};
use esclusa_protocol::{
    Refusal,
    control::Failure,
    inside::{ADDRESS, Call},
};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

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
