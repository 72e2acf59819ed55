use esclusa_testkit::Pty;

use super::*;
use crate::asking::{QUESTION, at_keyboard, reply};

/// `open` has a key with no passphrase, `a` and `b` one with, and `c` lies behind `a`.
fn with_a_locked_key() -> Rig {
    let rig = with_config(
        "Host open\nHost a b\n IdentityFile ~/.ssh/locked\nHost c\n ProxyJump a\nHost *\n User u\n",
    );
    key(&rig, "locked", &["-N", "open sesame", "-a", "1"]);
    rig
}

#[test]
fn only_a_yes_changes_anything_and_a_second_run_finds_nothing_new() {
    let rig = with_config("Host a\n User u\n");
    let files = || ["id_ed25519", "config"].map(|name| read(dot_ssh(&rig, name)));
    let before = files();
    let shown = import_ssh(&rig, &["--dry-run"]).out;
    assert!(shown.contains("[ssh.a]") && shown.contains("~/.ssh/id_ed25519"), "{shown}");
    assert_eq!(import_ssh(&rig, &[]).status, 1);
    assert!(!rig.state.exists());
    assert_eq!(report(&rig, &["--ssh", "--yes"])["imported"], true);
    assert!(holds(&rig, "ssh-id-ed25519", &before[0]));
    let again = import_ssh(&rig, &[]);
    assert!(again.status == 0 && again.out.contains("nothing new"), "{again:?}");
    assert_eq!(offered(&rig, &["u@b.test"]), ["b.test u@b.test:22 ssh-id-ed25519"]);
    assert_eq!(files(), before);
}

#[test]
fn a_wrong_passphrase_leaves_out_only_its_hosts_and_a_key_is_stored_once() {
    let rig = with_a_locked_key();
    let (file, flags) = (rig.root.join("phrase"), ["--yes", "--key-passphrase-file", "../phrase"]);
    write(&file, "wrong\n");
    let done = import_ssh(&rig, &flags);
    assert!(done.status == 1 && done.err.contains("c: left out"), "{done:?}");
    assert_eq!(stored(&rig), ["open u@open:22 ssh-id-ed25519"]);
    write(&file, "\u{feff}open sesame\r\n");
    assert_eq!(import_ssh(&rig, &[&flags[..], &["a"]].concat()).status, 0);
    assert_eq!(import_ssh(&rig, &flags).status, 0);
    assert_eq!(stored(&rig)[..2], ["a u@a:22 ssh-locked", "b u@b:22 ssh-locked"]);
    assert_eq!(secrets(&rig), ["ssh-id-ed25519", "ssh-locked"]);
    assert_eq!(import_ssh(&rig, &[]).status, 0);
}

#[test]
fn a_passphrase_is_asked_for_once_and_only_after_the_yes() {
    let rig = with_a_locked_key();
    let mut pty = Pty::esclusa(&rig, &["import", "--ssh"]);
    assert!(!pty.expect(QUESTION).contains("Passphrase"));
    pty.send("y\r");
    reply(&pty, "Passphrase of the key ~/.ssh/locked", "open sesame");
    pty.expect("imported open, a, b, c");
    assert_eq!(pty.status(), Some(0));
}

#[test]
fn a_plain_import_and_the_first_run_only_mention_the_hosts() {
    let mut rig = with_config("Host *\n User u\n");
    assert!(!import(&rig, &[]).out.contains("--ssh"));
    write(dot_ssh(&rig, "config"), "Host a\n");
    let script = r#""$0" run -- true; "$0" run -- true"#;
    let screen = at_keyboard(&mut rig, script).expect("all done");
    assert_eq!(screen.matches("import --ssh").count(), 1, "{screen}");
    assert_eq!(import(&rig, &["--yes"]).out.matches("--ssh").count(), 1);
    assert_eq!(secrets(&rig), [""; 0]);
}

#[test]
fn older_key_formats_are_taken_and_a_second_key_is_pointed_out() {
    let rig = with_config("Host a\nHost b\n IdentityFile ~/.ssh/old\nHost *\n User u\n");
    key(&rig, "id_rsa", &["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "open sesame"]);
    key(&rig, "old", &["-t", "ecdsa", "-m", "PKCS8"]);
    write(rig.root.join("phrase"), "open sesame");
    let done = import_ssh(&rig, &["--yes", "--key-passphrase-file", "../phrase"]);
    assert!(done.status == 0 && done.out.contains("would try ~/.ssh/id_ed25519 next"), "{done:?}");
    assert_eq!(stored(&rig), ["a u@a:22 ssh-id-rsa", "b u@b:22 ssh-old"]);
}
