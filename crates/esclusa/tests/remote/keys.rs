//! The keys that log in.

use std::fs;

use esclusa_testkit::{Pty, Rig};

use crate::{
    support::{inside, outside},
    world::{STATUS, World, has, reads, store, tried, user},
};

const WHO: &str = "ssh app whoami";

/// Makes it the only key that the host takes, and returns its file's text.
fn new_key(rig: &Rig, flags: &str) -> String {
    outside(rig, &format!("cd ..; rm key; ssh-keygen -q -f key {flags}; cp key.pub authorized"));
    fs::read_to_string(rig.root.join("key")).unwrap()
}

#[test]
fn every_type_and_format_of_key_logs_in_however_its_file_was_saved() {
    let World { rig, host } = World::new(&reads(&["whoami"]));
    let kinds = [
        "-t ed25519",
        "-t ecdsa -b 256",
        "-t ecdsa -b 384 -m PEM",
        "-t ecdsa -b 521",
        "-t ecdsa -b 256 -m PKCS8",
        "-t rsa -b 2048",
        "-t rsa -b 2048 -m PEM",
        "-t rsa -b 2048 -m PKCS8",
    ];
    for kind in kinds {
        let key = new_key(&rig, &format!("-N '' {kind}"));
        for text in [format!("\u{feff}{}\r\n", key.replace('\n', "\r\n")), key] {
            store(&rig, "key", &text);
            assert_eq!(tried(&rig, &[], WHO), "deploy", "{kind}");
        }
    }
    assert_eq!(host.logins(), 2 * kinds.len());
}

#[test]
fn a_keys_passphrase_is_read_from_a_file_and_a_wrong_one_stores_nothing() {
    let World { rig, .. } = World::new(&reads(&["whoami"]));
    let file = rig.root.join("words");
    let add = ["secret", "add", "key", "--key-passphrase-file", file.to_str().unwrap()];
    fs::write(&file, "\u{feff}open sesame\r\n").unwrap();
    for kind in ["-t ed25519", "-t rsa -b 2048 -m PEM", "-t ecdsa", "-t rsa -b 2048 -m PKCS8"] {
        let key = new_key(&rig, &format!("-N 'open sesame' -a 1 {kind}"));
        let done = rig.feed(&add, &format!("\u{feff}{}", key.replace('\n', "\r\n")));
        assert_eq!(done.status, 0, "{kind}: {done:?}");
        assert_eq!(tried(&rig, &[], WHO), "deploy", "{kind}");
    }

    outside(&rig, "ssh-keygen -q -t ed25519 -a 1 -N 'other words' -f ../other");
    let other = fs::read_to_string(rig.root.join("other")).unwrap();
    has(&rig.feed(&add, &other).err, &["does not open the key"]);
    has(&rig.feed(&add[..3], &other).err, &["--key-passphrase-file"]);
    assert_eq!(inside(&rig, &[], WHO), "deploy");
}

#[test]
fn a_keys_passphrase_is_asked_for_at_a_terminal() {
    let World { rig, .. } = World::new(&reads(&["whoami"]));
    new_key(&rig, "-t ed25519 -a 1 -N 'open sesame'");
    let add = format!("{} secret add key < ../key", rig.binary.display());
    let mut terminal = Pty::start(&rig, &["sh", "-c", &add]);
    terminal.expect("Passphrase of the key");
    // The prompt is written a moment before the terminal is ready.
    std::thread::sleep(std::time::Duration::from_millis(150));
    terminal.send("open sesame\r");
    assert_eq!(terminal.status(), Some(0), "{}", terminal.screen());
    assert_eq!(inside(&rig, &[], WHO), "deploy");
}

#[test]
fn a_key_that_is_public_unwelcome_or_missing_gets_an_error_that_says_what_to_do() {
    let World { rig, host } = World::new(&reads(&["whoami"]));
    let public = fs::read_to_string(rig.root.join("key.pub")).unwrap();
    has(&rig.feed(&["secret", "add", "key"], &public).err, &["not its .pub"]);

    fs::write(rig.root.join("authorized"), "").unwrap();
    let script = format!("{WHO}{STATUS}");
    has(&tried(&rig, &[], &script), &["does not accept", "authorized_keys", "status 255"]);
    rig.ok(&["secret", "rm", "key"]);
    has(&tried(&rig, &[], &script), &["missing-secret", "secret add key", "status 255"]);
    assert_eq!(host.commands(), 0);
}

#[test]
fn a_key_can_come_from_a_command_and_can_need_a_yes_for_every_use() {
    let world = World::of(user());
    world.rig.ok(&["secret", "rm", "key"]);
    let credential = format!(
        "[credential.key]\nkind = \"ssh-key\"\nconfirm = \"always\"\ncommand = [\"cat\", {:?}]",
        world.rig.root.join("key")
    );
    let World { rig, host } = world.with(&(reads(&["whoami"]) + &credential));
    let mut shell = rig.shell(&[]);
    shell.begin(WHO);
    rig.answer(&["approve"]);
    assert_eq!(shell.result(), "deploy");
    shell.begin(WHO);
    rig.answer(&["deny"]);
    has(&shell.result(), &["denied-by-person"]);
    assert_eq!(host.commands(), 1);
}

#[test]
fn the_key_is_nowhere_inside_and_in_no_programs_arguments_as_root_or_unprivileged() {
    for rig in [user(), user().unprivileged()] {
        let World { rig, .. } = World::of(rig).with(&reads(&["echo up; cat", "cat ../../key"]));
        let key = fs::read_to_string(rig.root.join("key")).unwrap();
        let mut shell = rig.shell(&[]);
        // `ssh` makes its streams non-blocking, so it must not share the shell's.
        shell.run("mkfifo pipe; sleep 600 | ssh app 'echo up; cat' > pipe 2>&1 & read line < pipe");
        let saw = shell.run(
            "ssh app 'cat ../../key'; env; ssh-add -L; ssh -G app
            cat ../key ~/.ssh/* /etc/ssh/* /run/esclusa/known_hosts /proc/[0-9]*/environ /proc/[0-9]*/cmdline",
        );
        has(&saw, &["****", "proxycommand"]);
        let daemon = &rig.json(&["status"])["pid"];
        // A thread may end while its file is read.
        let started = format!("cat /proc/{daemon}/task/*/children || test -d /proc/{daemon}");
        assert_eq!(outside(&rig, &started), "", "the daemon hands the key to no program");
        // The lines before it are much the same in every key.
        let private = key.lines().nth(4).unwrap();
        assert!(!saw.contains(private) && !saw.contains("SSH_AUTH_SOCK="));
        assert_eq!(rig.files_holding(&rig.state, private), "");
    }
}
