//! Whatever breaks in the middle of an action, it is refused and nothing is sent again.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener},
    sync::mpsc,
    thread,
    time::Duration,
};

use esclusa_testkit::{Mock, code, wait_for};
use rustix::{net::sockopt::set_socket_linger, process::Signal};

use crate::{
    Daemon, policy, session,
    support::{outcomes, user, user_with},
};

/// Keeps a connection open after `/fine`, and resets it after reading anything else.
fn resetting_service() -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (port, (tell, paths)) = (listener.local_addr().unwrap().port(), mpsc::channel());
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            set_socket_linger(&socket, Some(Duration::ZERO)).unwrap();
            let mut head = [0; 4096];
            while let Ok(length @ 1..) = socket.read(&mut head) {
                let head = String::from_utf8_lossy(&head[..length]);
                let path = head.split(' ').nth(1).unwrap();
                tell.send(path.to_owned()).unwrap();
                let promised = if path == "/fine" { 2 } else { 99 };
                if path != "/unanswered" {
                    write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {promised}\r\n\r\nok")
                        .unwrap();
                }
                if path != "/fine" {
                    break;
                }
            }
        }
    });
    (port, paths)
}

#[test]
fn a_write_whose_connection_is_reset_fails_and_is_never_sent_again() {
    let (port, paths) = resetting_service();
    let routes = "routes = [{ match = '* /*', class = 'mutate', target = 'it' }]";
    let rig = user(&["curl"], &format!("[service.a]\nhosts = ['a.test:{port}']\n{routes}"));
    let mut agent = rig.shell(&["--unattended", "--allow", "a:it"]);
    let mut send = |method: &str, path: &str| {
        agent.run(&format!("curl -s -X {method} http://a.test:{port}{path} || echo ' cut'"))
    };
    for method in ["POST", "PUT", "DELETE"] {
        // The first on a new connection, and the others on one from the pool.
        assert_eq!(code(&send(method, "/unanswered")), "upstream-failed");
        assert_eq!(send(method, "/fine"), "ok");
        assert_eq!(code(&send(method, "/unanswered")), "upstream-failed");
        assert_eq!(send(method, "/fine"), "ok");
        let half = send(method, "/half");
        assert!(half.ends_with("cut") || code(&half) == "upstream-failed", "{half}");
        let sent = Vec::from_iter(paths.try_iter());
        assert_eq!(sent, ["/unanswered", "/fine", "/unanswered", "/fine", "/half"]);
    }
    assert_eq!(outcomes(&rig).iter().filter(|it| *it == "failed").count(), 9);
}

#[test]
fn a_body_that_the_disk_cannot_take_is_refused_and_the_session_goes_on() {
    let (rig, mock) = (user_with(&["curl"]), Mock::ok());
    // A limit on file size stands in for a full disk.
    let _daemon = Daemon::start(&rig, "trap '' XFSZ; ulimit -f 4096");
    rig.set_up(&policy(&mock, ""));
    let mut agent = session(&rig, &mock, &[]);
    let said = agent.run("head -c 3000000 /dev/zero > large; a --data-binary @large $A/large");
    assert!(said.contains("disk"), "{said}");
    assert!(rig.cards().is_empty());
    assert_eq!((agent.run("a $A/next"), mock.paths()), ("ok".into(), vec!["/next".into()]));
}

#[test]
fn a_killed_daemon_takes_its_sessions_grants_and_cards_along_and_the_next_starts_locked() {
    let (rig, mock) = (user_with(&["curl"]), Mock::ok());
    let daemon = Daemon::start(&rig, "");
    rig.set_up(&policy(&mock, ""));
    let mut agent = session(&rig, &mock, &[]);
    agent.begin("a -d x $A/granted");
    rig.answer(&["approve", "--session"]);
    assert_eq!(agent.result(), "ok");
    agent.begin("a -d x $A/waiting");
    let card = rig.next_card();
    daemon.signal(Signal::KILL);
    assert!(!wait_for("the agent to end", || agent.launcher.try_wait().unwrap()).success());

    assert_eq!(rig.json(&["status"])["locked"], true);
    rig.ok(&["unlock"]);
    assert_ne!(rig.esclusa(&["approve", card["id"].as_str().unwrap()]).status, 0);
    assert_eq!(session(&rig, &mock, &[]).run("a $A/next"), "ok");
    assert_eq!(mock.paths(), ["/granted", "/next"]);
    rig.ok(&["audit", "verify"]);
}

#[test]
fn a_killed_launcher_leaves_no_process_that_could_spend_its_approval() {
    let mock = Mock::ok();
    let rig = user(&["curl"], &policy(&mock, ""));
    let mut agent = session(&rig, &mock, &[]);
    let mark = format!("mark-{}", agent.id);
    agent.run(&format!(
        "setsid sh -c 'trap \"\" HUP TERM; while :; do curl -d x $0; done' $A/{mark} >&- &"
    ));
    let card = rig.next_card();
    // The brackets keep grep from finding itself.
    let search = format!("grep -las '[m]{}' /proc/[0-9]*/cmdline", &mark[1..]);
    let survivors = || rig.program("sh").args(["-c", &search]).output().unwrap().stdout;
    assert!(!survivors().is_empty());
    drop(agent);
    wait_for("its processes to end", || survivors().is_empty().then_some(()));
    wait_for("its card to go", || rig.cards().is_empty().then_some(()));
    assert_ne!(rig.esclusa(&["approve", card["id"].as_str().unwrap()]).status, 0);
    assert_eq!(mock.connections(), 0);
}
