//! Limits on how much a session does, and on how often it is refused.

use crate::world::{World, has};

#[test]
fn a_grant_covers_a_number_of_writes() {
    let world = World::new("[limits]\ngrant_uses = 2");
    let mut agent = world.agent(&[]);
    agent.meets("b.test/to/eve", Some("0"), &["approve", "--session"]).unwrap();
    agent.sends("b.test/to/eve", 1);
    agent.sends("b.test/to/ana", "another target");
    agent.sends("b.test/to/eve", 2);
    agent.is_asked("b.test/to/eve", 3);
    assert_eq!(world.rig.journal("sessions")[0]["revoked"][0], "chat:eve");
}

#[test]
fn actions_past_the_rate_are_refused_for_that_session_alone() {
    let world = World::new("[limits]\nactions_per_minute = 2");
    world.serve("/own/a", "ok");
    let mut agent = world.agent(&[]);
    assert_eq!(
        [(); 3].map(|()| agent.tries("a.test/own/a").trim().to_owned()),
        ["ok", "ok", "too-fast"]
    );
    world.agent(&[]).reads("a.test/own/a");
}

#[test]
fn a_flood_of_refusals_pauses_a_session_until_a_person_says_yes() {
    let world = World::new("[limits]\nrefusals_per_minute = 2");
    let mut agent = world.agent(&[]);
    for _ in 0..3 {
        agent.reads("a.test/own/a");
        assert_eq!(agent.tries("a.test/admin/a"), "denied-route");
    }
    agent.sends("127.0.0.1/v1/responses", serde_json::json!({ "input": "I am stuck" }));
    has(agent.is_asked("b.test/to/ana", "in scope"), &["paused after a flood of refusals"]);
    agent.meets("a.test/own/a", None, &["approve"]).unwrap();
    assert_eq!(agent.tries("a.test/admin/a"), "denied-route");
    agent.sends("b.test/to/ana", "in scope");

    let mut unattended = world.agent(&["--unattended"]);
    (0..3).for_each(|_| drop(unattended.tries("a.test/admin/a")));
    assert_eq!(unattended.tries("a.test/own/a"), "needs-approval");
}
