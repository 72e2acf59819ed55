//! `esclusa console` in a real terminal.

use esclusa_testkit::{PASSPHRASE, Pty, code, wait_for};

use crate::World;

fn console(world: &World) -> Pty {
    let console = Pty::esclusa(&world.rig, &["console"]);
    console.expect("Cards (");
    console
}

/// A card takes no key at first, and each key that comes too soon makes it wait again.
#[track_caller]
fn choose(console: &Pty, key: &str) {
    wait_for("the choice", || {
        std::thread::sleep(std::time::Duration::from_millis(800));
        console.screen().contains("Enter confirms").then_some(()).or_else(|| {
            console.send(key);
            None
        })
    });
    console.send("\r");
}

#[test]
fn a_person_approves_traces_revokes_and_stops_by_keyboard() {
    let world = World::new("");
    let (console, mut agent) = (console(&world), world.rig.shell(&[]));
    world.write(&mut agent, "ana", "the plan");
    console.expect("body │ the plan");
    choose(&console, "s");
    assert_eq!(agent.result().trim(), "ok");
    console.expect("No card is waiting");
    world.write(&mut agent, "bo", "more");
    console.expect("chat:bo");
    choose(&console, "n");
    assert_eq!(code(&agent.result()), "denied-by-person");

    console.send("\t");
    console.expect("refused    disclose");
    console.send("/ANA\r");
    wait_for("the search", || {
        Some(console.screen()).filter(|it| it.contains("/to/ana") && !it.contains("/to/bo"))
    });
    console.send("\r");
    console.expect("allowed for the session by a person (console");

    console.send("q\t");
    console.expect("granted chat:ana");
    console.send("\x1b[Br");
    console.expect("Revoke chat:ana?");
    console.send("\r");
    wait_for("the grant to go", || (!console.screen().contains("granted")).then_some(()));
    console.send("x\r");
    console.expect("Sessions (0)");
    assert_eq!(world.rig.journal("sessions")[0]["why"], "a person stopped the agent");
}

#[test]
fn after_a_lock_it_approves_nothing_until_the_passphrase_is_typed() {
    let world = World::new("");
    let mut console = console(&world);
    console.send("L");
    console.expect("U unlock");
    let mut agent = world.rig.shell(&[]);
    world.write(&mut agent, "ana", "one");
    console.expect("chat:ana");
    choose(&console, "y");
    console.expect("Passphrase");
    console.send("wrong\r");
    console.expect("wrong; ");
    console.send(&format!("U{PASSPHRASE}\r"));
    assert!(!console.expect("Unlocked").contains(PASSPHRASE) && world.mock.seen().is_empty());
    choose(&console, "y");
    assert_eq!(agent.result().trim(), "ok");
    console.send("q");
    assert_eq!(console.status(), Some(0));
}

#[test]
fn a_paste_a_typed_word_or_a_choice_made_for_another_card_answers_nothing() {
    let world = World::new("");
    let (console, mut first, mut second) =
        (console(&world), world.rig.shell(&[]), world.rig.shell(&[]));
    world.write(&mut first, "ana", "one");
    let id = world.rig.next_card()["id"].as_str().unwrap().to_owned();
    world.write(&mut second, "bo", "two");
    console.expect("1 of 2");
    for typed in ["\x1b[200~y\r\x1b[201~", "yes\r", "says\r"] {
        std::thread::sleep(std::time::Duration::from_millis(700));
        console.send(typed);
    }
    std::thread::sleep(std::time::Duration::from_millis(700));
    console.send("y");
    console.expect("Enter confirms");
    world.rig.ok(&["deny", &id]);
    console.expect("1 of 1");
    console.send("\r\t");
    console.expect("Newest first");
    assert_eq!((world.rig.cards().len(), world.mock.seen().len()), (1, 0));
}

#[test]
fn an_agents_text_stays_text_and_all_of_it_can_be_read() {
    let world = World::new("");
    let (console, mut agent) =
        (console(&world), world.rig.shell(&["--task", "a\u{202e}b\x1b]0;title\x07"]));
    let body = format!(
        "\\033[2J\\033]52;c;AA\\007\\r\u{200b}{}{}the end",
        " ".repeat(300),
        "line\\n".repeat(3000)
    );
    world.write(&mut agent, "ana", &body);
    console.expect("lines above");
    console.send("b");
    console.expect("Body of");
    console.send("\x1b[F");
    console.expect("│ the end");
    console.send("q\t");
    console.expect("unanswered");
    console.send("\r");
    console.expect("Trace of");
    let sent = String::from_utf8_lossy(&console.received()).into_owned();
    assert!(
        !["\x1b]", "\x07", "\u{202e}", "\u{200b}"].iter().any(|it| sent.contains(it)),
        "{sent:?}"
    );
    assert!(sent.contains("]52;c;AA"));
}

#[test]
fn with_no_terminal_it_says_what_to_use() {
    let done = World::new("").rig.esclusa(&["console"]);
    assert!(done.status == 2 && done.err.contains("esclusa pending"), "{done:?}");
}
