//! The daemon alone is shown another time, by libfaketime. Its monotonic clock stays true.

use std::fs;

use esclusa_testkit::{Mock, Rig, Shell, code, wait_for};
use rustix::process::Signal;

use crate::{Daemon, policy, session, support::user_with};

struct World {
    agent: Shell,
    daemon: Daemon,
    rig: Rig,
    mock: Mock,
}

fn set_clock(rig: &Rig, offset: &str) {
    fs::write(rig.root.join("offset.new"), offset).unwrap();
    fs::rename(rig.root.join("offset.new"), rig.root.join("offset")).unwrap();
}

impl World {
    fn new(timers: &str) -> Self {
        let folders = fs::read_dir("/usr/lib").unwrap().flatten();
        let library = folders
            .map(|folder| folder.path().join("faketime/libfaketimeMT.so.1"))
            .find(|file| file.exists())
            .expect("libfaketime is missing: run scripts/install-peers");
        let (rig, mock) = (user_with(&["curl"]), Mock::ok());
        set_clock(&rig, "+0");
        let settings = format!(
            "export LD_PRELOAD={} FAKETIME_TIMESTAMP_FILE={}/offset FAKETIME_NO_CACHE=1 \
             FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1",
            library.display(),
            rig.root.display()
        );
        let daemon = Daemon::start(&rig, &settings);
        rig.set_up(&policy(&mock, &format!("[timers]\n{timers}")));
        Self { agent: session(&rig, &mock, &[]), daemon, rig, mock }
    }

    /// Leaves a grant for `/granted`, a yes for `/approved` whose caller has gone, and a card.
    fn leave_one_of_each(&mut self) -> String {
        self.agent.begin("a -d x $A/granted");
        self.rig.answer(&["approve", "--session"]);
        assert_eq!(self.agent.result(), "ok");
        self.agent.run("curl -s -d x $A/approved & caller=$!");
        self.rig.next_card();
        self.agent.run("kill $caller; wait; a $A/status");
        self.rig.answer(&["approve"]);
        self.agent.begin("a -d x $A/waiting");
        self.rig.next_card()["id"].as_str().unwrap().to_owned()
    }

    fn finds_that_all_have_lapsed(&mut self, card: &str) {
        assert_eq!(code(&self.agent.result()), "no-answer");
        assert_ne!(self.rig.esclusa(&["approve", card]).status, 0);
        for request in ["a -d x $A/granted", "curl -s -d x $A/approved"] {
            self.agent.begin(request);
            self.rig.answer(&["deny"]);
            assert_eq!(code(&self.agent.result()), "denied-by-person");
        }
        assert_eq!(self.mock.paths(), ["/granted", "/status"]);
    }

    fn sleep_until(&self, offset: &str) {
        self.daemon.signal(Signal::STOP);
        set_clock(&self.rig, offset);
        self.daemon.signal(Signal::CONT);
    }
}

const AN_HOUR_EACH: &str = "card = '1h'\napproval = '1h'\ngrant = '1h'";

#[test]
fn no_card_approval_or_grant_outlasts_a_sleep_or_comes_back_with_the_clock() {
    let mut world = World::new(AN_HOUR_EACH);
    let card = world.leave_one_of_each();
    world.sleep_until("+61m");
    wait_for("the card to go", || world.rig.cards().is_empty().then_some(()));
    set_clock(&world.rig, "+0");
    world.finds_that_all_have_lapsed(&card);
}

#[test]
fn a_clock_that_is_set_back_adds_no_time_to_a_card_approval_or_grant() {
    let mut world = World::new(AN_HOUR_EACH);
    let card = world.leave_one_of_each();
    set_clock(&world.rig, "-120m");
    // Asking makes the daemon look at its clock.
    assert_eq!(world.rig.json(&["sessions"]).as_array().unwrap().len(), 1);
    assert_eq!(world.rig.cards().len(), 1);
    world.sleep_until("-59m");
    world.finds_that_all_have_lapsed(&card);
    world.rig.ok(&["audit", "verify"]);
}

#[test]
fn a_vault_that_slept_past_its_idle_time_is_locked_for_the_first_request() {
    let mut world = World::new("lock_in_session = '1h'");
    assert_eq!(world.agent.run("a $A/before"), "ok");
    world.daemon.signal(Signal::STOP);
    set_clock(&world.rig, "+61m");
    // Plain HTTP needs no handshake, so the whole request is waiting when the daemon wakes.
    world.agent.begin("curl -sv http://b.test:${A##*:}/after 2>&1");
    while !world.agent.line().starts_with("> Host") {}
    world.daemon.signal(Signal::CONT);
    let said = world.agent.result();
    assert!(said.contains("vault-locked"), "{said}");
    assert_eq!(world.mock.paths(), ["/before"]);
}
