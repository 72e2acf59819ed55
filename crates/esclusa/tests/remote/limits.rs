//! What the gateway's SSH server does not offer, though the host would.

use esclusa_testkit::Mock;

use crate::{
    support::{inside, write},
    world::{STATUS, World, field, has, reads, rows, tried},
};

#[test]
fn there_is_no_shell_terminal_forwarding_or_sftp() {
    let World { rig, host } = World::new(&reads(&["true"]));
    let (mut shell, port) = (rig.shell(&["--unattended"]), host.port);
    for (command, words) in [
        ("ssh -T app".into(), "no interactive shell"),
        ("ssh -s app netconf".into(), "no interactive shell"),
        ("ssh -tt app true".into(), "PTY allocation request failed"),
        (format!("ssh -W 127.0.0.1:{port} app"), "administratively prohibited"),
        ("ssh -J app b.test true".into(), "administratively prohibited"),
        (
            format!("ssh -o ExitOnForwardFailure=yes -N -R 0:127.0.0.1:{port} app"),
            "remote port forwarding failed",
        ),
        ("sftp app".into(), "sftp = true"),
    ] {
        has(&shell.run(&format!("{command}{STATUS}")), &[words, "status 255"]);
    }
    assert_eq!(host.attempts(), 0);
    let reasons: String = rows(&rig).iter().map(|row| row["reason"].to_string()).collect();
    has(&reasons, &["no interactive shell", "ports are not forwarded", "SFTP"]);
}

#[test]
fn no_agent_display_or_variable_is_passed_on() {
    let World { rig, host } = World::new(&reads(&["env"]));
    let script = "DISPLAY=:9 SENT=x ssh-agent ssh -A -Y -o SendEnv=SENT -o SetEnv=SET=x \
        -o XAuthLocation=/nowhere app env";
    let printed = tried(&rig, &[], script);
    has(&printed, &["USER=deploy"]);
    for name in ["SSH_AUTH_SOCK=", "DISPLAY=", "SENT=", "SET=", "SSH_TTY="] {
        assert!(!printed.contains(name), "{printed}");
    }
    assert_eq!(host.logged("auth-agent") + host.logged("x11-req"), 0);
}

#[test]
fn sftp_can_be_let_ask_and_its_card_says_that_it_shows_nothing() {
    let World { rig, host } = World::new("sftp = true");
    write(&rig.work, "notes", "rain");
    let mut shell = rig.shell(&[]);
    shell.begin(&format!("echo put notes | sftp -b - app{STATUS}"));
    let card = rig.answer(&["approve"]);
    assert_eq!(card["class"], "unknown");
    has(&field(&card, "warning"), &["unseen"]);
    has(&shell.result(), &["status 0"]);
    assert_eq!(host.file("notes").unwrap(), b"rain");
}

#[test]
fn a_client_with_other_settings_reaches_nothing_and_localhost_and_raw_tcp_are_left_alone() {
    let World { rig, host } = World::new(&reads(&["true"]));
    let direct = format!("ssh -F /dev/null -o BatchMode=yes -p {} 127.0.0.1 true", host.port);
    has(&tried(&rig, &[], &direct), &["Connection refused"]);
    assert_eq!(host.logged("Connection from"), 0);

    let script = "for name in app localhost 127.0.0.1 b.test; do
        ssh -TG $name | grep -c ^proxycommand || true; done";
    let granted = format!("tcp:b.test:{}", host.port);
    assert_eq!(inside(&rig, &["--allow", &granted], script), "1\n0\n0\n0");
}

#[test]
fn a_command_over_128_kib_is_refused() {
    let World { rig, host } = World::new("");
    has(&tried(&rig, &[], &format!("ssh app echo $(seq 25000){STATUS}")), &["too-large", "255"]);
    assert_eq!(host.attempts(), 0);
}

#[test]
fn only_the_policys_own_proxy_is_used() {
    let (mut world, proxy) = (World::new(&reads(&["whoami"])), Mock::ok());
    let url = format!("http://127.0.0.1:{}", proxy.port);
    world.rig.env.insert("HTTPS_PROXY".into(), url.clone());
    let table = world.host.pinned("app").replace("127.0.0.1", "b.test") + &reads(&["whoami"]);
    world.rig.apply(&table);
    assert_eq!(inside(&world.rig, &[], "ssh app whoami"), "deploy");
    assert_eq!(proxy.connections(), 0);

    world.rig.apply(&format!("proxy = {url:?}\n{table}"));
    has(&tried(&world.rig, &[], "ssh app whoami"), &["unreachable"]);
    assert_eq!(proxy.paths(), [format!("b.test:{}", world.host.port)]);
}
