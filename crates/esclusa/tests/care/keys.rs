use std::fs;

use esclusa_testkit::{Mock, PASSPHRASE, Pty, SECRET};

use crate::{
    NEW, add, answer_with, change_passphrase, fails, injected, recorded, recover, rig, rig_for,
    save,
};

#[test]
fn the_old_passphrase_stops_at_once_and_sessions_go_on() {
    let mock = Mock::ok();
    let rig = rig_for(&mock);
    let mut agent = rig.shell(&[]);
    let new = save(&rig, "new", format!("\u{feff}{NEW} \r\n\r\n"));
    let done = rig.esclusa(&["vault", "passphrase", "--new-passphrase-file", &new]);
    assert!(done.status == 0 && done.err.contains("earlier backup"), "{done:?}");
    for command in [&["secret", "rm", "a"][..], &["unlock"], &["audit", "activity"]] {
        fails(rig.esclusa(command), 1, "the passphrase is wrong");
    }
    assert_eq!(injected(&mut agent, &mock), SECRET);
    answer_with(&rig, NEW);
    add(&rig, "b", "dummy-second-value");
    assert_eq!(recorded(&rig), "the passphrase is changed\n");
    assert_eq!(rig.ok(&["secret", "list"]), "a\nb\n");
}

#[test]
fn a_change_that_is_refused_leaves_the_keyring_alone() {
    let rig = rig();
    fails(rig.esclusa(&["vault", "passphrase"]), 2, "run `esclusa init`");
    rig.ok(&["init"]);
    let before = fs::read(rig.state.join("keyring")).unwrap();
    let change = |new: &str| {
        rig.esclusa(&["vault", "passphrase", "--new-passphrase-file", &save(&rig, "new", new)])
    };
    fails(change("short"), 2, "shorter than 8");
    fails(change(" \n"), 2, "empty");
    fails(change(PASSPHRASE), 2, "already");
    fails(rig.esclusa(&["vault", "passphrase"]), 1, "--new-passphrase-file");
    fails(recover(&rig, "what key?", NEW), 1, "not a recovery key");
    answer_with(&rig, "not the passphrase");
    fails(change(NEW), 1, "wrong");
    fails(rig.esclusa(&["vault", "recovery-key"]), 1, "wrong");
    assert_eq!(fs::read(rig.state.join("keyring")).unwrap(), before);
}

#[test]
fn a_recovery_key_sets_a_new_passphrase_while_the_daemon_runs() {
    let mock = Mock::ok();
    let rig = rig_for(&mock);
    let former = rig.ok(&["vault", "recovery-key"]);
    let key = rig.json(&["vault", "recovery-key"])["recovery_key"].as_str().unwrap().to_owned();
    assert_eq!(rig.files_holding(&rig.state, &key), "");
    change_passphrase(&rig, "soon to be forgotten");
    let mut agent = rig.shell(&[]);
    fails(recover(&rig, former, NEW), 1, "of another time");
    let slip = format!("{}{}", if key.starts_with('A') { 'B' } else { 'A' }, &key[1..]);
    fails(recover(&rig, slip, NEW), 1, "typing error");
    assert_eq!(recover(&rig, &key, NEW).status, 0);
    fails(rig.esclusa(&["secret", "rm", "a"]), 1, "wrong");
    answer_with(&rig, NEW);
    add(&rig, "b", "dummy-second-value");
    assert_eq!(injected(&mut agent, &mock), SECRET);
    assert!(recorded(&rig).ends_with("the passphrase is set with the recovery key\n"));
}

#[test]
fn a_recovery_key_is_taken_however_it_is_typed_or_saved() {
    let rig = rig();
    rig.ok(&["init"]);
    let key = rig.ok(&["vault", "recovery-key"]);
    let utf16 = format!("\u{feff}{key}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let typed = [
        key.to_lowercase().replace('0', "o").replace('1', "l").replace('-', ""),
        format!("\u{feff} {}\r\n", key.replace('-', " \r\n")),
        key.replace('-', "\u{2013}").replace('1', "I"),
    ];
    for variant in typed.map(String::into_bytes).into_iter().chain([utf16]) {
        let done = recover(&rig, &variant, NEW);
        assert_eq!(done.status, 0, "{done:?}");
    }
}

#[test]
fn a_recovery_key_that_cannot_be_shown_replaces_nothing() {
    let rig = rig();
    rig.ok(&["init"]);
    let key = rig.ok(&["vault", "recovery-key"]);
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let done = rig.command(&["vault", "recovery-key"]).stdout(full).output().unwrap();
    assert_eq!(done.status.code(), Some(2));
    assert_eq!(recover(&rig, key, NEW).status, 0);
}

#[test]
fn at_a_terminal_nothing_typed_is_shown_and_a_slip_changes_nothing() {
    let mut rig = rig();
    rig.ok(&["init"]);
    let key = rig.ok(&["vault", "recovery-key"]);
    let file = rig.env.remove("ESCLUSA_PASSPHRASE_FILE").unwrap();
    let talk = |command: &str, prompt: &str, answers: [&str; 3]| {
        let mut terminal = Pty::esclusa(&rig, &["vault", command]);
        for (prompt, answer) in [prompt, "new passphrase:", "Once more:"].into_iter().zip(answers) {
            crate::type_at(&terminal, prompt, answer);
        }
        let status = terminal.status();
        assert!(answers.iter().all(|answer| !terminal.screen().contains(answer)));
        status
    };
    assert_eq!(talk("passphrase", "passphrase:", [PASSPHRASE, NEW, "a slip of the hand"]), Some(2));
    assert_eq!(talk("passphrase", "passphrase:", [PASSPHRASE, NEW, NEW]), Some(0));
    assert_eq!(talk("recover", "Recovery key:", [key.trim(), "third time", "third time"]), Some(0));
    rig.env.insert("ESCLUSA_PASSPHRASE_FILE".into(), file);
    answer_with(&rig, "third time");
    rig.ok(&["unlock"]);
}
