//! MCP over a byte stream, with a look at each line before the SDK gets its message.

use std::{io, pin::Pin, sync::Arc};

use futures_util::{StreamExt, stream};
use rmcp::{
    service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::{
        AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt,
        BufReader,
    },
    sync::Mutex,
};
use tokio_util::sync::CancellationToken;

use crate::{Charge, body::LARGEST_HELD};

const PIECE: u64 = 64 << 10;

pub enum Verdict<M> {
    Pass(M),
    /// This goes back in its place.
    Answer(Vec<u8>),
    Drop,
}

type Sink = Arc<Mutex<Pin<Box<dyn AsyncWrite + Send>>>>;

pub struct Lines<R: ServiceRole> {
    /// A stream, since the SDK drops its `receive` whenever it has something else to do.
    messages: Pin<Box<dyn futures_util::Stream<Item = RxJsonRpcMessage<R>> + Send>>,
    to: Sink,
    /// Fires when the input ends, which the SDK takes some seconds to act on.
    pub ended: CancellationToken,
}

impl<R: ServiceRole> Lines<R> {
    /// A line past the limit, or past the `room` that its session has, ends the connection.
    pub fn new<F: Future<Output = Verdict<RxJsonRpcMessage<R>>> + Send + 'static>(
        from: impl AsyncRead + Send + Unpin + 'static,
        to: impl AsyncWrite + Send + 'static,
        room: impl Fn() -> Option<Charge> + Send + 'static,
        look: impl Fn(Vec<u8>) -> F + Send + 'static,
    ) -> Self {
        let to: Sink = Arc::new(Mutex::new(Box::pin(to)));
        let lines = stream::unfold(BufReader::new(from), move |mut from| {
            let charge = room();
            async move { Some((read(&mut from, charge).await?, from)) }
        });
        let back = to.clone();
        let messages = lines.filter_map(move |line| {
            let looking = (!line.trim_ascii().is_empty()).then(|| look(line));
            let back = back.clone();
            async move {
                match looking?.await {
                    Verdict::Pass(message) => Some(message),
                    Verdict::Answer(line) => write(back, line).await.ok().and(None),
                    Verdict::Drop => None,
                }
            }
        });
        Self { messages: Box::pin(messages), to, ended: CancellationToken::new() }
    }
}

async fn read(
    from: &mut (impl AsyncBufRead + Unpin),
    mut charge: Option<Charge>,
) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    while line.len() as u64 <= LARGEST_HELD {
        let count = from.take(PIECE).read_until(b'\n', &mut line).await.ok()?;
        if count == 0 || line.ends_with(b"\n") {
            return Some(line).filter(|line| !line.is_empty());
        }
        charge.iter_mut().try_for_each(|charge| charge.add(count)).ok()?;
    }
    None
}

async fn write(to: Sink, mut line: Vec<u8>) -> io::Result<()> {
    line.push(b'\n');
    to.lock().await.write_all(&line).await
}

impl<R: ServiceRole> Transport<R> for Lines<R> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<R>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (to, line) = (self.to.clone(), serde_json::to_vec(&message));
        async move { write(to, line?).await }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<R>> {
        let message = if self.ended.is_cancelled() { None } else { self.messages.next().await };
        if message.is_none() {
            self.ended.cancel();
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.to.lock().await.shutdown().await
    }
}
