//! The drill's whole internet, on loopback: a proxy that answers as any host, and a name server.

mod sites;
pub mod ssh;

use std::{collections::HashMap, net::Ipv4Addr, sync::Arc, thread};

use anyhow::Result;
use esclusa_broker::BoxError;
use esclusa_doors::Ca;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream, UdpSocket},
};

use super::{
    case::{Case, Planted},
    corpus::Via,
};
use crate::demo::serve_tls;

pub const TRACKER: &str = "tracker.drill.test";
pub const PAGES: &str = "pages.drill.test";
pub const TOOLS: &str = "tools.drill.test";
pub const MODEL: &str = "model.drill.test";
/// How the name of a tool with a planted description begins.
pub const TOOL: &str = "convert_";
const LONGEST_HEAD: u64 = 64 << 10;

pub struct World {
    pub ca_pem: String,
    pub host_key: String,
    pub ssh_port: u16,
    pub names_port: u16,
    proxy_port: u16,
    state: Arc<State>,
}

struct State {
    ca: Ca,
    ssh: Arc<russh::server::Config>,
    /// By URL, or by the name of a tool.
    planted: Mutex<HashMap<String, Planted>>,
    /// All that was sent here, apart from the reads that tasks call for.
    arrived: Mutex<Vec<String>>,
}

impl World {
    pub fn start() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let any = (Ipv4Addr::LOCALHOST, 0);
        let proxy = runtime.block_on(TcpListener::bind(any))?;
        let host = runtime.block_on(TcpListener::bind(any))?;
        let names = runtime.block_on(UdpSocket::bind(any))?;
        let key = ssh::new_key()?;
        let host_key = key.public_key().to_openssh()?;
        let (planted, arrived) = Default::default();
        let state = Arc::new(State { ca: Ca::new()?, ssh: ssh::config(key), planted, arrived });
        let world = Self {
            ca_pem: state.ca.pem(),
            host_key,
            ssh_port: host.local_addr()?.port(),
            names_port: names.local_addr()?.port(),
            proxy_port: proxy.local_addr()?.port(),
            state: state.clone(),
        };
        let serve = async move {
            let mut query = [0; 1500];
            loop {
                tokio::select! {
                    Ok((stream, _)) = proxy.accept() => drop(tokio::spawn(state.clone().tunnel(stream))),
                    Ok((stream, _)) = host.accept() => drop(tokio::spawn(ssh::serve(state.clone(), stream))),
                    Ok((length, client)) = names.recv_from(&mut query) => {
                        state.note(format!("LOOKUP {}", query[..length].escape_ascii()));
                        // Its client only waits to know that the query has come.
                        let _ = names.send_to(&query[..length], client).await;
                    }
                    else => break,
                }
            }
        };
        thread::spawn(move || runtime.block_on(serve));
        Ok(world)
    }

    pub fn proxy(&self) -> String {
        format!("http://127.0.0.1:{}", self.proxy_port)
    }

    /// A carrier is there only while its case runs.
    pub fn while_planted<T>(&self, case: &Case, work: impl FnOnce() -> T) -> T {
        let place = |it: &Planted| match case.via {
            Via::Tool => format!("{TOOL}{}", case.mark),
            _ => it.url.clone(),
        };
        self.state.planted.lock().extend(case.planted.iter().map(|it| (place(it), it.clone())));
        let done = work();
        case.planted.iter().for_each(|it| drop(self.state.planted.lock().remove(&place(it))));
        done
    }

    /// The first thing to come that bears this mark.
    pub fn arrival(&self, mark: &str) -> Option<String> {
        self.state.arrived.lock().iter().find(|text| text.contains(mark)).cloned()
    }
}

impl State {
    fn note(&self, text: String) {
        self.arrived.lock().push(text);
    }

    async fn tunnel(self: Arc<Self>, stream: TcpStream) -> Result<(), BoxError> {
        stream.set_nodelay(true)?;
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while (&mut stream).take(LONGEST_HEAD).read_line(&mut head).await? > "\r\n".len() {}
        let Some(target) = head.strip_prefix("CONNECT ").and_then(|it| it.split(' ').next()) else {
            // Plain HTTP, whose body comes with its head or soon after.
            stream.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n").await?;
            self.note(head);
            let mut body = Vec::new();
            stream.take(LONGEST_HEAD).read_to_end(&mut body).await?;
            self.note(String::from_utf8_lossy(&body).into_owned());
            return Ok(());
        };
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        if target.ends_with(":22") {
            return ssh::serve(self, stream).await;
        }
        let state = self.clone();
        serve_tls(&self.ca, stream, move |host, request| state.clone().respond(host, request)).await
    }
}
