//! Connections that are many, silent or slow hold up nobody else.

use std::{future::pending, io::Write, net::TcpStream};

use bytes::Bytes;
use esclusa_testkit::{Mock, Shell, reply, streamed, wait_for};
use futures_util::stream;
use http_body_util::BodyExt;
use hyper::body::Frame;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::{
    Daemon,
    held::{Held, daemon},
    policy,
    served::World,
    session,
    support::{user, user_with, write},
};

/// Opens connections to the proxy, sends each one of the texts in turn, and then reads nothing.
const CROWD: &str = r#"
import os, resource, signal, socket, sys, urllib.parse
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
proxy, texts, held = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]), sys.argv[2:], []
for at in range(int(sys.argv[1])):
    held.append(socket.create_connection((proxy.hostname, proxy.port)))
    held[-1].sendall(texts[at % len(texts)].replace("|", "\r\n").encode())
print("open", flush=True)
signal.pause()
"#;

/// One connection of HTTP/2 that asks for hundreds to a service.
const STREAMS: &str = r#"
const client = require("http2").connect(process.env.HTTPS_PROXY, { peerMaxConcurrentStreams: 300 });
for (let at = 0; at < 300; at++) {
  client.request({ ":authority": process.argv[2], ":path": `/${at}` }).on("error", () => {});
}
"#;

fn crowd(agent: &mut Shell, size: usize, texts: &str) {
    let script = format!("mkfifo said; python3 crowd.py {size} {texts} > said & head -1 said");
    assert_eq!(agent.run(&script), "open");
}

#[test]
fn five_thousand_open_connections_hold_up_neither_their_session_nor_another() {
    let mock = Mock::ok();
    let rig = user(&["curl", "python3"], &policy(&mock, ""));
    write(&rig.work, "crowd.py", CROWD);
    let (mut crowded, mut other) = (session(&rig, &mock, &[]), session(&rig, &mock, &[]));
    assert_eq!([crowded.run("a $A/1"), other.run("a $A/2")], ["ok"; 2]);
    let pid = daemon(&rig);
    let before = Held::by(pid);
    crowd(&mut crowded, 5000, "'' 'GET http://a.test/ HT' 'CONNECT a.test:443 HTTP/1.1||'");
    wait_for("all to be accepted", || (Held::by(pid).descriptors > 5000).then_some(()));
    assert_eq!([crowded.run("a $A/3"), other.run("a $A/4")], ["ok"; 2]);
    println!("{before:?}, then {:?}", Held::by(pid));
    crowded.run("kill $!");
    before.and_mib(160).is_enough_for(pid);
}

#[test]
fn one_session_cannot_take_all_of_the_daemons_descriptors() {
    let (stalled, mock) = (Mock::raw(false, |_| pending()), Mock::ok());
    let rig = user_with(&["curl", "node", "python3"]);
    let _daemon = Daemon::start(&rig, "ulimit -n 256");
    rig.set_up(&policy(&mock, &format!("[scope]\nallow = ['web:x.test:{}']", stalled.port)));
    write(&rig.work, "crowd.py", CROWD);
    write(&rig.work, "streams.js", STREAMS);
    let mut greedy = session(&rig, &mock, &[]);
    greedy.run(&format!("node streams.js x.test:{} > /dev/null 2>&1 &", stalled.port));
    wait_for("the requests", || (stalled.connections() >= 40).then_some(()));
    crowd(&mut greedy, 300, "''");
    assert_eq!(session(&rig, &mock, &[]).run("a $A/1"), "ok");
}

#[test]
fn stalled_clients_and_services_take_little_memory_and_are_let_go_with_their_callers() {
    let mock = Mock::raw(false, async |request| match request.uri().path() {
        "/silent" => pending().await,
        "/endless" => {
            streamed(stream::repeat_with(|| Frame::data(Bytes::from_static(&[0; 1 << 16]))))
        }
        _ => request.collect().await.map_or_else(|_| reply("cut"), |_| reply("ok")),
    });
    let rig = user(&["curl", "python3"], &policy(&mock, ""));
    write(&rig.work, "crowd.py", CROWD);
    let (mut slow, mut other) = (session(&rig, &mock, &[]), session(&rig, &mock, &[]));
    assert_eq!([slow.run("a $A/1"), other.run("a $A/2")], ["ok"; 2]);
    let pid = daemon(&rig);
    let before = Held::by(pid);
    let head = |method, path| format!("{method} http://b.test:{}/{path} HTTP/1.1|", mock.port);
    let texts = [
        head("GET", "silent") + "|",
        head("GET", "endless") + "|",
        head("POST", "half") + "Content-Length: 10||half",
    ];
    crowd(&mut slow, 12, &format!("'{}'", texts.join("' '")));
    wait_for("the reads to go out", || (mock.connections() >= 10).then_some(()));
    assert_eq!([slow.run("a $A/3"), other.run("a $A/4")], ["ok"; 2]);
    assert!(Held::by(pid).kib < before.and_mib(32).kib);
    slow.run("kill $!");
    before.and_mib(32).is_enough_for(pid);
    assert!(rig.cards().is_empty());
}

#[test]
fn five_thousand_strangers_do_not_keep_a_user_from_the_server() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let world = World::new("");
    let (agent, pid) = (world.ana.open(json!({})), world.server.process.id());
    let strangers = Vec::from_iter(["", "GET /v1/ca"].iter().cycle().take(5000).map(|text| {
        let mut socket = TcpStream::connect(&world.server.url["http://".len()..]).unwrap();
        socket.write_all(text.as_bytes()).unwrap();
        socket
    }));
    wait_for("all to be accepted", || (Held::by(pid).descriptors > 5000).then_some(()));
    assert_eq!(agent.act(world.read("/inbox"))["status"], 200);
    println!("{:?}", Held::by(pid));
    drop(strangers);
    wait_for("all to be let go", || (Held::by(pid).descriptors < 100).then_some(()));
}
