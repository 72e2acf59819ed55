//! Standard input is part of what is approved.

use esclusa_testkit::{SECRET, wait_for};

use crate::{
    support::{inside, noise, write},
    world::{STATUS, World, field, has, id, reads, rows, shaped_text, tried},
};

const TAKES_INPUT: &str = r#"commands = [
  { match = "dd status=none of={name}", class = "mutate", target = "file/{name}", stdin = true },
  { match = "dd status=none of=shared", class = "disclose" },
]"#;
const WAITS: &str = "echo up; cat > got";

#[test]
fn a_card_shows_the_input_and_an_approval_covers_that_input_alone() {
    let World { rig, host } = World::new("");
    let mut shell = rig.shell(&[]);
    write(&rig.work, "shown", "touch shown\necho done");
    shell.run("ssh app sh < shown > /dev/null 2>&1 & caller=$!");
    assert_eq!(field(&rig.next_card(), "input"), "touch shown\necho done");
    shell.run("kill $caller; wait");
    rig.answer(&["approve"]);

    shell.begin("echo touch swapped | ssh app sh");
    rig.answer(&["deny"]);
    has(&shell.result(), &["denied-by-person"]);
    assert_eq!(host.commands(), 0);
    assert_eq!(shell.run("ssh app sh < shown"), "done");
    assert_eq!(rows(&rig).pop().unwrap()["request"]["body"]["start"], "touch shown\necho done");
}

#[test]
fn a_large_input_is_read_to_its_end_before_the_card_and_comes_back_whole() {
    let World { rig, host } = World::new("");
    let text = hex::encode(noise(4 << 20));
    write(&rig.work, "large", &text);
    let mut shell = rig.shell(&[]);
    shell.begin(&format!("ssh app cat < large | cmp - large{STATUS}"));
    let card = rig.next_card();
    has(&field(&card, "input"), &["CUT", "8388608 bytes", &blake3::hash(text.as_bytes()).to_hex()]);
    assert!(rig.ok(&["pending", id(&card), "--body"]) == text);
    assert_eq!(host.attempts(), 0);
    rig.answer(&["approve"]);
    assert_eq!(shell.result(), "status 0");
}

#[test]
fn input_that_comes_late_is_an_action_of_its_own() {
    let World { rig, host } = World::new(&reads(&[WAITS]));
    let mut shell = rig.shell(&[]);
    for (answer, status, got) in [("deny", "status 255", ""), ("approve", "status 0", "late\n")] {
        // The input waits for the command's first line.
        shell.begin(&format!(
            "rm -f pipe; mkfifo pipe
            {{ read line < pipe; echo late; }} | ssh app '{WAITS}' > pipe{STATUS}"
        ));
        let card = rig.answer(&[answer]);
        assert_eq!(field(&card, "input").trim(), "late");
        has(&field(&card, "running"), &["came later"]);
        has(&shell.result(), &[status]);
        assert_eq!(host.file("got").unwrap(), got.as_bytes());
    }
}

#[test]
fn an_input_that_stays_open_and_empty_holds_nothing_up() {
    let World { rig, .. } = World::new(&reads(&["echo read"]));
    let mut shell = rig.shell(&[]);
    shell.run("mkfifo idle");
    assert_eq!(
        shell.run("ssh app echo read 0<> idle; echo x | ssh -n app echo read"),
        "read\nread"
    );
    shell.begin("ssh app echo asked 0<> idle");
    assert_eq!(field(&rig.answer(&["approve"]), "input"), "none");
    assert_eq!(shell.result(), "asked");
}

#[test]
fn a_class_holds_with_input_only_where_its_strictest_line_says_so() {
    let World { rig, host } = World::new(TAKES_INPUT);
    let flags = ["--allow", "app:file/*"];
    inside(&rig, &flags, "echo rain | ssh app dd status=none of=notes");
    assert_eq!(host.file("notes").unwrap(), b"rain\n");
    let said = tried(&rig, &flags, "echo rain | ssh app dd status=none of=shared");
    has(&said, &["needs-approval", "does not say"]);
    assert_eq!(host.file("shared"), None);
}

#[test]
fn input_with_a_secret_or_over_the_limit_never_reaches_the_host() {
    let World { rig, host } = World::new(&format!("{TAKES_INPUT}\n[limits]\nupload_mib = 1"));
    let mut shell = rig.shell(&["--unattended", "--allow", "app:file/*"]);
    let start = "-".repeat(300_000);
    for (input, words) in [
        (format!("{start}{SECRET}"), "secret-in-request"),
        (format!("{start} {}", shaped_text()), "shaped like a secret"),
        (start.repeat(4), "too-large"),
    ] {
        write(&rig.work, "input", input);
        let said = shell.run(&format!("ssh app dd status=none of=got < input{STATUS}"));
        has(&said, &[words, "status 255"]);
        assert_eq!(host.file("got").unwrap_or_default(), b"");
    }
}

#[test]
fn input_whose_sender_dies_is_not_taken_for_whole() {
    let World { rig, host } = World::new("");
    let mut shell = rig.shell(&[]);
    // More than every buffer on the way holds, so the gateway has begun to read.
    shell.run("mkfifo pipe; ssh app 'cat > got' 0<> pipe & head -c 8000000 /dev/zero > pipe");
    shell.run("kill -9 $!; wait");
    assert_eq!(shell.run("ssh x.test true 2> /dev/null"), "");
    wait_for("the later refusal", || rows(&rig).pop());
    assert_eq!((rig.cards().len(), host.attempts()), (0, 0));
}
