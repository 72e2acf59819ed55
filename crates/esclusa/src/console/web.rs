//! Listens for the web console, on loopback only.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, Ipv6Addr, TcpListener},
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use esclusa_console::Site;
use esclusa_protocol::Consoles;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::{task, time};

use crate::commands::Context;

const PATIENCE: Duration = Duration::from_secs(30);
const SWEEP: Duration = Duration::from_secs(1);

pub fn serve(context: &Context, port: u16) -> Result<()> {
    ensure!(port == 0 || port >= 1024, "give a --port from 1024 up, or 0 for any that is free");
    // A missing vault, or a caller that is an agent, is told here and not on the page.
    context.daemon()?;
    let (listeners, port) =
        bind(port).with_context(|| format!("cannot listen on port {port}; give another --port"))?;
    let _claim = Consoles::of(&context.home.0).claim(port).context("cannot claim the port")?;
    let site = Arc::new(Site::new(Arc::new(context.clone()), context.home.log(), port));
    let line = format!("the console is at {}; Ctrl-C ends it", site.origin());
    context.report.print(&json!({ "url": site.origin() }), [line])?;

    let swept = site.clone();
    thread::Builder::new().spawn(move || {
        loop {
            thread::sleep(SWEEP);
            swept.sweep();
        }
    })?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        for listener in listeners {
            listener.set_nonblocking(true)?;
            tokio::spawn(accept(tokio::net::TcpListener::from_std(listener)?, site.clone()));
        }
        std::future::pending().await
    })
}

/// A browser tries both of localhost's addresses, so neither may be left to another program.
fn bind(port: u16) -> std::io::Result<(Vec<TcpListener>, u16)> {
    let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let port = first.local_addr()?.port();
    match TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
        // Any other failure means a machine without IPv6.
        second => Ok(([first].into_iter().chain(second).collect(), port)),
    }
}

async fn accept(listener: tokio::net::TcpListener, site: Arc<Site>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, until other connections end.
            time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let (site, _) = (site.clone(), stream.set_nodelay(true));
        let service = service_fn(move |request| answer(site.clone(), request));
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
        tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(
    site: Arc<Site>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, task::JoinError> {
    let (head, body) = request.into_parts();
    let body = time::timeout(PATIENCE, Limited::new(body, Site::LONGEST_BODY).collect()).await;
    let body = body.ok().and_then(Result::ok).map(|body| body.to_bytes().into());
    let request = Request::from_parts(head, body);
    task::spawn_blocking(move || site.answer(&request).map(Full::from)).await
}
