//! Resolves a name once, checks the answer, and dials that very address.

use std::{net::SocketAddr, time::Duration};

use esclusa_gate::{Objection, Reach, reach_of};
use esclusa_protocol::{Authority, Code, Host};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::rules::Rules;

const PATIENCE: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Socket for T {}

pub fn unreachable(authority: &Authority, why: impl std::fmt::Display) -> Objection {
    Objection::new(Code::Unreachable, format!("{authority} cannot be reached: {why}"))
}

/// Gives up on a peer that never answers. Nothing after the dial has a time limit.
pub async fn patiently<T>(
    authority: &Authority,
    dialling: impl Future<Output = Result<T, Objection>>,
) -> Result<T, Objection> {
    tokio::time::timeout(PATIENCE, dialling)
        .await
        .map_err(|_| unreachable(authority, "no answer in 30 seconds"))?
}

#[expect(clippy::disallowed_methods, reason = "the one way out, reached only with a Permit")]
pub async fn direct(
    authority: &Authority,
    reach: Reach,
    rules: &Rules,
) -> Result<TcpStream, Objection> {
    let addresses: Vec<SocketAddr> =
        match (rules.policy.network.resolve.get(&authority.host), &authority.host) {
            (Some(address), _) | (None, Host::Address(address)) => {
                vec![(*address, authority.port).into()]
            }
            (None, Host::Name(name)) => tokio::net::lookup_host((name.clone(), authority.port))
                .await
                .map_err(|error| unreachable(authority, error))?
                .collect(),
        };
    if addresses.iter().any(|address| reach_of(address.ip()) > reach) {
        return Err(Objection::new(
            Code::ForbiddenAddress,
            format!("{} resolves to an address that is not public", authority.host),
        ));
    }
    let is_here = |ip: std::net::IpAddr| ip.is_loopback() || ip.is_unspecified();
    if addresses.iter().any(|address| is_here(address.ip().to_canonical()))
        && rules.consoles.listen_on(authority.port).map_err(|it| unreachable(authority, it))?
    {
        return Err(Objection::new(
            Code::ForbiddenAddress,
            format!("{authority} is esclusa's own console, which is only for a person"),
        ));
    }
    let attempt = |(turn, address): (u32, SocketAddr)| async move {
        if turn > 0 {
            tokio::time::sleep(HEAD_START * turn).await;
        }
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        socket2::SockRef::from(&stream)
            .set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(PATIENCE))?;
        Ok::<_, std::io::Error>(stream)
    };
    let mut attempts: FuturesUnordered<_> = (0..).zip(addresses).map(attempt).collect();
    let mut failure = unreachable(authority, "its name has no address");
    while let Some(result) = attempts.next().await {
        match result {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = unreachable(authority, error),
        }
    }
    Err(failure)
}

pub async fn secure<S: Socket>(
    socket: S,
    authority: &Authority,
    http2: bool,
    rules: &Rules,
) -> Result<TlsStream<S>, Objection> {
    let name = authority.host.bare().try_into().map_err(|error| unreachable(authority, error))?;
    let config = rules.roots.config(http2).map_err(|error| unreachable(authority, error))?;
    TlsConnector::from(config)
        .connect(name, socket)
        .await
        .map_err(|error| unreachable(authority, error))
}
