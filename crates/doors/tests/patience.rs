//! Once a request is under way, no timer ends it. The proxy runs here on a clock that can be moved.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests")]

use std::{net::SocketAddr, path::Path, sync::Arc, time::Duration};

use esclusa_broker::{Broker, Ends, Folders, Session};
use esclusa_doors::{Ca, Proxy};
use esclusa_protocol::control::{Keys, Launch, Plan, PolicySource};
use esclusa_testkit::{Mock, SECRET, streamed};
use futures_util::{StreamExt, stream};
use hyper::body::Frame;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
};

fn open_session(home: &Path) -> (Arc<Session>, Plan) {
    let seed = esclusa_vault::create(home, "a passphrase").unwrap();
    let log =
        esclusa_audit::Paths { log: home.join("audit"), checkpoints: home.join("checkpoints") };
    let broker = Broker::new(Folders {
        vault: home.into(),
        log,
        spool: home.into(),
        policy_copy: home.join("policy.toml"),
    })
    .unwrap();
    let log_reader_public = esclusa_audit::reader_public_key(&seed.log_reading_key());
    broker
        .unlock(Keys {
            vault: seed.vault_key(),
            log_signing: seed.log_signing_key(),
            log_reader_public,
            proof: Default::default(),
        })
        .unwrap();
    broker.add_secret("a", SECRET, false).unwrap();
    broker
        .apply_policy(&PolicySource {
            text: "network.resolve = { 'b.test' = '127.0.0.1' }".into(),
            ..PolicySource::default()
        })
        .unwrap();
    let launch = Launch { allow: vec!["web:b.test".into()], ..Launch::default() };
    broker.open_session(launch, esclusa_broker::Origin::Run, Arc::new(NoProcesses)).unwrap()
}

struct NoProcesses;

impl Ends for NoProcesses {
    fn tell(&self, _: esclusa_protocol::control::Event) {}
    fn stop(&self) {}
    fn stop_agent(&self) {}

    fn serve_objects(&self) -> Option<std::process::Child> {
        None
    }

    fn start_reveal(&self, _: &str) -> std::io::Result<std::process::Child> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    fn start_helper(
        &self,
        _: &Arc<Session>,
        _: Launch,
        _: esclusa_protocol::control::Errand,
        _: [std::os::unix::net::UnixStream; 2],
    ) -> std::io::Result<Arc<Session>> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

async fn let_pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
    tokio::time::sleep(Duration::from_millis(2)).await;
}

#[tokio::test]
async fn headers_after_two_minutes_and_a_stream_of_an_hour_both_complete() {
    let (arrived, turns) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
    let mock = Mock::raw(false, {
        let (arrived, turns) = (arrived.clone(), turns.clone());
        move |_| {
            arrived.add_permits(1);
            let mut turns = stream::repeat(turns.clone())
                .then(async |turns| turns.acquire().await.unwrap().forget())
                .boxed();
            async move {
                turns.next().await;
                streamed(turns.take(30).map(|()| Frame::data("event\n".into())))
            }
        }
    });
    let home = tempfile::tempdir().unwrap();
    let (session, plan) = open_session(home.path());
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address: SocketAddr = socket.local_addr().unwrap();
    tokio::spawn(
        Proxy::new(session, Ca::new().unwrap(), None, &[]).serve(socket, plan.listeners[0].clone()),
    );

    let mut client = TcpStream::connect(address).await.unwrap();
    client
        .write_all(format!("GET http://b.test:{}/ HTTP/1.1\r\n\r\n", mock.port).as_bytes())
        .await
        .unwrap();
    let mut lines = BufReader::new(client).lines();
    arrived.acquire().await.unwrap().forget();
    for awaited in ["HTTP/1.1 200 OK"].into_iter().chain(["event"; 30]) {
        let_pass(Duration::from_mins(2)).await;
        turns.add_permits(1);
        while lines.next_line().await.unwrap().unwrap() != awaited {}
    }
    while lines.next_line().await.unwrap().unwrap() != "0" {}
}
