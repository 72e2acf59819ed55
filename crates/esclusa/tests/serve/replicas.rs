//! Two replicas, each with its own folder and log, over one PostgreSQL.

use std::{fs, process::Stdio, thread};

use bytes::Bytes;
use esclusa_testkit::{Mock, Rig, streamed, wait_for};
use futures_util::{StreamExt, stream};
use hyper::body::Frame;
use serde_json::{Value, json};

use crate::{
    postgres::Postgres,
    world::{ANAS, Server, World, careless_service, policy, rig, text, tool},
};

const DATABASE: &str = "ESCLUSA_DATABASE_URL";

pub struct Pair {
    pub world: World,
    pub other: Server,
    pub other_rig: Rig,
    pub database: Postgres,
}

impl Pair {
    pub fn new(mock: Mock, more: &str) -> Self {
        let (database, mut first, mut other_rig) = (Postgres::new(), rig(), rig());
        for rig in [&mut first, &mut other_rig] {
            rig.env.insert(DATABASE.into(), database.url());
        }
        // From before there was a policy or a user, which it then gets from the store.
        let backup = first.root.join("backup").display().to_string();
        first.ok(&["init"]);
        first.ok(&["vault", "backup", &backup]);
        other_rig.ok(&["vault", "restore", &backup]);
        let world = World::of(first, mock, more);
        Self { world, other: Server::start(&other_rig, &[]), other_rig, database }
    }
}

#[test]
fn a_replica_killed_before_or_after_the_answer_loses_nothing_and_runs_nothing_twice() {
    let Pair { mut world, other, database, other_rig: _kept } =
        Pair::new(careless_service(), "[timers]\nmcp_wait = '1s'");
    let (ana, agent) = (world.ana.at(&other), world.ana.open(json!({})));
    for (answers_first, words) in [(false, "before"), (true, "after")] {
        let call = world.write("dora", words);
        assert_eq!(agent.at(&world.server).send("POST /v1/actions", call.clone()).0, 202);
        let card = world.ana.at(&world.server).card();
        if answers_first {
            assert_eq!(world.ana.at(&world.server).answer(&card, "once"), 204);
        }
        world.server.kill();
        if !answers_first {
            assert_eq!(ana.card(), card);
            assert_eq!(
                ana.get(&format!("/v1/cards/{}/body", text(&card["id"])))["base64"],
                "YmVmb3Jl"
            );
            assert_eq!(ana.answer(&card, "once"), 204);
        }
        world.server = Server::start(&world.rig, &[]);
        assert_eq!(world.ana.at(&world.server).answer(&card, "once"), 404);
        let retries = [&world.server, &other]
            .repeat(3)
            .into_iter()
            .map(|at| agent.at(at).begin("POST /v1/actions", call.clone()));
        let statuses =
            Vec::from_iter(Vec::from_iter(retries).into_iter().map(|it| it.join().unwrap().0));
        assert!(
            statuses.contains(&200) && statuses.iter().all(|it| [200, 202].contains(it)),
            "{statuses:?}"
        );
        assert_eq!(world.sent().iter().filter(|it| *it == words).count(), 1);
        for card in ana.get("/v1/cards")["cards"].as_array().unwrap() {
            ana.answer(card, "deny");
        }
    }
    let rows = database.sql("SELECT * FROM esclusa_rows").unwrap();
    assert!([ANAS, "dora", "ZG9yY", &agent.token].iter().all(|secret| !rows.contains(secret)));
}

#[test]
fn an_answer_a_grant_and_a_claim_given_at_one_count_at_the_other() {
    let Pair { world, other, .. } = &Pair::new(careless_service(), "");
    let (ana, agent) = (world.ana.at(other), world.ana.open(json!({})));
    for (answer, status) in [("deny", 403), ("session", 200)] {
        let sending = agent.begin("POST /v1/actions", world.write("dora", answer));
        let card = ana.card();
        let racing = [&world.ana, &ana].map(|user| {
            user.begin("POST /api", json!({ "answer": { "id": card["id"], "answer": answer } }))
        });
        assert_eq!(
            racing.map(|it| it.join().unwrap().0).iter().filter(|it| **it == 200).count(),
            1
        );
        assert_eq!(sending.join().unwrap().0, status);
    }
    agent.act(world.write("dora", "granted"));
    let handle = agent
        .act(tool("quarantine_read", json!({ "url": world.mock.url("a.test", "/one") })))["handle"]
        .take();
    assert_eq!(ana.get("/v1/sessions")["sessions"][0]["grants"][0]["target"], "mail:dora");

    // What it read at the first is not known at the other, so even a granted write asks once.
    let moved = agent.at(other);
    let sending = moved.begin("POST /v1/actions", world.write("dora", "moved"));
    let card = world.ana.card();
    assert!(text(&card["card"]).contains("another replica"), "{card}");
    world.ana.answer(&card, "once");
    assert_eq!(sending.join().unwrap().0, 200);
    moved.act(world.write("dora", "settled"));
    moved.act(tool("quarantine_read", json!({ "url": world.mock.url("a.test", "/two") })));
    assert_eq!(moved.refusal(world.write("dora", &text(&handle))).0, 422);
    assert_eq!(world.sent(), ["session", "granted", "moved", "settled"]);

    world.ana.ok(&format!("DELETE /v1/sessions/{}?grant=mail:dora", agent.id()), Value::Null);
    let _asks = moved.begin("POST /v1/actions", world.write("dora", "revoked"));
    assert!(text(&ana.card()["card"]).contains("not in scope"));
    let recall = || {
        moved.act(tool("memory_recall", json!({ "query": "zebra" })))["claims"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(recall(), 0);
    let claim = text(
        &world.ana.open(json!({})).act(tool("memory_save", json!({ "claim": "A zebra" })))["id"],
    );
    assert_eq!(recall(), 1);
    world.ana.ok(&format!("POST /v1/memory/{claim}"), json!({ "change": "forget" }));
    assert_eq!(recall(), 0);
    wait_for("both replicas' actions in one journal", || {
        let rows = ana.get("/v1/activity").to_string();
        (rows.contains("granted") && rows.contains("settled")).then_some(())
    });
}

#[test]
fn a_lock_a_revocation_and_a_new_policy_reach_every_replica() {
    let endless = Mock::answering(|seen| {
        let first = stream::iter([Frame::data(Bytes::from("first\n"))]);
        if seen.path == "/stream" {
            streamed(first.chain(stream::pending()))
        } else {
            streamed(first)
        }
    });
    let Pair { world, other, other_rig, .. } = &Pair::new(endless, "[timers]\nmcp_wait = '1s'");
    let agent = world.ana.open(json!({})).at(other);
    fs::write(world.rig.work.join("ca.pem"), text(&agent.opened["ca_pem"])).unwrap();
    let mut curl = world.rig.program("curl");
    curl.args([
        "-s",
        "-m60",
        "--cacert",
        "ca.pem",
        "-x",
        &other.url,
        "-U",
        &format!("x:{}", agent.token),
    ]);
    let mut curl =
        curl.arg(world.mock.url("a.test", "/stream")).stdout(Stdio::null()).spawn().unwrap();
    wait_for("the stream", || world.mock.seen().pop());
    world.ana.ok(&format!("DELETE /v1/sessions/{}", agent.id()), Value::Null);
    assert!(!matches!(curl.wait().unwrap().code(), Some(0 | 28)));
    assert_eq!(agent.refusal(world.read("/")).0, 401);

    let agent = world.ana.open(json!({})).at(other);
    assert_eq!(agent.refusal(world.write("dora", "hello")).0, 202);
    world.ana.answer(&world.ana.card(), "once");
    let his = world.ben.open(json!({}));
    world.rig.ok(&["lock"]);
    assert_eq!(agent.refusal(world.read("/")), (503, "vault-locked".into()));
    assert_eq!((other.health(), &other_rig.json(&["status"])["locked"]), (503, &json!(true)));
    // Neither looking, revoking nor managing users lifts the lock.
    assert_eq!(other_rig.json(&["sessions"]).as_array().unwrap().len(), 2);
    other_rig.ok(&["revoke", &his.id()]);
    world.rig.ok(&["user", "add", "carla"]);
    assert_eq!([world.server.health(), other.health()], [503; 2]);
    world.rig.ok(&["unlock"]);
    wait_for("the other to follow", || (other.health() == 200).then_some(()));
    agent.act(world.read("/"));
    assert_eq!(his.refusal(world.read("/")).0, 401);
    // The yes was from before the lock.
    assert_eq!((agent.refusal(world.write("dora", "hello")).0, world.sent().len()), (202, 0));

    other_rig.apply(
        &policy(&world.mock, "")
            .replace("GET /**\", class = \"private-read", "GET /**\", class = \"deny"),
    );
    assert_eq!(agent.at(&world.server).refusal(world.read("/")), (403, "denied-route".into()));
    assert_eq!(world.rig.ok(&["policy", "show"]), other_rig.ok(&["policy", "show"]));
}

#[test]
fn while_the_database_is_down_nothing_passes_and_then_all_goes_on() {
    let Pair { world, other, other_rig, database } = &mut Pair::new(careless_service(), "");
    let agent = world.ana.open(json!({}));
    fs::write(world.rig.work.join("ca.pem"), text(&agent.opened["ca_pem"])).unwrap();
    let mut curl = world.rig.program("curl");
    curl.args(["-s", "--cacert", "ca.pem", "-x", &text(&agent.opened["proxy"]), "--rate", "30/m"]);
    let curl = curl
        .args(["/one", "/two"].map(|path| world.mock.url("a.test", path)))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for("a tunnel", || world.mock.seen().pop());
    database.stop();
    thread::scope(|scope| {
        for server in [&world.server, &*other] {
            scope.spawn(|| assert_eq!(agent.at(server).refusal(world.read("/")).0, 503));
            scope.spawn(|| assert_eq!(server.health(), 503));
        }
        assert!(other_rig.esclusa(&["lock"]).err.contains("only this replica"));
    });
    assert!(
        String::from_utf8(curl.wait_with_output().unwrap().stdout)
            .unwrap()
            .contains("store-unavailable")
    );
    assert_eq!(world.mock.paths(), ["/one"]);
    database.start();
    wait_for("the lock to arrive", || {
        (agent.refusal(world.read("/")).1 == "vault-locked").then_some(())
    });
    world.rig.ok(&["unlock"]);
    agent.act(world.read("/"));

    let notes = other_rig.ok(&["audit", "checkpoints"]);
    assert_eq!(other_rig.feed(&["audit", "verify", "--witness", "-"], &notes).status, 0);
    assert!(
        world.rig.feed(&["audit", "verify", "--witness", "-"], &notes).out.contains("tampered")
    );
}

#[test]
fn a_replica_from_an_old_backup_takes_no_user_away_and_brings_none_back() {
    let (database, World { mut server, mut rig, ana, ben, .. }) = (Postgres::new(), World::new(""));
    let old = |rig: &Rig, name: &str| {
        let (mut copy, backup) = (crate::world::rig(), rig.root.join(name).display().to_string());
        rig.ok(&["vault", "backup", &backup]);
        copy.ok(&["vault", "restore", &backup]);
        copy.env.insert(DATABASE.into(), database.url());
        copy
    };
    let (early, late) = (old(&rig, "early"), old(&rig, "late"));
    let carla = server.user(&rig, "carla");
    server.kill();
    let first = Server::start(&early, &[]);
    rig.env.insert(DATABASE.into(), database.url());
    let _second = Server::start(&rig, &[]);
    rig.ok(&["user", "rm", "ben"]);
    let _third = Server::start(&late, &[]);
    assert_eq!(
        [ana, ben, carla].map(|user| user.at(&first).send("GET /v1/me", Value::Null).0),
        [200, 401, 200]
    );
    assert_eq!(late.json(&["user", "list"]), json!(["ana", "carla"]));
}

#[test]
fn a_row_moved_to_another_user_or_a_stranger_vault_opens_nothing() {
    let Pair { world, database, .. } = &Pair::new(careless_service(), "");
    let mut stranger = rig();
    stranger.env.insert(DATABASE.into(), database.url());
    stranger.ok(&["init"]);
    assert!(stranger.esclusa(&["serve", "--listen=127.0.0.1:0"]).err.contains("vault restore"));
    let agents = [&world.ana, &world.ben].map(|user| user.open(json!({})));
    let swap = "UPDATE esclusa_rows a SET value = b.value, version = b.version FROM esclusa_rows b \
        WHERE a.kind = 'vault' AND b.kind = 'vault' AND a.owner <> b.owner";
    assert_eq!(database.sql(swap).unwrap().trim(), "UPDATE 2");
    assert_eq!(agents.map(|agent| agent.refusal(world.read("/")).0), [503, 503]);
    assert_eq!(world.mock.seen().len(), 0);
}
