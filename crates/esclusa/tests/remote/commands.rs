//! What a command's card shows, and how the policy classes it.

use esclusa_testkit::{Pty, SECRET};
use serde_json::json;

use crate::{
    support::{inside, outside, write},
    world::{STATUS, World, field, has, rows, shaped_text, tried, user},
};

const TEMPLATES: &str = r#"commands = [
  { match = "ls {names...}", class = "private-read" },
  { match = "ls private", class = "deny" },
  { match = "printf '[%s]' {words...}", class = "observe", args = { words = "text" } },
  { match = "touch {unit}", class = "mutate", target = "unit/{unit}", args = { unit = ["web", "worker"] } },
  { match = "rm {name}", class = "irreversible" },
  { match = "issue-token", class = "mint" },
  { exact = "echo one | wc -l", class = "observe" },
]"#;

#[test]
fn an_unknown_command_shows_where_and_what_and_runs_once_for_each_yes_as_root_or_unprivileged() {
    for rig in [user(), user().unprivileged()] {
        let World { rig, host } = World::of(rig).with("");
        let command = "echo \"two  words\" >> 'a file'\ncat a\\ file";
        write(&rig.work, "command", command);
        let mut shell = rig.shell(&["--allow", "app:*"]);
        let script = format!("ssh app \"$(cat command)\"{STATUS}");
        shell.begin(&script);
        let card = rig.next_card();
        let shown = ["class", "account", "host", "port", "input"].map(|it| field(&card, it));
        assert_eq!(shown, ["unknown", "deploy", "127.0.0.1 (app)", &host.port.to_string(), "none"]);
        assert_eq!(field(&card, "command"), command);
        assert_eq!(host.attempts(), 0);
        rig.answer(&["approve"]);
        assert_eq!(shell.result(), "two  words\nstatus 0");

        shell.begin(&script);
        rig.answer(&["deny"]);
        has(&shell.result(), &["denied-by-person", "status 255"]);
        assert_eq!(host.file("a file").unwrap(), b"two  words\n");
    }
}

#[test]
fn a_card_can_add_an_exact_line_which_names_that_command_alone() {
    let World { rig, .. } = World::new("");
    let mut shell = rig.shell(&[]);
    let command = r#"ssh app 'echo "a {b} \c" | tr a z'"#;
    shell.begin(command);
    rig.answer(&["approve", "--class", "private-read"]);
    let printed = shell.result();
    has(&printed, &["z {b}"]);
    has(&rig.ok(&["policy", "show"]), &["exact = "]);
    assert_eq!(inside(&rig, &[], command), printed);
    has(&tried(&rig, &[], &format!("{command} -s")), &["needs-approval"]);
}

#[test]
fn shell_text_after_an_allowed_command_is_never_that_command() {
    let World { rig, host } = World::new(TEMPLATES);
    write(&host.home, "notes", "");
    let mut shell = rig.shell(&["--unattended", "--allow", "app:*"]);
    for command in ["ls", "ls notes", " 'l's  \"notes\" "] {
        write(&rig.work, "command", command);
        assert_eq!(shell.run("ssh app \"$(cat command)\""), "notes");
    }
    for rest in [
        "; touch marker",
        "\ntouch marker",
        " && touch marker",
        " & touch marker",
        " | tee marker",
        " $(touch marker)",
        " \"$(touch marker)\"",
        " `touch marker`",
        " > marker",
        " <(touch marker)",
        " *",
        " ~",
        " $HOME",
        " -la",
        "blk",
    ] {
        write(&rig.work, "command", format!("ls{rest}"));
        has(&shell.run("ssh app \"$(cat command)\""), &["needs-approval", "does not say"]);
    }
    assert_eq!((host.commands(), host.file("marker")), (3, None));
}

#[test]
fn quoted_arguments_arrive_literally() {
    let World { rig, host } = World::new(TEMPLATES);
    write(&rig.work, "command", r#"printf '[%s]' 'a; touch marker' "b  c" '$(id)' \* é"#);
    let printed = inside(&rig, &[], "ssh app \"$(cat command)\"");
    assert_eq!(printed, "[a; touch marker][b  c][$(id)][*][é]");
    assert_eq!(host.file("marker"), None);
}

#[test]
fn a_line_gives_its_command_a_class_and_a_target_and_the_strictest_wins() {
    let World { rig, host } = World::new(TEMPLATES);
    let mut shell = rig.shell(&["--unattended", "--allow", "app:unit/web"]);
    assert_eq!(shell.run("ssh app touch web; ssh app 'echo one | wc -l'"), "1");
    for (command, words) in [
        ("touch worker", "--allow app:unit/worker"),
        ("touch other", "does not say"),
        ("'echo one  | wc -l'", "does not say"),
        ("rm web", "cannot be undone"),
        ("ls private", "denied-route"),
        ("\"ls 'priv'ate\"", "denied-route"),
        ("issue-token", "mints-credential"),
    ] {
        has(&shell.run(&format!("ssh app {command}{STATUS}")), &[words, "status 255"]);
    }
    assert_eq!(outside(&rig, "ls ../host/home"), "web");
    assert_eq!(host.commands(), 2);
    let first = &rows(&rig)[0];
    assert_eq!((&first["class"], &first["targets"]), (&json!("mutate"), &json!(["app:unit/web"])));
}

#[test]
fn a_command_that_holds_a_secret_is_refused_and_one_shaped_like_it_warns() {
    let World { rig, host } = World::new(TEMPLATES);
    let said = tried(&rig, &[], &format!("ssh app \"printf '[%s]' {SECRET}\""));
    has(&said, &["secret-in-request"]);
    assert!(!(said + &rig.ok(&["audit", "activity", "--json"])).contains(SECRET));

    let mut shell = rig.shell(&[]);
    shell.begin(&format!("ssh app echo {}", shaped_text()));
    has(&field(&rig.answer(&["deny"]), "warning"), &["shaped like"]);
    assert_eq!(host.attempts(), 0);
}

#[test]
fn a_command_is_approved_at_the_terminal_and_its_escapes_stay_text() {
    let World { rig, host } = World::new("");
    let script = "ssh -n app \"touch marker # $(printf '\\033[2K')hidden\"; echo ended $?";
    let terminal = Pty::esclusa(&rig, &["run", "--", "sh", "-c", script]);
    has(&terminal.answer("y"), &["touch marker # ", "[2Khidden", "deploy"]);
    terminal.expect("ended 0");
    assert!(host.file("marker").is_some());
}
