use std::fs;

use esclusa_testkit::wait_for;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    client::{USUAL, hello},
    support::write,
    world::*,
};

/// A server that ignores the end of its input, and has a child and a grandchild in another session.
fn with_family(place: Place) -> (World, String) {
    let world = World::new(place, "");
    let mark = format!("family-of-{}", world.rig.root.display());
    world.apply(&server("own", &["family", &mark], ""));
    (world, mark)
}

fn running(mark: &str) -> usize {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read(it.path().join("cmdline")));
    lines.filter(|line| line.ends_with(format!("{mark}\0").as_bytes())).count()
}

fn wait_until_running(mark: &str, count: usize) {
    wait_for(&format!("{count} processes"), || (running(mark) == count).then_some(()));
}

fn daemon(world: &World) -> i32 {
    world.rig.json(&["status"])["pid"].as_i64().unwrap() as i32
}

try_as!(both, each_client_has_servers_of_its_own_which_start_when_needed_and_end_with_it);
fn each_client_has_servers_of_its_own_which_start_when_needed_and_end_with_it(place: Place) {
    let (world, mark) = with_family(place);
    let (mut one, mut two) = (world.client(), world.client());
    assert_eq!(running(&mark), 0);
    let counts = [0, 0, 1, 0, 1]
        .map(|which| [&mut one, &mut two][which].call("own__count", json!({}))["count"].take());
    assert_eq!(counts, [1, 2, 1, 3, 2]);
    wait_until_running(&mark, 4);
    one.hang_up();
    wait_until_running(&mark, 2);
    assert_eq!(two.call("own__count", json!({}))["count"], 3);
    kill_process(Pid::from_raw(daemon(&world)).unwrap(), Signal::KILL).unwrap();
    wait_until_running(&mark, 0);
    two.wait();
}

try_as!(
    both,
    a_server_that_crashes_gives_its_last_words_and_starts_again_without_repeating_the_call
);
fn a_server_that_crashes_gives_its_last_words_and_starts_again_without_repeating_the_call(
    place: Place,
) {
    let world = World::new(place, &server("own", &[], ""));
    let mut client = world.client();
    assert_eq!(client.call("own__count", json!({}))["count"], 1);
    has(client.call("own__crash", json!({})), &["upstream-failed", "out of biscuits"]);
    assert_eq!(client.call("own__count", json!({}))["count"], 1);
    assert_eq!(world.received("tools/call").len(), 3);
}

#[test]
fn a_hundred_abandoned_clients_leave_no_process_thread_or_descriptor() {
    let (world, mark) = with_family(confined());
    let start =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello(USUAL) });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "own__hang" } });
    let read = json!({ "jsonrpc": "2.0", "id": 3, "method": "resources/read", "params": { "uri": "note://never" } });
    write(&world.rig.work, "calls", format!("{start}\n{call}\n{read}\n"));
    let (mut agent, pid) = (world.rig.shell(&[]), daemon(&world));
    let held =
        || ["fd", "task"].map(|kind| fs::read_dir(format!("/proc/{pid}/{kind}")).unwrap().count());
    let before = held();
    for round in 1..=2 {
        agent.run(
            "all=; for n in $(seq 50); do esclusa mcp < calls > /dev/null & all=\"$all $!\"; done",
        );
        wait_for("a server to be called", || {
            (world.received("resources/read").len() >= round).then_some(())
        });
        agent.run("kill -9 $all; wait");
        world.wait_for_sessions(1);
    }
    wait_until_running(&mark, 0);
    wait_for("the daemon to let go", || {
        held().iter().zip(before).all(|(now, before)| *now <= before).then_some(())
    });
    assert_eq!(agent.run("echo alive"), "alive");
}

#[test]
fn a_server_ends_when_the_policy_drops_it_or_its_agents_session_is_revoked() {
    let (world, mark) = with_family(unconfined());
    let mut client = world.client();
    client.call("own__count", json!({}));
    wait_until_running(&mark, 2);
    world.apply("");
    wait_until_running(&mark, 0);

    world.apply(&server("own", &["family", &mark], ""));
    assert_eq!(client.call("own__count", json!({}))["count"], 1);
    world.rig.ok(&["revoke", text(&world.rig.json(&["sessions"])[0]["id"])]);
    wait_until_running(&mark, 0);
    assert_eq!(client.call("own__count", json!({}))["code"], "session-revoked");
}

#[test]
fn a_server_that_cannot_start_says_why_and_the_others_are_still_offered() {
    let world = World::new(
        confined(),
        &format!("[mcp.gone]\ncommand = ['no-such-program']\n{}", server("own", &[], "")),
    );
    let mut client = world.client();
    assert!(client.names().contains(&"own__count".into()));
    has(client.call("gone__any", json!({})), &["unreachable", "no-such-program"]);
}
