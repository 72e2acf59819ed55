//! The port at which `esclusa` itself calls from inside a sandbox.

use std::{sync::Arc, time::Duration};

use esclusa_broker::{BoxError, Session};
use esclusa_protocol::inside::Call;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use crate::SshServer;

const PATIENCE: Duration = Duration::from_mins(1);
const LONGEST_CALL: u64 = 4096;
const LARGEST_SIGNED: u64 = 1 << 20;

pub async fn answer(
    session: &Arc<Session>,
    ssh: &SshServer,
    stream: TcpStream,
) -> Result<(), BoxError> {
    let (mut socket, mut line) = (BufReader::new(stream), String::new());
    timeout(PATIENCE, (&mut socket).take(LONGEST_CALL).read_line(&mut line)).await??;
    match serde_json::from_str(&line)? {
        Call::Ssh { host, port } => ssh.serve(session, host, port, socket).await,
        Call::Sign { namespace } => {
            let mut payload = Vec::new();
            timeout(PATIENCE, (&mut socket).take(LARGEST_SIGNED + 1).read_to_end(&mut payload))
                .await??;
            // What is too long is refused as no commit, and never signed in part.
            payload.truncate(if payload.len() as u64 > LARGEST_SIGNED { 0 } else { usize::MAX });
            let signed = session.sign(&namespace, payload.into()).await;
            Ok(socket.write_all(&serde_json::to_vec(&signed)?).await?)
        }
    }
}
