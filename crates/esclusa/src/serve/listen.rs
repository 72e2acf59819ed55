//! Accepts connections, with TLS if there is a certificate.

use std::{
    convert::Infallible, future::poll_fn, io, path::Path, pin::Pin, sync::Arc, time::Duration,
};

use anyhow::{Context, Result, ensure};
use esclusa_broker::Socket;
use esclusa_doors::Front;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::input::read_text;

const MOST_CONNECTIONS: u32 = 16_384;
/// For a handshake, and for the head of each request.
const PATIENCE: Duration = Duration::from_secs(75);
/// For the replies of actions that have just ended.
const LAST_WRITES: Duration = Duration::from_secs(2);

pub fn tls(cert: &Path, key: &Path) -> Result<TlsAcceptor> {
    let not_pem =
        |file: &Path| format!("{} is not what it should be; give it as PEM", file.display());
    let chain: Vec<_> = CertificateDer::pem_slice_iter(read_text(cert)?.as_bytes())
        .collect::<Result<_, _>>()
        .with_context(|| not_pem(cert))?;
    ensure!(!chain.is_empty(), not_pem(cert));
    let key =
        PrivateKeyDer::from_pem_slice(read_text(key)?.as_bytes()).with_context(|| not_pem(key))?;
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let mut config = builder
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("--cert and --key do not belong together; give the certificate of that key")?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

pub async fn accept(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    front: Arc<Front>,
    closing: CancellationToken,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    // Anyone can connect, and the log and the services need descriptors too.
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let most = (descriptors / 3).min(MOST_CONNECTIONS.into()) as u32;
    // With the usual 128, each further client of a burst waits a second to try again.
    rustix::net::listen(&listener, MOST_CONNECTIONS as i32)?;
    let (listener, seats) =
        (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(most as usize)));
    let next = async || (seats.clone().acquire_owned().await, listener.accept().await);
    while let Some((seat, accepted)) = closing.run_until_cancelled(next()).await {
        let Ok((stream, _)) = accepted else {
            // Out of descriptors, until other connections end.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let serving = greet(stream, tls.clone(), front.clone(), closing.clone());
        tokio::spawn(async move { (serving.await, seat).0 });
    }
    drop(timeout(LAST_WRITES, seats.acquire_many(most)).await);
    Ok(())
}

async fn greet(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    front: Arc<Front>,
    closing: CancellationToken,
) -> Result<()> {
    stream.set_nodelay(true)?;
    match tls {
        Some(tls) => speak(timeout(PATIENCE, tls.accept(stream)).await??, front, closing).await,
        None => speak(stream, front, closing).await,
    }
}

/// Boxed, since the compiler cannot tell otherwise that it may change threads.
fn speak(
    socket: impl Socket,
    front: Arc<Front>,
    closing: CancellationToken,
) -> Pin<Box<dyn Future<Output = Result<()>> + Send>> {
    let service = service_fn(move |request| {
        let response = front.clone().respond(request);
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    let mut connection =
        Box::pin(server.serve_connection(TokioIo::new(socket), service).with_upgrades());
    let (mut closed, mut is_closing) = (Box::pin(closing.cancelled_owned()), false);
    Box::pin(poll_fn(move |task| {
        if !is_closing && closed.as_mut().poll(task).is_ready() {
            is_closing = true;
            connection.as_mut().graceful_shutdown();
        }
        connection.as_mut().poll(task).map_err(Into::into)
    }))
}
