//! The intercepting proxy. A sandbox's session is known by its listeners, and needs no password.

pub mod parse;
mod refusal;
mod seats;
mod upload;

use std::{convert::Infallible, pin::Pin, sync::Arc, time::Duration};

use esclusa_broker::{BoxError, Session, Socket, Stream};
use esclusa_protocol::{
    Authority, Host, Refusal, Scheme,
    control::{Listener, Role},
};
use http::{Method, Request, Response, header};
use http_body_util::BodyExt;
use hyper::{
    body::{Body, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use parse::Said;
use refusal::Dialect;
use seats::Seats;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::LazyConfigAcceptor;

use upload::Upload;

use crate::{Ca, SshServer};

const GREETING_WAIT: Duration = Duration::from_mins(1);
/// Off the web's ports, a silent client is likely waiting for a database or mail server to speak.
const SERVER_FIRST_WAIT: Duration = Duration::from_secs(5);
const TLS_HANDSHAKE: u8 = 0x16;

pub struct Proxy {
    session: Arc<Session>,
    ca: Ca,
    /// For a sandbox.
    ssh: Option<SshServer>,
    /// The hosts and ports granted for raw TCP.
    tunnels: Vec<Authority>,
    seats: Seats,
}

/// One connection from the agent, or the tunnel inside one.
struct Line {
    proxy: Arc<Proxy>,
    said: Said,
    /// Counts against a limit until the connection and its tunnel have ended.
    seat: Arc<dyn Send + Sync>,
}

impl Proxy {
    pub fn new(
        session: Arc<Session>,
        ca: Ca,
        ssh: Option<SshServer>,
        listeners: &[Listener],
    ) -> Arc<Self> {
        let tunnels = listeners.iter().filter_map(|listener| {
            if let Role::Tcp(to) = &listener.role { Some(to.clone()) } else { None }
        });
        Arc::new(Self { session, ca, ssh, tunnels: tunnels.collect(), seats: Seats::new() })
    }

    pub fn session(&self) -> Arc<Session> {
        self.session.clone()
    }

    /// For a request that came in by a port which many sessions share.
    pub(crate) async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        seat: Arc<dyn Send + Sync>,
    ) -> Response<Stream> {
        let Ok(response) =
            Arc::new(Line { proxy: self, said: Said::default(), seat }).respond(request).await;
        response
    }

    pub async fn serve(self: Arc<Self>, socket: TcpListener, listener: Listener) {
        while let Some(seat) = self.seats.for_connection().await {
            match socket.accept().await {
                Ok((stream, _)) => {
                    let line =
                        Line { proxy: self.clone(), said: Said::default(), seat: Arc::new(seat) };
                    tokio::spawn(line.answer(stream, listener.clone()));
                }
                // Out of descriptors, most likely; some will come free.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }
}

impl Line {
    async fn answer(mut self, stream: TcpStream, listener: Listener) -> Result<(), BoxError> {
        stream.set_nodelay(true)?;
        // What is boxed would make every connection as large as itself.
        match listener.role {
            Role::Proxy => self.speak_http(stream).await,
            Role::Inside => {
                let ssh = self.proxy.ssh.as_ref().ok_or("this session has no sandbox")?;
                Box::pin(crate::inside::answer(&self.proxy.session, ssh, stream)).await?
            }
            Role::Capture => {
                self.said.port = Some(listener.address.port());
                self.intercept(stream, Host::Address((*listener.address.ip()).into())).await?;
            }
            Role::Tcp(authority) => {
                // A byte stream has no way to carry a refusal; its record says why it closed.
                if let Ok(tunnel) = Box::pin(self.proxy.session.connect(authority)).await {
                    tunnel.join(stream);
                }
            }
        }
        Ok(())
    }

    /// `dialled` is whom to answer as, should the client send no server name.
    async fn intercept(mut self, socket: impl Socket, dialled: Host) -> Result<(), BoxError> {
        let mut socket = BufReader::new(socket);
        let usual = self.said.connect.is_none()
            || [Scheme::Http, Scheme::Https]
                .iter()
                .any(|scheme| self.said.port == Some(scheme.port()));
        let Ok(greeting) = tokio::time::timeout(
            if usual { GREETING_WAIT } else { SERVER_FIRST_WAIT },
            socket.fill_buf(),
        )
        .await
        else {
            if !usual {
                self.refuse_as_raw_tcp().await;
            }
            return Ok(());
        };
        if greeting?.first() != Some(&TLS_HANDSHAKE) {
            self.said.scheme = Some(Scheme::Http);
            self.speak_http(socket).await;
            return Ok(());
        }
        let handshake = async {
            let hello = LazyConfigAcceptor::new(Default::default(), socket).await?;
            self.said.server_name =
                hello.client_hello().server_name().map(str::parse).transpose()?;
            let host = self.said.server_name.as_ref().unwrap_or(&dialled);
            Ok::<_, BoxError>(hello.into_stream(self.proxy.ca.server_for(host)?).await?)
        };
        let socket = tokio::time::timeout(GREETING_WAIT, handshake).await??;
        self.said.scheme = Some(Scheme::Https);
        self.speak_http(socket).await;
        Ok(())
    }

    /// A tunnel that carries no HTTP is raw TCP with no grant. True if it was recorded as that.
    async fn refuse_as_raw_tcp(&self) -> bool {
        let Some((host, port)) = self.said.connect.clone().zip(self.said.port) else {
            return false;
        };
        Box::pin(self.proxy.session.connect(Authority { host, port })).await.is_err()
    }

    /// Boxed, because a tunnel leads back here.
    fn speak_http(self, socket: impl Socket) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let line = Arc::new(self);
        Box::pin(async move {
            let mut server = auto::Builder::new(TokioExecutor::new());
            server.http1().auto_date_header(false);
            server
                .http2()
                .auto_date_header(false)
                .max_concurrent_streams(1024)
                .max_header_list_size(256 << 10);
            let caller = line.clone();
            let service = service_fn(move |request| caller.clone().respond(request));
            let served = server.serve_connection_with_upgrades(TokioIo::new(socket), service).await;
            let unreadable = served
                .err()
                .filter(|error| error.downcast_ref().is_some_and(hyper::Error::is_parse));
            if let Some(reason) = unreadable.map(|error| error.to_string())
                && (line.said.scheme == Some(Scheme::Https) || !line.refuse_as_raw_tcp().await)
            {
                let place = line.said.connect.as_ref().or(line.said.server_name.as_ref());
                line.proxy
                    .session
                    .refuse_unreadable(
                        "",
                        place.map(ToString::to_string).unwrap_or_default(),
                        reason,
                    )
                    .await;
            }
        })
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Stream>, Infallible> {
        let dialect = Dialect::of(request.headers());
        let response = if request.method() == Method::CONNECT && self.said.scheme.is_none() {
            Box::pin(self.open_tunnel(request)).await
        } else {
            let seat = self.proxy.seats.for_request(request.version()).await;
            self.forward(request).await.map(|response| seats::keep(seat, response))
        };
        Ok(response.unwrap_or_else(|refusal| dialect.reply(&refusal)))
    }

    /// Nothing is dialled here: the verdict is on each request inside.
    async fn open_tunnel(&self, request: Request<Incoming>) -> Result<Response<Stream>, Refusal> {
        let session = &self.proxy.session;
        let authority = match Authority::parse(&request.uri().to_string(), Scheme::Https.port()) {
            Ok(authority) => authority,
            Err(error) => {
                return Err(session
                    .refuse_unreadable("CONNECT", request.uri().to_string(), error.to_string())
                    .await);
            }
        };
        let tunnel = if self.proxy.tunnels.contains(&authority) {
            Some(session.connect(authority.clone()).await?)
        } else {
            None
        };
        let said = Said {
            connect: Some(authority.host.clone()),
            port: Some(authority.port),
            ..Said::default()
        };
        let inner = Self { proxy: self.proxy.clone(), said, seat: self.seat.clone() };
        tokio::spawn(async move {
            let socket = TokioIo::new(hyper::upgrade::on(request).await?);
            match tunnel {
                Some(tunnel) => tunnel.join(socket),
                None => inner.intercept(socket, authority.host).await?,
            }
            Ok::<_, BoxError>(())
        });
        Ok(Response::default())
    }

    async fn forward(&self, request: Request<Incoming>) -> Result<Response<Stream>, Refusal> {
        let (mut head, body) = request.into_parts();
        let body = (!body.is_end_stream()).then(|| Upload(Some(body)).boxed_unsync());
        match parse::request(&mut head, &self.said, body.is_some()) {
            Ok(request) => {
                self.proxy.session.request(request, body, head.extensions.remove()).await
            }
            Err(reason) => {
                let host =
                    head.headers.get(header::HOST).filter(|_| head.uri.authority().is_none());
                let url = format!(
                    "{}{}",
                    host.map(|host| host.as_bytes().escape_ascii().to_string()).unwrap_or_default(),
                    head.uri
                );
                Err(Box::pin(self.proxy.session.refuse_unreadable(
                    head.method.as_str(),
                    url,
                    reason,
                ))
                .await)
            }
        }
    }
}
