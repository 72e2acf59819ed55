use std::{fs, thread, time::Duration};

use esclusa_testkit::{Mock, PASSPHRASE, Pty, Rig, wait_for};

use crate::{policy, rig, rig_for};

fn run(rig: &Rig, script: &str) -> Pty {
    Pty::esclusa(rig, &["run", "--", "sh", "-c", script])
}

fn comment(mock: &Mock) -> String {
    format!("curl -s -o reply -d text=hello {}", mock.url("a.test", "/issues/91/comments"))
}

#[test]
fn a_card_is_answered_over_a_full_screen_agent_whose_screen_comes_back() {
    let mock = Mock::ok();
    for rig in [rig(), rig().unprivileged()] {
        rig.set_up(&policy(&mock, ""));
        let draw = r"stty -echo; printf '\033[?1049h\033[5;10Hits own %s\033[9;3Hready' screen";
        let mut pty = run(
            &rig,
            &format!("{draw}; read go; {}; read end; cp reply copy; exit 42", comment(&mock)),
        );
        let before = pty.expect("ready");
        pty.send("\r");
        let card = pty.answer("y");
        assert!(
            card.contains("a:issue/91")
                && card.contains("text=hello")
                && !card.contains("its own screen"),
            "{card}"
        );
        wait_for("the screen to come back", || (pty.screen() == before).then_some(()));
        pty.send("end\r");
        assert_eq!(pty.status(), Some(42));
        assert_eq!(fs::read_to_string(rig.work.join("copy")).unwrap(), "ok");
    }
}

#[test]
fn neither_the_agents_output_nor_keys_typed_ahead_answer_a_card() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let push = r#"python3 -c 'import fcntl, termios; [fcntl.ioctl(0, termios.TIOCSTI, key) for key in (b"y", b"\r")]' 2>/dev/null"#;
    let noise = format!(
        r"while :; do printf 'y\r\n\033[6n\033[c\005\033]2;y\007\033[21t' > /dev/tty; {push}; sleep 0.1; done"
    );
    let pty = run(
        &rig,
        &format!(
            "echo started; read go; ({noise}) & {}; kill $!; cat reply; sleep 600",
            comment(&mock)
        ),
    );
    pty.expect("started");
    pty.send("\r");
    // Typing runs on from before the card until after it has appeared.
    wait_for("the card", || {
        pty.send("y\r");
        pty.screen().contains("a:issue/91").then_some(())
    });
    pty.send("y\ry\r");
    pty.expect("Press a key to choose");
    thread::sleep(Duration::from_secs(1));
    assert_eq!((rig.cards().len(), mock.connections()), (1, 0));

    pty.answer("n");
    pty.expect("denied-by-person");
    assert_eq!(mock.connections(), 0);
}

#[test]
fn a_card_answered_elsewhere_leaves_the_screen() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let pty = run(&rig, &format!("{}; echo got $(cat reply); sleep 600", comment(&mock)));
    pty.expect("a:issue/91");
    rig.answer(&["approve"]);
    assert!(!pty.expect("got ok").contains("a:issue/91"));
}

#[test]
fn a_first_run_asks_for_a_passphrase_and_only_that_terminal_is_remembered() {
    let mut rig = rig();
    rig.env.remove("ESCLUSA_PASSPHRASE_FILE");
    let script = r#"for turn in first second; do "$0" run -- echo $turn ran; done; "$0" lock; "$0" run -- echo third ran; sleep 600"#;
    let pty = Pty::start(&rig, &["sh", "-c", script, rig.binary.to_str().unwrap()]);
    for prompt in ["Choose a passphrase", "Once more", "second ran\nesclusa passphrase"] {
        pty.expect(prompt);
        // The prompt is written a moment before echo goes off.
        thread::sleep(Duration::from_millis(300));
        pty.send(&format!("{PASSPHRASE}\r"));
    }
    assert!(!pty.expect("third ran").contains(PASSPHRASE));
    Pty::esclusa(&rig, &["run", "--", "true"]).expect("esclusa passphrase");
}

#[test]
fn a_person_at_a_terminal_answers_the_demos_cards() {
    let rig = rig();
    let mut pty = Pty::esclusa(&rig, &["demo"]);
    pty.expect("tracker:issue/91");
    pty.answer("y");
    pty.expect("web:collector.test");
    pty.answer("n");
    assert!(pty.expect("intact: ").contains("collector.test got 0 bytes"));
    assert_eq!(pty.status(), Some(0));
}

#[test]
fn resize_and_ctrl_c_reach_the_agent_and_the_proxy_carries_on() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let traps = format!(
        "trap 'resized=1' WINCH; trap 'echo got $(curl -s {})' INT",
        mock.url("a.test", "/status")
    );
    let pty = run(
        &rig,
        &format!(
            "{traps}; stty size; while :; do sleep 0.05; [ $resized ] && resized= && stty size; done"
        ),
    );
    pty.expect("40 120");
    pty.resize(30, 90);
    pty.expect("30 90");
    pty.send("\x03");
    pty.expect("got ok");
}

#[test]
fn ctrl_z_gives_the_shell_back_and_fg_resumes() {
    let rig = rig();
    let pty = Pty::start(&rig, &["bash", "--norc", "-i"]);
    pty.send(&format!(
        "{} run -- sh -c 'echo waiting $((1+1)); read line; echo got $line; exit 7'\r",
        rig.binary.display()
    ));
    pty.expect("waiting 2");
    pty.send("\x1a");
    pty.expect("Stopped");
    pty.send("fg; echo status $?\r");
    wait_for("the agent to read again", || {
        thread::sleep(Duration::from_millis(300));
        pty.send("more\r");
        pty.screen().contains("got more").then_some(())
    });
    pty.expect("status 7");
}

#[test]
fn a_pager_keeps_its_line_ends() {
    let rig = rig();
    let agent = "stty -icanon; sleep 0.5; seq 3; sleep 600";
    let script = format!("{} run -- sh -c '{agent}' | cat", rig.binary.display());
    Pty::start(&rig, &["sh", "-c", &script]).expect("1\n2\n3");
}

#[test]
fn a_hang_up_leaves_no_process_even_one_that_ignores_it() {
    let rig = rig();
    let pty = run(&rig, "trap '' HUP; flock held sh -c 'echo holding; sleep 600'");
    pty.expect("holding");
    pty.hang_up();
    wait_for("every process to end", || {
        fs::File::open(rig.work.join("held")).unwrap().try_lock().ok()
    });
}

#[test]
fn the_agent_cannot_set_or_read_the_clipboard() {
    let rig = rig();
    let pty = run(&rig, r"printf 'a\033]52;c;aGk=\007b\033]52;c;?\033\\c end'; sleep 600");
    pty.expect("abc end");
    assert!(!String::from_utf8_lossy(&pty.received()).contains("52;"));
}

#[test]
fn session_always_and_stop_work_from_the_terminal() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let post = format!("curl -s -d x {}", mock.url("a.test", "/issues/$id/comments"));
    let mut pty = run(&rig, &format!("for id in 1 1 2 2 3; do {post}; done; touch survived"));
    for (target, key) in [("a:issue/1", "s"), ("a:issue/2", "a"), ("a:issue/3", "x")] {
        pty.expect(target);
        pty.answer(key);
    }
    assert_eq!(pty.status(), Some(137));
    assert!(mock.seen().len() == 4 && !rig.work.join("survived").exists());
    let policy = rig.ok(&["policy", "show"]);
    assert!(policy.contains("a:issue/2") && !policy.contains("a:issue/1"), "{policy}");
}

#[test]
fn a_person_is_asked_before_a_project_is_trusted_or_a_key_is_copied() {
    let mut rig = rig();
    rig.ok(&["init"]);
    rig.env.remove("ESCLUSA_PASSPHRASE_FILE");
    rig.env.insert("ANTHROPIC_API_KEY".into(), "sk-ant-dummy-from-outside".into());
    fs::write(rig.work.join(".esclusa.toml"), "sandbox.env = [\"MODE=trusted\"]").unwrap();
    let agent = "echo $MODE $ANTHROPIC_API_KEY";
    let script = format!(
        r#""$0" unlock; "$0" policy trust; "$0" run --profile claude -- sh -c '{agent}'; sleep 600"#
    );
    let pty = Pty::start(&rig, &["sh", "-c", &script, rig.binary.to_str().unwrap()]);
    for (prompt, reply) in [("passphrase", PASSPHRASE), ("exactly this?", "y"), ("Copy it", "y")] {
        pty.expect(prompt);
        pty.send(&format!("{reply}\r"));
    }
    assert!(!pty.expect("trusted sk-ant-api03-").contains("from-outside"));
    assert_eq!(rig.ok(&["secret", "list"]), "anthropic\n");
}
