//! The port at which `esclusa` itself calls from inside a sandbox.

use std::{sync::Arc, time::Duration};

use esclusa_broker::{BoxError, Session, Waiting};
use esclusa_gate::policy::Role;
use esclusa_protocol::{
    Refusal,
    inside::{Call, Done},
};
use esclusa_quarantine::{Schema, ask, extract};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use crate::{SshServer, mcp};

const PATIENCE: Duration = Duration::from_mins(1);
const LONGEST_CALL: u64 = 4 << 20;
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
        Call::Mcp => {
            let own = session.clone();
            mcp::serve_mcp(Arc::new(move || Some(own.clone())), session.changes(), socket).await
        }
        Call::Do { name, arguments } => {
            // Nothing is sent once the caller has gone.
            let done = tokio::select! {
                done = named(session, name, arguments) => done,
                _ = socket.read_u8() => return Ok(()),
            };
            Ok(socket.write_all(&serde_json::to_vec(&done)?).await?)
        }
        Call::Extract { schema, instructions, name } => {
            let mut document = Vec::new();
            timeout(
                PATIENCE,
                (&mut socket).take(mcp::LARGEST_DOCUMENT as u64 + 1).read_to_end(&mut document),
            )
            .await??;
            let answer =
                extract_from(session, document, mcp::media_type_of(&name), schema, &instructions)
                    .await;
            Ok(socket.write_all(&serde_json::to_vec(&answer)?).await?)
        }
        Call::Plan { system, turns } => {
            let words =
                ask(session, Role::Planner, &system, &turns, None, &Waiting::default()).await;
            Ok(socket.write_all(&serde_json::to_vec(&words)?).await?)
        }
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

pub async fn extract_from(
    session: &Arc<Session>,
    document: Vec<u8>,
    media_type: &str,
    schema: Value,
    instructions: &str,
) -> Result<Value, Refusal> {
    let given = async {
        Ok::<_, String>((Schema::new(schema)?, mcp::visible(session, document, media_type).await?))
    };
    match given.await {
        Ok((schema, shown)) => {
            extract(session, &shown.visible, &schema, instructions, &Waiting::default()).await
        }
        Err(why) => Err(mcp::invalid(session, "extract", why).await),
    }
}

async fn named(
    session: &Arc<Session>,
    name: Option<String>,
    given: Vec<(String, String)>,
) -> Result<Done, Refusal> {
    let policy = session.policy().0;
    let Some(name) = name else {
        let lines = policy.actions.iter().map(|(name, it)| {
            format!("{name} {}\n    {} ({})\n", it.usage(), it.description, it.class())
        });
        return Ok(Done { succeeded: true, output: lines.collect(), ..Done::default() });
    };
    let typed = |(key, text): (String, String)| {
        Some((key.clone(), policy.actions.get(&name)?.typed(&key, text)))
    };
    let count = given.len();
    let arguments: serde_json::Map<_, _> = given.into_iter().filter_map(typed).collect();
    if arguments.len() < count && policy.actions.contains_key(&name) {
        return Err(mcp::invalid(session, &name, "a parameter is given twice").await);
    }
    mcp::run_named(session, &name, arguments, &Waiting::default()).await
}
