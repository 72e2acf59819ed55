//! What comes back from a command, and what the log keeps of it.

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_testkit::SECRET;

use crate::{
    support::{inside, noise, write},
    world::{STATUS, World, has, peak_mib, reads, rows, tried},
};

#[test]
fn both_streams_and_the_exit_status_are_the_commands_own() {
    let commands = ["echo out; echo err >&2; exit 7", "cat binary", "kill -TERM $$"];
    let World { rig, host } = World::new(&reads(&commands));
    [&host.home, &rig.work].iter().for_each(|folder| write(folder, "binary", noise(1 << 20)));
    let done = rig.unattended(&[], &format!("ssh app '{}' 2> err", commands[0]));
    assert_eq!((done.status, &*done.out), (7, "out\n"));
    assert_eq!(inside(&rig, &[], "ssh app cat binary | cmp - binary; cat err"), "err");
    let killed = tried(&rig, &[], &format!("ssh -v app 'kill -TERM $$'{STATUS}"));
    has(&killed, &["exit-signal", "status 255"]);

    let rows = rows(&rig);
    assert_eq!(rows[0]["request"]["command"], commands[0]);
    assert_eq!(rows[0]["status"], 7);
    has(rows[0]["recording"]["text"].as_str().unwrap(), &["out\n", "err\n"]);
    has(&rows[2].to_string(), &["failed", "signal TERM"]);
}

#[test]
fn output_arrives_while_the_command_runs() {
    let command = "echo first; until [ -e go ]; do sleep 0.05; done; echo second";
    let World { rig, host } = World::new(&reads(&[command]));
    let mut shell = rig.shell(&[]);
    shell.begin(&format!("ssh app '{command}'"));
    assert_eq!(shell.line(), "first");
    write(&host.home, "go", "");
    assert_eq!(shell.result(), "second");
}

#[test]
fn a_secret_in_a_commands_output_is_masked_there_and_in_its_sealed_recording() {
    let command = "cat settings; cat settings >&2";
    let World { rig, host } = World::new(&reads(&[command]));
    let forms = [SECRET.into(), hex::encode(SECRET), BASE64_STANDARD.encode(SECRET)];
    write(&host.home, "settings", format!("plain-setting\n{}\n", forms.join("\n")));
    let printed = tried(&rig, &[], &format!("ssh app '{command}'"));
    let recorded = rows(&rig)[0]["recording"]["text"].as_str().unwrap().to_owned();
    for text in [printed, recorded] {
        let masked = format!("plain-setting\n{}\n", "*".repeat(SECRET.len()));
        assert_eq!(text.matches(&masked).count(), 2, "{text}");
        assert!(!forms.iter().any(|form| text.contains(form)), "{text}");
    }
    assert_eq!(rig.files_holding(&rig.state, "plain-setting"), "");
}

#[test]
fn huge_output_for_a_slow_reader_takes_little_memory_and_is_recorded_as_cut() {
    let command = "echo start; head -c 200000000 /dev/zero; echo end; exit 3";
    let World { rig, .. } = World::new(&reads(&[command]));
    let before = peak_mib(&rig);
    let script = format!("{{ ssh app '{command}'{STATUS} >&2; }} | {{ sleep 3; wc -c; }}");
    assert_eq!(tried(&rig, &[], &script), "status 3\n200000010");
    let after = peak_mib(&rig);
    assert!(after < before.max(100) + 20, "from {before} to {after} MiB");

    let recording = &rows(&rig)[0]["recording"];
    let (text, gap) = (recording["text"].as_str().unwrap(), "\n[199967242 bytes are left out]\n");
    assert!(text.starts_with("start\n") && text.contains(gap) && text.ends_with("end\n"));
    assert_eq!(text.len(), (32 << 10) + gap.len());
    assert_eq!((&recording["cut"], &recording["length"]), (&true.into(), &200_000_010.into()));
}

#[test]
fn output_over_the_limit_ends_in_an_error() {
    let World { rig, .. } = World::new(&(reads(&["yes"]) + "[limits]\ndownload_mib = 1"));
    has(&tried(&rig, &[], &format!("ssh app yes > out{STATUS}")), &["too-large", "status 255"]);
    assert!(rig.work.join("out").metadata().unwrap().len() <= 1 << 20);
}
