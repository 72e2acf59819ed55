//! Mixed traffic for as many seconds as `ESCLUSA_TEST_SOAK` says. `--nocapture` shows the figures.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use esclusa_testkit::{Mock, Rig, SECRET, Shell, code, reply, wait_for};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::{
    Daemon,
    held::{Held, daemon},
    policy,
    served::{Holder, World, rig, text},
    session,
    sshd::Sshd,
    support::{outside, user_with, write},
};

/// With an arena for each thread, what the allocator keeps would hide a leak.
const ONE_ARENA: (&str, &str) = ("MALLOC_ARENA_MAX", "1");
const PAUSE: Duration = Duration::from_millis(50);

/// Each reply shows the secret, and is short, since a session remembers it.
fn service() -> Mock {
    Mock::raw(false, async |request| {
        let (head, body) = request.into_parts();
        let _ = body.collect().await;
        reply(format!("ok {:?}", head.headers.get("authorization")))
    })
}

fn soak(name: &str, pid: u32, most: impl Fn(Held) -> Held, mut round: impl FnMut(usize)) {
    let seconds = std::env::var("ESCLUSA_TEST_SOAK").map_or(1, |it| it.parse().unwrap());
    let length = Duration::from_secs(seconds);
    round(0);
    let (warm, start, mut rounds, mut tenths) = (Held::by(pid), Instant::now(), 0, 0);
    while start.elapsed() < length {
        if start.elapsed() >= length * tenths / 10 {
            println!("{name}, after {rounds} rounds: {:?}", Held::by(pid));
            tenths += 1;
        }
        rounds += 1;
        round(rounds);
        thread::sleep(PAUSE);
    }
    let last = most(warm).is_enough_for(pid);
    println!("{name}, at rest after {rounds} rounds: {last:?}");
}

#[track_caller]
fn is_ok(said: &str) {
    assert!(said.lines().all(|line| line.starts_with("ok")) && !said.is_empty(), "{said}");
}

fn act(rig: &Rig, agent: &mut Shell, round: usize) {
    for version in ["--http1.1", "--http2"] {
        is_ok(&agent.run(&format!("a {version} -w '\\n' $A/{round}/[1-10]")));
    }
    assert_eq!(code(&agent.run("a $A/admin")), "denied-route");
    is_ok(&agent.run("a -d rain $A/notes"));
    is_ok(&agent.run("ssh app echo ok"));
    assert!(
        agent
            .run("{ cat calls; cat gate; } | esclusa mcp | { grep -m1 '\"id\":2'; : > gate; }")
            .contains("ok Some")
    );

    agent.begin(&format!("a -d rain $A/to/{round}"));
    let (answer, wanted) = [("approve", "ok"), ("deny", "denied-by-person")][round % 2];
    rig.answer(&[answer]);
    assert!(code(&agent.result()).starts_with(wanted));
}

#[test]
fn the_daemon_keeps_no_memory_descriptor_thread_or_process() {
    let (rig, mock) = (user_with(&["bwrap", "curl", "ssh", "ssh-keygen"]), service());
    let _daemon = Daemon::start(&rig, &format!("export {}={}", ONE_ARENA.0, ONE_ARENA.1));
    outside(
        &rig,
        "mkfifo gate; cd ..; ssh-keygen -q -N '' -t ed25519 -f key; cp key.pub authorized",
    );
    let key = fs::read_to_string(rig.root.join("key")).unwrap();
    assert_eq!(rig.feed(&["secret", "add", "key"], &key).status, 0);
    let host = Sshd::start(&rig, "host").pinned("app");
    let commands = r#"commands = [{ exact = "echo ok", class = "private-read" }]"#;
    let notes = r#"routes = [{ match = "POST /notes", class = "mutate", target = "notes" }, "#;
    let more = format!("{host}{commands}\n[scope]\nallow = ['a:notes']");
    rig.set_up(&policy(&mock, &more).replacen("routes = [", notes, 1));

    let client = json!({ "name": "soak", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let read = json!({ "method": "GET", "url": mock.url("a.test", "/by-mcp") });
    let calls = [(1, "initialize", hello), (2, "tools/call", json!({ "name": "http_request", "arguments": read }))]
        .map(|(id, method, params)| json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
    write(&rig.work, "calls", format!("{}\n{}\n", calls[0], calls[1]));
    write(&rig.work, "large", "rain ".repeat(20_000));

    let mut lasting = session(&rig, &mock, &[]);
    // The session remembers what it read and sent.
    soak(
        "daemon",
        daemon(&rig),
        |warm| warm.and_mib(12),
        |round| {
            // This one is killed while its card waits.
            let mut brief = session(&rig, &mock, &[]);
            is_ok(&brief.run("a --data-binary @large $A/notes; echo; ssh app echo ok"));
            brief.begin("a --data-binary @large $A/to/nobody");
            rig.next_card();
            drop(brief);
            wait_for("its card to go", || rig.cards().is_empty().then_some(()));
            act(&rig, &mut lasting, round);
        },
    );
    assert_eq!(rig.files_holding(&rig.state, SECRET), "");
}

fn act_remotely(world: &World, user: &Holder, agent: &Holder, round: usize) {
    for page in 0..5 {
        assert_eq!(agent.act(world.read(&format!("/{round}/{page}")))["status"], 200);
    }
    write(&world.rig.work, "ca.pem", text(&agent.opened["ca_pem"]));
    let (proxy, url) = (text(&agent.opened["proxy"]), world.mock.url("a.test", "/[1-5]"));
    is_ok(&outside(&world.rig, &format!("curl -sS --cacert ca.pem -x {proxy} -w '\\n' {url}")));
    assert_eq!(agent.refusal(json!({ "tool": "none", "arguments": {} })).0 / 100, 4);

    let writing = agent.begin("POST /v1/actions", world.write("dora", &format!("note {round}")));
    let (answer, wanted) = [("once", 200), ("deny", 403)][round % 2];
    user.answer(&user.card(), answer);
    assert_eq!(writing.join().unwrap().0, wanted);
    user.get("/v1/sessions");
}

#[test]
fn the_server_keeps_no_memory_descriptor_thread_or_process() {
    let mut rig = rig();
    rig.env.insert(ONE_ARENA.0.into(), ONE_ARENA.1.into());
    let world = World::of(rig, service(), "");
    let lasting = world.ana.open(json!({}));
    // Pools keep threads, and up to eight connections to SQLite with two files and 2 MiB each.
    let most = |warm: Held| Held {
        descriptors: warm.descriptors + 14,
        threads: warm.threads + 12,
        ..warm.and_mib(28)
    };
    soak("server", world.server.process.id(), most, |round| {
        let brief = world.ben.open(json!({}));
        act_remotely(&world, &world.ben, &brief, round);
        world.ben.ok(&format!("DELETE /v1/sessions/{}", brief.id()), Value::Null);
        act_remotely(&world, &world.ana, &lasting, round);
    });
}
