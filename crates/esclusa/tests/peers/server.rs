//! A server that is a process of its own, and speaks plain HTTP on loopback.

use std::{
    io::{BufRead, BufReader},
    net::{Ipv4Addr, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use bytes::Bytes;
use esclusa_testkit::{Body, Rig, Seen, full, wait_for};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use crate::support::{free_port, peers};

pub struct Server {
    pub door: Door,
    process: Child,
}

/// The way to a server, which a mock can hold without keeping the server alive.
#[derive(Clone, Copy)]
pub struct Door {
    pub port: u16,
}

impl Server {
    /// One of the servers in `programs`.
    pub fn python(rig: &Rig, name: &str, args: &[&Path]) -> Self {
        Self::start(peer(rig, "python3").arg("-B").arg(program(name)).args(args), name)
    }

    /// The same for Node, with the MCP SDK that its reference servers bring.
    pub fn node(rig: &Rig, name: &str) -> Self {
        let installed = peers().with_file_name("mcp");
        let node = installed.join("node/bin/node");
        assert!(node.exists(), "the MCP SDK is missing: run scripts/install-peers");
        let modules = installed.join("node_modules");
        Self::start(rig.program(node).env("NODE_PATH", modules).arg(program(name)), name)
    }

    fn start(command: &mut Command, name: &str) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut port = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut port).unwrap();
        assert!(!port.is_empty(), "{name} did not start: run scripts/install-peers");
        Self { door: Door { port: port.trim().parse().unwrap() }, process }
    }

    /// MinIO, as S3 in every region that the tests use, with the bucket `shed`.
    pub fn minio(rig: &Rig, id: &str, secret: &str) -> Self {
        let (data, door) = (rig.root.join("minio"), Door { port: free_port() });
        std::fs::create_dir_all(data.join("shed")).unwrap();
        let mut command = peer(rig, "minio");
        command.args(["server", "--quiet", "--address", &format!("127.0.0.1:{}", door.port)]);
        command.arg(data).stdout(Stdio::null()).envs([
            ("MINIO_ROOT_USER", id),
            ("MINIO_ROOT_PASSWORD", secret),
            ("MINIO_DOMAIN", "s3.amazonaws.com,s3.us-east-1.amazonaws.com"),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
            ("MINIO_CALLHOME_ENABLE", "off"),
        ]);
        let server = Self { door, process: command.spawn().unwrap() };
        wait_for("MinIO to start", || {
            TcpStream::connect((Ipv4Addr::LOCALHOST, door.port)).ok()?;
            door.get("localhost", "/minio/health/cluster").status().is_success().then_some(())
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/peers/programs").join(name)
}

fn peer(rig: &Rig, name: &str) -> Command {
    let program = peers().join("bin").join(name);
    assert!(program.exists(), "{name} is missing: run scripts/install-peers");
    let mut command = rig.program(program);
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

impl Door {
    /// Hands on a request as it was seen, but for its framing.
    pub fn pass(self, seen: &Seen) -> Response<Body> {
        let mut request = Request::builder().method(&*seen.method).uri(&seen.path);
        for (name, value) in seen.headers.iter().filter(|(name, _)| *name != "transfer-encoding") {
            request = request.header(name, value);
        }
        self.send(request.body(full(seen.body.clone())).unwrap()).map(full)
    }

    pub fn get(self, host: &str, path: &str) -> Response<Bytes> {
        self.send(Request::get(path).header("host", host).body(full("")).unwrap())
    }

    /// Replaces these keys of a program's `state`, and returns all of it.
    pub fn set(self, changes: Value) -> Value {
        let request = Request::post("/state").header("host", "localhost");
        let request = request.body(full(changes.to_string())).unwrap();
        serde_json::from_slice(self.send(request).body()).unwrap()
    }

    pub fn state(self, key: &str) -> Value {
        self.set(json!({}))[key].take()
    }

    fn send(self, request: Request<Body>) -> Response<Bytes> {
        let exchange = async {
            let stream = tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await;
            let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream.unwrap()));
            let (mut sender, connection) = handshake.await.unwrap();
            tokio::spawn(connection);
            let (head, body) = sender.send_request(request).await.unwrap().into_parts();
            Response::from_parts(head, body.collect().await.unwrap().to_bytes())
        };
        tokio::task::block_in_place(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
            runtime.unwrap().block_on(exchange)
        })
    }
}
