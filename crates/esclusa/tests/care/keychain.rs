//! Against GNOME Keyring, on a bus and in a home of the test's own.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::PermissionsExt,
    process::{Child, Stdio},
};

use esclusa_testkit::{Mock, PASSPHRASE, Pty, Rig, SECRET, wait_for};

use crate::{fails, injected, path, recorded, rig, rig_for, save, type_at};

const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";
const FILE: &str = "ESCLUSA_PASSPHRASE_FILE";

struct Desktop([Child; 2]);

impl Desktop {
    fn start(rig: &mut Rig) -> Self {
        // No service folders, so that the bus starts nothing by itself.
        let config = format!(
            "<busconfig><type>session</type><listen>unix:path={}</listen><policy \
             context='default'><allow send_destination='*'/><allow receive_sender='*'/><allow \
             own='*'/></policy></busconfig>",
            path(rig, "bus")
        );
        let mut bus = rig.program("dbus-daemon");
        bus.args(["--nofork", "--print-address", "--config-file", &save(rig, "bus.xml", config)]);
        let mut bus = bus.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(bus.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        rig.env.insert(BUS.into(), address);
        let mut service = rig.program("gnome-keyring-daemon");
        service.args(["--foreground", "--unlock", "--components=secrets"]).stdin(Stdio::piped());
        let mut service = service.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        service.stdin.take().unwrap().write_all(b"a login password").unwrap();
        let desktop = Self([service, bus]);
        wait_for("the keychain", || tool(rig, "echo x | secret-tool store --label=x a b"));
        desktop
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn tool(rig: &Rig, script: &str) -> Option<String> {
    let done = rig.program("sh").args(["-c", script]).output().unwrap();
    done.status.success().then(|| String::from_utf8(done.stdout).unwrap())
}

fn items(rig: &Rig) -> String {
    tool(rig, "secret-tool search --all application esclusa").unwrap()
}

/// Gives back what `rig.env.extend` restores.
fn unset(rig: &mut Rig, name: &str) -> Option<(String, String)> {
    rig.env.remove_entry(name)
}

#[test]
fn with_no_bus_and_no_display_create_unlock_and_inject_all_work() {
    let mock = Mock::ok();
    let rig = rig_for(&mock);
    assert!(rig.env.keys().all(|name| !name.contains("DBUS") && !name.contains("DISPLAY")));
    fails(rig.esclusa(&["vault", "keychain", "on"]), 2, "no D-Bus session");
    assert_eq!(rig.ok(&["vault", "keychain"]), "off\n");
    rig.ok(&["stop"]);
    rig.ok(&["unlock"]);
    assert_eq!(injected(&mut rig.shell(&[]), &mock), SECRET);
}

#[test]
fn the_keychain_unlocks_only_while_it_is_on_and_never_holds_the_passphrase() {
    let mock = Mock::ok();
    let mut rig = rig_for(&mock);
    let _desktop = Desktop::start(&mut rig);
    assert_eq!(items(&rig), "");
    rig.ok(&["vault", "keychain", "on"]);
    assert_eq!(rig.json(&["vault", "keychain", "on"])["keychain"], true);
    assert_eq!(items(&rig).matches("secret = ").count(), 1);
    assert!(!items(&rig).contains(PASSPHRASE));
    let on = fs::read(rig.state.join("keyring")).unwrap();
    rig.ok(&["stop"]);

    let file = unset(&mut rig, FILE);
    assert_eq!(injected(&mut rig.shell(&[]), &mock), SECRET);
    assert_eq!(rig.unattended(&[], "true").status, 0);
    rig.ok(&["lock"]);
    rig.ok(&["unlock"]);

    rig.env.extend(file);
    assert_eq!(rig.ok(&["vault", "keychain", "off"]), "off\n");
    assert_eq!(items(&rig), "");
    assert!(recorded(&rig).ends_with("the keychain is turned on\nthe keychain is turned off\n"));
    unset(&mut rig, FILE);
    fails(rig.esclusa(&["unlock"]), 1, "needs the passphrase");
    fs::write(rig.state.join("keyring"), on).unwrap();
    fails(rig.esclusa(&["unlock"]), 1, "has no item for this vault");
}

#[test]
fn the_keychain_changes_nothing_and_approves_nothing_even_in_the_same_terminal() {
    let mock = Mock::ok();
    let mut rig = rig_for(&mock);
    let _desktop = Desktop::start(&mut rig);
    rig.ok(&["vault", "keychain", "on"]);
    rig.ok(&["stop"]);
    unset(&mut rig, FILE);
    let mut agent = rig.shell(&[]);
    agent.begin(&format!("curl -sS -d x {}", mock.url("b.test", "/")));
    let (card, policy) = (rig.next_card(), path(&rig, "policy.toml"));
    let id = card["id"].as_str().unwrap();
    for command in [
        &["approve", id][..],
        &["secret", "rm", "a"],
        &["policy", "apply", &policy],
        &["vault", "recovery-key"],
        &["vault", "backup", &path(&rig, "backup")],
        &["audit", "activity"],
    ] {
        fails(rig.esclusa(command), 1, "needs the passphrase");
    }
    let script = format!("$0 unlock && $0 approve {id}");
    let mut terminal = Pty::start(&rig, &["sh", "-c", &script, rig.binary.to_str().unwrap()]);
    terminal.expect("esclusa passphrase:");
    assert_eq!(mock.connections(), 0);
    type_at(&terminal, "esclusa passphrase:", PASSPHRASE);
    assert_eq!((terminal.status(), agent.result().as_str()), (Some(0), "ok"));
}

#[test]
fn a_keychain_that_has_gone_falls_back_to_the_prompt_and_can_be_turned_off() {
    let mut rig = rig();
    rig.ok(&["init"]);
    let desktop = Desktop::start(&mut rig);
    rig.ok(&["vault", "keychain", "on"]);
    rig.ok(&["lock"]);
    drop(desktop);
    let file = unset(&mut rig, FILE);
    let planted = rig.work.join("secret-tool");
    fs::write(&planted, format!("#!/bin/sh\n: >{}\n", path(&rig, "ran"))).unwrap();
    fs::set_permissions(planted, fs::Permissions::from_mode(0o755)).unwrap();
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", rig.work.display()));
    let mut terminal = Pty::esclusa(&rig, &["unlock"]);
    terminal.expect("the keychain is out of reach");
    type_at(&terminal, "esclusa passphrase:", PASSPHRASE);
    assert_eq!(terminal.status(), Some(0));
    assert!(!rig.root.join("ran").exists());
    rig.env.extend(file);
    fails(rig.esclusa(&["vault", "keychain", "off"]), 0, "left for you to delete");
    assert_eq!(rig.ok(&["vault", "keychain"]), "off\n");
}

#[test]
fn a_restore_turns_the_keychain_off() {
    let mut rig = rig();
    rig.ok(&["init"]);
    let _desktop = Desktop::start(&mut rig);
    rig.ok(&["vault", "keychain", "on"]);
    rig.ok(&["vault", "backup", &path(&rig, "backup")]);
    assert_eq!(rig.files_holding(&rig.root.join("backup"), "keychain"), "");
    rig.ok(&["vault", "restore", &path(&rig, "backup")]);
    assert_eq!((rig.ok(&["vault", "keychain"]).as_str(), items(&rig).as_str()), ("off\n", ""));
}
