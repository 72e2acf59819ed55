//! strace kills the real process on entering its first, second, third… `write` or `fsync`. Each
//! change to a file or a folder is followed by one of those, so every state on the way is met.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::{net::UnixStream, process::ExitStatusExt},
    process::{Command, Stdio},
};

use esclusa_testkit::{PASSPHRASE, Rig, SECRET, wait_for};

use crate::{NEW, add, answer_with, fails, path, recover, rig, save};

fn doomed(rig: &Rig, call: &str, count: u32, flags: &[&str], args: &[&str]) -> Command {
    let mut command = rig.program("strace");
    command.args(["-o", "/dev/null", "-e", &format!("trace={call}")]).args(flags);
    command.args(["-e", &format!("inject={call}:signal=KILL:when={count}")]);
    command.arg(&rig.binary).args(args).stdin(Stdio::null());
    command
}

/// Whether it was killed, and what it printed.
fn run(rig: &Rig, call: &str, count: u32, args: &[&str]) -> (bool, String) {
    let done = doomed(rig, call, count, &[], args).output().unwrap();
    let killed = done.status.signal() == Some(9);
    assert!(killed || done.status.success(), "{done:?}");
    (killed, String::from_utf8(done.stdout).unwrap())
}

/// `attempt` says whether it was killed, and whether the change was made.
fn at_every_step(rig: &Rig, mut attempt: impl FnMut(&str, u32) -> (bool, bool)) {
    let mut outcomes = BTreeSet::new();
    for call in ["write", "fsync"] {
        for count in 1.. {
            eprintln!("a kill at {call} {count}");
            let (killed, changed) = attempt(call, count);
            assert_eq!(drafts(&rig.state), 0);
            if !killed {
                assert!(changed);
                break;
            }
            outcomes.insert(changed);
        }
    }
    assert_eq!(outcomes.len(), 2, "kills fell both before and after the change");
}

fn drafts(folder: &std::path::Path) -> usize {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with(".draft-")).count()
}

#[test]
fn a_kill_while_a_secret_is_added_loses_nothing() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let mut before = rig.ok(&["secret", "list"]);
    at_every_step(&rig, |call, count| {
        rig.ok(&["stop"]);
        let mut daemon = doomed(&rig, call, count, &["-f"], &["daemon"]).spawn().unwrap();
        wait_for("the daemon", || {
            let listens = UnixStream::connect(rig.state.join("run/control.sock")).is_ok();
            (listens || daemon.try_wait().unwrap().is_some()).then_some(())
        });
        let name = format!("{call}-{count}");
        let added = rig.feed(&["secret", "add", &name], SECRET).status == 0;
        rig.ok(&["stop"]);
        let killed = !daemon.wait().unwrap().success();
        let after = rig.ok(&["secret", "list"]);
        assert!(after.lines().filter(|it| *it != name).eq(before.lines()), "{after}");
        let changed = after != before;
        assert!(changed || !added);
        before = after;
        (killed, changed)
    });
    rig.ok(&["audit", "verify"]);
}

#[test]
fn a_kill_while_the_passphrase_changes_leaves_exactly_one_that_works() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let (mut old, mut new) = (PASSPHRASE, NEW);
    at_every_step(&rig, |call, count| {
        answer_with(&rig, old);
        let file = save(&rig, "new", new);
        let (killed, _) =
            run(&rig, call, count, &["vault", "passphrase", "--new-passphrase-file", &file]);
        let [old_works, new_works] = [old, new].map(|passphrase| {
            answer_with(&rig, passphrase);
            let done = rig.feed(&["secret", "add", "b"], SECRET);
            assert!(done.status == 0 || done.err.contains("passphrase is wrong"), "{done:?}");
            done.status == 0
        });
        assert_ne!(old_works, new_works);
        assert_eq!(rig.ok(&["secret", "list"]), "a\nb\n");
        if new_works {
            (old, new) = (new, old);
        }
        (killed, new_works)
    });
}

#[test]
fn a_kill_while_a_recovery_key_is_made_leaves_the_former_or_the_one_shown() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let mut key = rig.ok(&["vault", "recovery-key"]);
    at_every_step(&rig, |call, count| {
        let (killed, shown) = run(&rig, call, count, &["vault", "recovery-key"]);
        let former = recover(&rig, &key, PASSPHRASE);
        let changed = former.status != 0;
        if changed {
            fails(former, 1, "of another time");
            assert_eq!(recover(&rig, &shown, PASSPHRASE).status, 0);
            key = shown;
        }
        (killed, changed)
    });
    assert_eq!(rig.ok(&["secret", "list"]), "a\n");
}

#[test]
fn a_kill_during_a_restore_leaves_one_whole_vault_and_keeps_the_other() {
    let (rig, other) = (rig(), rig());
    add(&rig, "a", SECRET);
    add(&other, "b", SECRET);
    let [mut here, mut coming] = [&rig, &other].map(|rig| {
        rig.ok(&["vault", "backup", &path(rig, "backup")]);
        (rig.ok(&["secret", "list"]), path(rig, "backup"))
    });
    at_every_step(&rig, |call, count| {
        rig.ok(&["stop"]);
        let files = ["vault", "keyring", "checkpoints/key"];
        let before = files.map(|name| fs::read(rig.state.join(name)).ok());
        let (killed, _) = run(&rig, call, count, &["vault", "restore", &coming.1]);
        let found = rig.ok(&["secret", "list"]);
        let changed = found == coming.0;
        if changed {
            std::mem::swap(&mut here, &mut coming);
            let mut folders = fs::read_dir(&rig.state).unwrap().map(|it| it.unwrap().path());
            assert!(folders.any(|it| files.map(|name| fs::read(it.join(name)).ok()) == before));
        }
        assert_eq!(found, here.0);
        rig.ok(&["audit", "verify"]);
        (killed, changed)
    });
}

#[test]
fn a_kill_during_a_backup_leaves_a_whole_file_or_none() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let file = path(&rig, "backup");
    at_every_step(&rig, |call, count| {
        let (killed, _) = run(&rig, call, count, &["vault", "backup", &file]);
        let made = rig.root.join("backup").exists();
        if made {
            esclusa_vault::Backup::inspect(file.as_ref()).unwrap();
            assert_eq!(drafts(&rig.root), 0);
            fs::remove_file(&file).unwrap();
        }
        (killed, made)
    });
}
