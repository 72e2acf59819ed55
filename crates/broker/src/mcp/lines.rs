//! MCP over a byte stream, with a look at each line before the SDK reads it.

use std::{io, marker::PhantomData, pin::Pin, sync::Arc};

use futures_util::StreamExt;
use rmcp::{
    service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::Mutex,
};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

const LONGEST_LINE: usize = 64 << 20;

pub enum Verdict {
    Pass(Vec<u8>),
    /// This goes back in its place.
    Answer(Vec<u8>),
    Drop,
}

type Sink = Arc<Mutex<Pin<Box<dyn AsyncWrite + Send>>>>;

pub struct Lines<R> {
    /// A stream, since the SDK drops its `receive` whenever it has something else to do.
    lines: Pin<Box<dyn futures_util::Stream<Item = Vec<u8>> + Send>>,
    to: Sink,
    role: PhantomData<R>,
}

impl<R> Lines<R> {
    /// A line past the limit ends the connection.
    pub fn new<F: Future<Output = Verdict> + Send + 'static>(
        from: impl AsyncRead + Send + 'static,
        to: impl AsyncWrite + Send + 'static,
        look: impl Fn(Vec<u8>) -> F + Send + 'static,
    ) -> Self {
        let to: Sink = Arc::new(Mutex::new(Box::pin(to)));
        let (back, codec) = (
            to.clone(),
            AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LONGEST_LINE),
        );
        let lines =
            FramedRead::new(from, codec).take_while(|line| std::future::ready(line.is_ok()));
        let lines = lines.filter_map(move |line| {
            let line = line.ok().filter(|line| !line.trim_ascii().is_empty());
            let (looking, back) = (line.map(|line| look(line.into())), back.clone());
            async move {
                match looking?.await {
                    Verdict::Pass(line) => Some(line),
                    Verdict::Answer(line) => write(back, line).await.ok().and(None),
                    Verdict::Drop => None,
                }
            }
        });
        Self { lines: Box::pin(lines), to, role: PhantomData }
    }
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

    /// Many servers print a banner here, which is no message.
    async fn receive(&mut self) -> Option<RxJsonRpcMessage<R>> {
        loop {
            if let Ok(message) = serde_json::from_slice(&self.lines.next().await?) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.to.lock().await.shutdown().await
    }
}
