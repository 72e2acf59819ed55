//! Commands that do not come to their own end.

use esclusa_testkit::{Shell, wait_for};

use crate::{
    sshd::Sshd,
    support::{outside, write},
    world::{STATUS, World, has, reads, rows, tried},
};

const SLOW: &str = "echo up; sleep 100";

fn begin_slow(shell: &mut Shell) {
    shell.begin(&format!("ssh app '{SLOW}'{STATUS}"));
    assert_eq!(shell.line(), "up");
}

#[track_caller]
fn wait_for_hang_up(host: &Sshd) {
    wait_for("the host's connection to end", || (host.open_connections() == 0).then_some(()));
}

#[test]
fn a_command_past_its_timeout_is_hung_up_on_and_its_output_is_kept() {
    let World { rig, host } = World::new(&format!("timeout = \"3s\"\n{}", reads(&[SLOW])));
    let mut shell = rig.shell(&[]);
    begin_slow(&mut shell);
    has(&shell.result(), &["timed-out", "status 255"]);
    wait_for_hang_up(&host);
    let row = &rows(&rig)[0];
    assert_eq!((&row["outcome"], &row["recording"]["text"]), (&"failed".into(), &"up\n".into()));
}

#[test]
fn locking_or_revoking_cuts_a_running_command_and_logs_out_of_idle_hosts() {
    let World { rig, host } = World::new(&reads(&[SLOW, "true"]));
    for code in ["session-revoked", "vault-locked"] {
        let (mut busy, mut idle) = (rig.shell(&[]), rig.shell(&[]));
        idle.run("ssh app true");
        begin_slow(&mut busy);
        assert_eq!(host.open_connections(), 2);
        for shell in [&busy, &idle] {
            rig.ok(&if code == "vault-locked" { vec!["lock"] } else { vec!["revoke", &shell.id] });
        }
        has(&busy.result(), &["esclusa: ", "status 255"]);
        wait_for_hang_up(&host);
        has(&idle.run("ssh app true"), &[code]);
    }
    assert_eq!(host.commands(), 4);
}

#[test]
fn locking_or_revoking_while_a_card_waits_sends_nothing() {
    let World { rig, host } = World::new("");
    for code in ["session-revoked", "vault-locked"] {
        let mut shell = rig.shell(&[]);
        shell.begin(&format!("ssh app touch marker{STATUS}"));
        rig.next_card();
        rig.ok(&if code == "vault-locked" { vec!["lock"] } else { vec!["revoke", &shell.id] });
        has(&shell.result(), &[code, "status 255"]);
        assert_eq!(rig.cards().len(), 0);
    }
    assert_eq!(host.attempts(), 0);
}

#[test]
fn a_caller_that_leaves_ends_its_command_and_no_other() {
    let other = "echo also; until [ -e go ]; do sleep 0.05; done; echo done";
    let World { rig, host } = World::new(&reads(&[SLOW, other]));
    let mut shell = rig.shell(&[]);
    shell.run(&format!("mkfifo pipe; ssh app '{SLOW}' > pipe & caller=$!; read line < pipe"));
    shell.run(&format!("ssh app '{other}' > out & until [ -s out ]; do sleep 0.05; done"));
    shell.run("kill -9 $caller");
    wait_for("one connection to end", || (host.open_connections() == 1).then_some(()));
    write(&host.home, "go", "");
    assert_eq!(shell.run("wait; cat out"), "also\ndone");
    let first = &rows(&rig)[0];
    assert_eq!(first["outcome"], "abandoned");
    assert_eq!(first["recording"]["text"], "up\n");

    begin_slow(&mut shell);
    drop(shell);
    wait_for_hang_up(&host);
}

#[test]
fn a_yes_after_its_caller_has_left_runs_nothing_until_one_identical_retry() {
    let World { rig, host } = World::new(&reads(&["true"]));
    let mut shell = rig.shell(&[]);
    shell.run("ssh app 'echo x >> count' > /dev/null 2>&1 &");
    rig.next_card();
    shell.run("kill -9 $!; wait");
    rig.answer(&["approve"]);
    shell.run("ssh app true");
    assert_eq!(host.commands(), 1);

    assert_eq!(shell.run("ssh app 'echo x >> count'"), "");
    shell.begin("ssh app 'echo x >> count'");
    rig.answer(&["deny"]);
    shell.result();
    assert_eq!(host.file("count").unwrap(), b"x\n");
}

#[test]
fn a_connection_that_breaks_is_a_failure_and_the_next_command_logs_in_again() {
    let dies = "echo up; kill -9 $PPID";
    let World { rig, .. } = World::new(&reads(&[dies, "echo again"]));
    let said = tried(&rig, &[], &format!("ssh app '{dies}'{STATUS}; ssh app echo again"));
    has(&said, &["upstream-failed", "status 255\nagain"]);
}

#[test]
fn a_caller_that_leaves_is_noticed_while_the_host_takes_none_of_its_data() {
    let line = r#"{ exact = "rsync --server", class = "observe", stdin = true }"#;
    let World { rig, host } = World::new(&format!("commands = [{line}]"));
    outside(&rig, &format!("echo 'command=\"{SLOW}\"' $(cat ../key.pub) > ../authorized"));
    let mut shell = rig.shell(&[]);
    assert_eq!(shell.run("timeout 3 ssh app rsync --server < /dev/zero"), "up");
    wait_for_hang_up(&host);
}
