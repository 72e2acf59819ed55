//! Which host is meant, whether it is that host, and the way there.

use crate::{
    sshd::Sshd,
    support::inside,
    world::{STATUS, World, field, has, reads, rows, tried, user},
};

const PWD: &str = "ssh app pwd";

fn home(host: &Sshd) -> &str {
    host.home.to_str().unwrap()
}

#[test]
fn a_new_host_key_is_a_card_and_nothing_logs_in_before_the_yes_that_pins_it() {
    let World { rig, host } = World::of(user());
    rig.apply(&(host.table("app") + &reads(&["pwd"])));
    has(&tried(&rig, &[], PWD), &["needs-approval", "key is new"]);

    let mut shell = rig.shell(&[]);
    shell.begin(PWD);
    has(&field(&rig.answer(&["deny"]), "key"), &[&host.fingerprint(&rig)]);
    has(&shell.result(), &["denied-by-person"]);
    shell.begin(PWD);
    rig.next_card();
    assert_eq!(host.attempts(), 0);
    rig.answer(&["approve"]);
    assert_eq!(shell.result(), home(&host));
    assert_ne!(host.attempts(), 0);

    rig.ok(&["stop"]);
    assert_eq!(inside(&rig, &[], PWD), home(&host));
}

#[test]
fn a_changed_host_key_is_refused_before_authenticating_until_a_person_forgets_the_old_one() {
    let World { rig, host } = World::of(user());
    rig.apply(&(host.table("app") + &reads(&["pwd"])));
    let mut shell = rig.shell(&[]);
    shell.begin(PWD);
    rig.answer(&["approve"]);
    shell.result();

    host.change_key(&rig);
    let (before, new) = (host.attempts(), host.fingerprint(&rig));
    let mut shell = rig.shell(&[]);
    let said = shell.run(&format!("ssh -o StrictHostKeyChecking=no app pwd{STATUS}"));
    has(&said, &["host-key-changed", &new, "esclusa policy forget-host app", "status 255"]);
    assert_eq!((host.attempts(), rig.cards().len()), (before, 0));

    rig.ok(&["policy", "forget-host", "app"]);
    shell.begin(PWD);
    has(&field(&rig.answer(&["approve"]), "key"), &[&new]);
    assert_eq!(shell.result(), home(&host));
}

#[test]
fn the_policy_can_pin_any_of_a_hosts_keys_as_ssh_keyscan_prints_them() {
    let World { rig, host } = World::of(user());
    let (old, scanned) = (host.key("ed25519"), format!("[127.0.0.1]:22 {}", host.key("ecdsa")));
    host.change_key(&rig);
    let pin = |keys: String| {
        rig.apply(&format!("{}host_key = {keys}\n{}", host.table("app"), reads(&["pwd"])));
        tried(&rig, &[], PWD)
    };
    has(&pin(format!("{old:?}")), &["host-key-changed", "change its `host_key`"]);
    assert_eq!(host.attempts(), 0);
    assert_eq!(pin(format!("{scanned:?}")), home(&host));
    assert_eq!(pin(format!("{:?}", [old, host.key("ed25519")])), home(&host));
}

#[test]
fn a_host_is_reached_through_jump_hosts_and_each_new_key_is_a_card() {
    let World { rig, host } = World::of(user());
    let [outer, inner] = ["outer", "inner"].map(|name| Sshd::start(&rig, name));
    rig.apply(&format!(
        "{}{}jump = \"outer\"\n{}jump = \"inner\"",
        outer.table("outer"),
        inner.table("inner"),
        host.table("app")
    ));
    let mut shell = rig.shell(&[]);
    shell.begin(PWD);
    for hop in [&outer, &inner, &host] {
        has(&field(&rig.next_card(), "key"), &[&hop.fingerprint(&rig)]);
        assert_eq!(hop.attempts(), 0);
        rig.answer(&["approve"]);
    }
    let way = format!("through 127.0.0.1:{} through 127.0.0.1:{}", inner.port, outer.port);
    has(&field(&rig.answer(&["approve"]), "host"), &[&way]);
    assert_eq!(shell.result(), home(&host));
    assert_ne!(inner.logged(&format!("target 127.0.0.1 port {}", host.port)), 0);
    assert_eq!(outer.commands() + inner.commands(), 0);
}

#[test]
fn a_changed_key_at_a_jump_host_or_behind_it_is_refused_before_authenticating_there() {
    let world = World::of(user());
    let jump = Sshd::start(&world.rig, "jump");
    let World { rig, host } =
        world.with(&format!("jump = \"jump\"\n{}{}", reads(&["pwd"]), jump.pinned("jump")));
    host.change_key(&rig);
    has(&tried(&rig, &[], PWD), &["host-key-changed", "app showed"]);
    assert_eq!((jump.logins(), host.attempts()), (1, 0));

    jump.change_key(&rig);
    let before = jump.attempts();
    has(&tried(&rig, &[], PWD), &["host-key-changed", "jump showed"]);
    assert_eq!((jump.attempts(), host.attempts()), (before, 0));
}

#[test]
fn eight_jumps_work_and_a_ninth_or_a_loop_is_refused_in_the_policy() {
    let World { rig, host } = World::of(user());
    let chain = |jumps: usize| {
        let hop = |at: usize| format!("jump = \"j{at}\"\n{}", host.pinned(&format!("j{at}")));
        host.pinned("app") + &reads(&["pwd"]) + &(0..jumps).map(hop).collect::<String>()
    };
    rig.apply(&chain(8));
    assert_eq!(inside(&rig, &[], PWD), home(&host));
    assert_eq!(host.logins(), 9);
    for policy in [chain(9), chain(1) + "jump = \"app\""] {
        std::fs::write(rig.root.join("bad.toml"), policy).unwrap();
        has(&rig.esclusa(&["policy", "apply", "../bad.toml"]).err, &["at most 8"]);
    }
}

#[test]
fn a_host_is_named_by_its_table_or_its_address_and_no_other_account_or_host_is_reached() {
    let World { rig, host } = World::of(user());
    rig.apply(&(host.pinned("app").replace("127.0.0.1", "b.test") + &reads(&["pwd"])));
    let mut shell = rig.shell(&["--unattended"]);
    for name in ["app", "APP", "deploy@app", "b.test", &format!("-p {} deploy@b.test", host.port)] {
        assert_eq!(shell.run(&format!("ssh {name} pwd")), home(&host), "{name}");
    }
    assert_eq!((host.commands(), host.logins()), (5, 1), "one login serves a session");

    for name in ["root@app", "-p 1 app"] {
        has(&shell.run(&format!("ssh {name} pwd")), &["denied-route", "app is ssh://deploy@"]);
    }
    has(&shell.run("ssh x.test pwd"), &["denied-route", "import --ssh x.test"]);
    assert_eq!(host.commands(), 5);
    assert_eq!(rows(&rig).iter().filter(|row| row["outcome"] == "refused").count(), 3);
}
