use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use esclusa_testkit::{Mock, PASSPHRASE, Rig, SECRET};

use crate::{
    NEW, add, answer_with, change_passphrase, fails, injected, path, recorded, rig, rig_for, save,
};

fn back_up(rig: &Rig, name: &str) -> String {
    rig.ok(&["vault", "backup", &path(rig, name)]);
    path(rig, name)
}

/// Where the former vault went.
#[track_caller]
fn restore_over(rig: &Rig, file: &str) -> PathBuf {
    rig.json(&["vault", "restore", file])["replaced"].as_str().unwrap().into()
}

fn secrets_in(home: &std::path::Path, passphrase: &str) -> String {
    let mut reader = rig();
    reader.env.insert("ESCLUSA_HOME".into(), home.display().to_string());
    answer_with(&reader, passphrase);
    reader.ok(&["secret", "list"])
}

#[test]
fn a_backup_brings_secrets_and_policy_to_a_fresh_machine() {
    let mock = Mock::ok();
    let (old, fresh) = (rig_for(&mock), rig());
    let file = back_up(&old, "vault backup");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let bytes = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
    assert!(bytes.starts_with("esclusa-backup 1\n"));
    assert!(!bytes.contains(SECRET) && !bytes.contains("a.test"));

    let report = fresh.json(&["vault", "restore", &file]);
    assert!(report["secrets"] == 1 && report["replaced"].is_null(), "{report}");
    assert_eq!(injected(&mut fresh.shell(&[]), &mock), SECRET);
    let copy = fs::read_to_string(fresh.state.join("policy.toml")).unwrap();
    assert_eq!(copy, old.ok(&["policy", "show"]));
    assert!(recorded(&old).starts_with("a backup was written to"));
    assert!(recorded(&fresh).starts_with("restored"));
}

#[test]
fn a_backup_replaces_nothing_and_leaves_a_locked_vault_locked() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let backup = |file: &str| rig.esclusa(&["vault", "backup", file]);
    let taken = save(&rig, "taken", "someone's work");
    fails(backup(&taken), 2, "choose another name");
    assert_eq!(fs::read_to_string(taken).unwrap(), "someone's work");
    fails(backup(&path(&rig, "no/folder")), 2, "does not exist");
    fails(backup(&path(&rig, "state/inside")), 2, "lost with the vault");
    rig.ok(&["lock"]);
    back_up(&rig, "backup");
    assert_eq!(rig.json(&["status"])["locked"], true);
}

#[test]
fn a_log_that_cannot_be_continued_does_not_stop_a_backup() {
    let rig = rig();
    add(&rig, "a", SECRET);
    rig.ok(&["stop"]);
    fs::remove_file(rig.state.join("checkpoints/checkpoint")).unwrap();
    fails(rig.esclusa(&["vault", "backup", &path(&rig, "backup")]), 0, "not in the log");
    assert!(restore_over(&rig, &path(&rig, "backup")).join("audit").exists());
    assert_eq!(rig.ok(&["secret", "list"]), "a\n");
}

#[test]
fn a_backup_is_whole_while_the_daemon_writes() {
    let (rig, done) = (rig(), AtomicBool::new(false));
    add(&rig, "a", SECRET);
    let backups = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                add(&rig, "b", "dummy-second-value");
            }
        });
        let backups = ["1", "2", "3"].map(|it| rig.esclusa(&["vault", "backup", &path(&rig, it)]));
        done.store(true, Ordering::Relaxed);
        backups
    });
    assert!(backups.iter().all(|it| it.out.starts_with("wrote and checked")), "{backups:?}");
    restore_over(&rig, &path(&rig, "3"));
    assert_eq!(rig.ok(&["secret", "list"]), "a\nb\n");
}

#[test]
fn a_restore_keeps_what_it_replaces_and_continues_its_own_log() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let file = back_up(&rig, "backup");
    add(&rig, "b", "dummy-second-value");
    change_passphrase(&rig, NEW);
    fails(rig.esclusa(&["vault", "restore", &file]), 1, "of its own time");
    let agent = rig.shell(&[]);
    answer_with(&rig, PASSPHRASE);
    fails(rig.esclusa(&["vault", "restore", &file]), 2, "sessions that are running");
    drop(agent);
    esclusa_testkit::wait_for("its end", || (rig.json(&["status"])["sessions"] == 0).then_some(()));

    let kept = restore_over(&rig, &file);
    assert_eq!(rig.ok(&["secret", "list"]), "a\n");
    assert_eq!(secrets_in(&kept, NEW), "a\nb\n");
    assert!(recorded(&rig).contains("the passphrase is changed\nrestored"));
    rig.ok(&["audit", "verify"]);
    fs::copy(kept.join("vault"), rig.state.join("vault")).unwrap();
    fails(rig.esclusa(&["unlock"]), 2, "vault accept");
}

#[test]
fn another_vaults_backup_starts_a_new_log_and_keeps_the_former() {
    let (rig, other) = (rig(), rig());
    add(&rig, "a", SECRET);
    add(&other, "b", "dummy-second-value");
    let log_key = |rig: &Rig| rig.json(&["audit", "verify"])["key"].as_str().unwrap().to_owned();
    let former = log_key(&rig);
    let kept = restore_over(&rig, &back_up(&other, "backup"));
    assert_eq!((rig.ok(&["secret", "list"]), log_key(&rig)), ("b\n".into(), log_key(&other)));
    assert_eq!(fs::read_to_string(kept.join("checkpoints/key")).unwrap().trim(), former);
    assert_eq!(secrets_in(&kept, PASSPHRASE), "a\n");
}

#[test]
fn the_recovery_key_restores_over_damaged_files() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let key = save(&rig, "key", rig.ok(&["vault", "recovery-key"]));
    let file = back_up(&rig, "backup");
    rig.ok(&["stop"]);
    for name in ["vault", "keyring", "vault-mark", "replacement"] {
        fs::write(rig.state.join(name), "rubbish").unwrap();
    }
    answer_with(&rig, NEW);
    fails(rig.esclusa(&["unlock"]), 2, "esclusa vault restore");
    let new = save(&rig, "new", NEW);
    rig.ok(&[
        "vault",
        "restore",
        &file,
        "--recovery-key-file",
        &key,
        "--new-passphrase-file",
        &new,
    ]);
    rig.ok(&["stop"]);
    assert_eq!(rig.ok(&["secret", "list"]), "a\n");
    assert_eq!(rig.files_holding(&rig.state, "rubbish").lines().count(), 4);
}

#[test]
fn a_bad_backup_is_named_as_such_and_changes_nothing() {
    let rig = rig();
    add(&rig, "a", SECRET);
    let good = fs::read(back_up(&rig, "backup")).unwrap();
    let before = (fs::read(rig.state.join("vault")).unwrap(), rig.json(&["status"]));
    let edited = |at: usize, flip: u8| {
        let mut bytes = good[..good.len() - 32].to_vec();
        bytes[at] ^= flip;
        bytes.extend(blake3::hash(&bytes).as_bytes());
        bytes
    };
    let salt = memchr::memmem::find(&good, b"proof_salt").unwrap() + 13;
    let another_digit = good[salt] ^ if good[salt] == b'0' { b'1' } else { b'0' };
    for (bytes, words) in [
        (Vec::new(), "not a whole esclusa backup"),
        (good[..good.len() - 1].to_vec(), "not a whole esclusa backup"),
        (before.0.clone(), "another kind of file"),
        (edited(good.len() - 40, 1), "it was edited"),
        (edited(salt, another_digit), "it was edited"),
        (edited("esclusa-backup ".len(), b'1' ^ b'2'), "newer esclusa"),
    ] {
        fails(rig.esclusa(&["vault", "restore", &save(&rig, "bad", bytes)]), 2, words);
    }
    fails(rig.esclusa(&["vault", "restore", "nowhere"]), 2, "no such file");
    assert_eq!((fs::read(rig.state.join("vault")).unwrap(), rig.json(&["status"])), before);
}
