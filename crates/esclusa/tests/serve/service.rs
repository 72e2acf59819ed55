//! As a service: under a user of its own, stopped in good order, and started again.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
    sync::{Arc, Barrier},
};

use esclusa_testkit::{Mock, reply, wait_for};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::json;

use crate::world::{ANAS, BENS, Server, World, careless_service, rig, text};

const UNIT: &str = include_str!("../../../../packaging/esclusa.service");

#[test]
fn a_stop_lets_an_action_end_and_a_start_finds_sessions_and_cards_again() {
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let slow = Mock::answering(move |seen| {
        if seen.path == "/slow" {
            tokio::task::block_in_place(|| held.wait());
        }
        reply("done")
    });
    let mut world = World::of(rig(), slow, "");
    let agent = world.ana.open(json!({}));
    let waiting = agent.begin("POST /v1/actions", world.write("dora", "hello"));
    let (card, reading) = (world.ana.card(), agent.begin("POST /v1/actions", world.read("/slow")));
    wait_for("the read", || world.mock.seen().pop());
    kill_process(Pid::from_child(&world.server.process), Signal::TERM).unwrap();
    wait_for("it to say so", || (world.server.health() == 503).then_some(()));
    assert_eq!((waiting.join().unwrap().0, agent.refusal(world.read("/")).0), (503, 503));
    gate.wait();
    assert!(text(&reading.join().unwrap().1["result"]["output"]).contains("done"));
    assert!(world.server.process.wait().unwrap().success());

    world.server = Server::start(&world.rig, &[]);
    let ana = world.ana.at(&world.server);
    assert_eq!(ana.answer(&card, "once"), 204);
    agent.at(&world.server).act(world.write("dora", "hello"));
    assert_eq!(world.sent(), ["hello"]);
    assert!(ana.get("/v1/activity?search=slow")["rows"][0]["outcome"] == "done");
    assert_eq!(world.rig.json(&["audit", "verify"])["status"], "intact");
}

/// Only root can become other users. For anyone else, the modes that keep them out are checked.
#[test]
fn under_the_units_own_user_two_others_can_act_and_read_nothing_of_it() {
    let setting = |name| UNIT.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let World { mut server, rig, mock, ana, ben } =
        World::of(rig().unprivileged(), careless_service(), "");
    server.kill();
    let arguments = setting("ExecStart=").replace(":7474", ":0");
    let server = Server::of(rig.program(&rig.binary).args(arguments.split(' ').skip(1)));
    let mode = |name| fs::metadata(rig.state.join(name)).unwrap().permissions().mode() & 0o7777;
    assert_eq!(mode(""), u32::from_str_radix(setting("StateDirectoryMode="), 8).unwrap());
    assert_eq!(["run", "vault", "store"].map(|name| mode(name) & 0o077), [0; 3]);

    for (uid, user, secret) in [(61001, ana, ANAS), (61002, ben, BENS)] {
        let as_them = |program: &str, arguments: &[&str]| {
            let mut command = Command::new(program);
            command.env_clear().envs(&rig.env).current_dir("/");
            if geteuid().is_root() {
                command.uid(uid).gid(uid);
            }
            command.args(arguments).output().unwrap()
        };
        let agent = user.at(&server).open(json!({}));
        let ca = rig.root.join(format!("ca-{uid}.pem"));
        fs::write(&ca, text(&agent.opened["ca_pem"])).unwrap();
        let read = as_them(
            "curl",
            &[
                "-fsx",
                &text(&agent.opened["proxy"]),
                "--cacert",
                ca.to_str().unwrap(),
                &mock.url("a.test", "/"),
            ],
        );
        assert!(read.status.success(), "{read:?}");
        assert!(mock.seen().pop().unwrap().header("authorization").ends_with(secret));
        let [store, memory] = [
            rig.state.join("store").display().to_string(),
            format!("/proc/{}/environ", server.process.id()),
        ];
        assert!(!as_them("cat", &[&memory]).status.success());
        for (program, argument) in [("cat", &*store), (rig.binary.to_str().unwrap(), "unlock")] {
            assert_eq!(as_them(program, &[argument]).status.success(), !geteuid().is_root());
        }
    }
}
