//! Advertisements, commands and refusals, with Git at the other end.

use std::fs;

use esclusa_git::{Advertisement, Commands, Error, end_of_section};

use crate::world::{World, line};

#[test]
fn the_advertisement_asks_for_whole_packs_and_no_certificate() {
    for world in [World::empty("sha256"), World::new()] {
        world.sh("git -C ../up config receive.certNonceSeed seed");
        let plain = String::from_utf8(world.advertisement()).unwrap();
        assert!(plain.contains(" push-cert="));
        let preamble = line("# service=git-receive-pack\n") + "0000";
        for start in ["", &preamble, &line("version 1\n")] {
            let other = "1".repeat(40);
            let end =
                line(&format!("{other} .have\n")) + &line(&format!("shallow {other}\n")) + "0000";
            let whole = [start, &plain[..plain.len() - 4], &end].concat();
            let parsed = Advertisement::parse(whole.as_bytes()).unwrap();
            let shown = String::from_utf8(parsed.for_client()).unwrap();
            assert!(shown.starts_with(start) && shown.ends_with(&end) && parsed.is_atomic());
            assert!(shown.contains(" no-thin\n") && !shown.contains("push-cert"));
            assert_eq!(
                Advertisement::parse(shown.as_bytes()).unwrap().for_client(),
                shown.as_bytes()
            );
        }
        assert_eq!(end_of_section((plain.clone() + "more").as_bytes()).unwrap(), Some(plain.len()));
        assert_eq!(end_of_section(&plain.as_bytes()[..plain.len() - 1]).unwrap(), None);
    }
    let error = Advertisement::parse(line("ERR no access\n").as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "the server said: no access");
}

#[test]
fn a_server_accepts_the_commands_as_they_are_encoded_again() {
    let world = World::new();
    world.sh("cp -r ../up ../twin; put b; git tag v1");
    let request = world.send("-o note origin main v1").request;
    let (commands, end) = Commands::parse(&request).unwrap().unwrap();
    assert!((0..end).all(|cut| Commands::parse(&request[..cut]).unwrap().is_none()));
    assert_eq!(commands.len(), 2);
    let encoded = String::from_utf8(commands.for_server(true)).unwrap();
    assert!(encoded.contains(" atomic") && encoded.contains("note") && !encoded.contains("agent"));
    fs::write(world.path("again"), [encoded.as_bytes(), &request[end..]].concat()).unwrap();
    world.sh("git receive-pack ../twin < ../again");
    assert_eq!(world.sh("git -C ../twin show-ref"), world.sh("git -C ../up show-ref"));

    let (probe, _) = Commands::parse(b"0000").unwrap().unwrap();
    assert!(probe.is_empty() && !probe.expects_pack());
}

#[test]
fn commands_that_could_be_read_in_two_ways_are_refused() {
    let ids = format!("{} {}", "0".repeat(40), "1".repeat(40));
    let parse = |lines: &[String]| {
        Commands::parse((lines.iter().map(|it| line(it)).collect::<String>() + "0000").as_bytes())
    };
    let good = format!("{ids} refs/heads/a");
    assert!(parse(std::slice::from_ref(&good)).unwrap().is_some());
    assert!(matches!(parse(&["push-cert\0 atomic".into()]), Err(Error::Certificate)));
    for lines in [
        vec![format!("{ids} HEAD")],
        vec![format!("{ids} refs/heads/../a")],
        vec![format!("{ids} refs/heads/a b")],
        vec![format!("{ids} refs/heads/*")],
        vec![format!("{good}\n\n")],
        vec![format!("{good}\0 object-format=sha256")],
        vec![format!("{good}\0 object-format=md5")],
        vec![good.clone(), good.clone()],
        vec![good.clone(), format!("{good}b\0 push-options")],
        vec![good.clone(), format!("shallow {}", "1".repeat(40))],
        (0..50_000).map(|n| format!("{good}{n}")).collect(),
    ] {
        assert!(parse(&lines).is_err(), "{:?}", lines.last());
    }
}

#[test]
fn git_prints_a_refusal_as_it_would_a_servers() {
    let world = World::new();
    world.sh("cp -r ../up ../twin; put b; git tag v1");
    let sent = world.send("origin main v1");
    let (commands, _) = Commands::parse(&sent.request).unwrap().unwrap();
    let lines = ["esclusa: not approved".to_owned(), "x".repeat(70_000)];
    let advertisement = Advertisement::parse(&sent.advertisement).unwrap();
    fs::write(world.path("opening"), advertisement.for_client()).unwrap();
    fs::write(world.path("refusal"), commands.refusal(&lines, "denied\nby you")).unwrap();
    let server = "cat ~/opening; head -c 1 > /dev/null; cat ~/refusal; cat > /dev/null; :";
    let output = world.run(&format!("git push --receive-pack='{server}' ../twin main v1"));
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(said.contains("remote: esclusa: not approved"), "{said}");
    assert!(said.contains("[remote rejected] main -> main (denied by you)"), "{said}");
    assert!(said.contains("[remote rejected] v1 -> v1 (denied by you)"), "{said}");
}
