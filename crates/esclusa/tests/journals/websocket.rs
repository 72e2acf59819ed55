//! A WebSocket that is opened and closed, with nothing said.

use esclusa_testkit::{Mock, Rig, full};
use futures_util::{StreamExt, future};
use http::Response;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::derive_accept_key, protocol::Role},
};

const CLIENT: &str = r#"
import base64, socket, ssl, sys
host, port, path = sys.argv[1:]
key = base64.b64encode(bytes(16)).decode()
plain = socket.create_connection((host, int(port)), timeout=20)
line = ssl.create_default_context().wrap_socket(plain, server_hostname=host).makefile("rwb")
head = [f"GET {path} HTTP/1.1", f"Host: {host}:{port}", "Connection: upgrade", "Upgrade: websocket"]
head += ["Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {key}", "", ""]
line.write("\r\n".join(head).encode())
line.flush()
while line.readline().strip():
    pass
line.write(bytes([0x88, 0x80, 0, 0, 0, 0]))
line.flush()
line.read()
"#;

pub fn server() -> Mock {
    Mock::raw(false, |mut request| {
        let key = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
        tokio::spawn(async move {
            let socket = TokioIo::new(hyper::upgrade::on(&mut request).await.unwrap());
            WebSocketStream::from_raw_socket(socket, Role::Server, None).await.count().await
        });
        let reply = Response::builder().status(101).header("connection", "upgrade");
        let reply = reply.header("upgrade", "websocket").header("sec-websocket-accept", key);
        future::ready(reply.body(full("")).unwrap())
    })
}

/// The command, which takes a host, a port and a path.
pub fn client(rig: &Rig) -> &'static str {
    crate::support::write(&rig.work, "client.py", CLIENT);
    "python3 client.py"
}
