//! An agent that no `run` started.

use std::fs;

use esclusa_testkit::{Pty, SECRET, wait_for};
use serde_json::{Value, json};

use crate::{
    client::{Client, USUAL},
    support::{outside, write},
    world::*,
};

/// An agent that runs `script` beside `esclusa mcp`, with the binary as `$0`.
fn agent_with(world: &World, script: &str) -> Client {
    let mut command = world.rig.program("setsid");
    let script = format!("({script}) </dev/null >/dev/null 2>&1 & \"$0\" mcp; exit $?");
    command.args(["sh", "-c", &script]).arg(&world.rig.binary);
    Client::start(command, USUAL)
}

fn written(world: &World, name: &str) -> String {
    wait_for(name, || {
        fs::read_to_string(world.rig.work.join(name)).ok().filter(|it| it.ends_with('\n'))
    })
}

fn read(world: &World, client: &mut Client) -> Value {
    client.call("http_request", world.request("GET", "/ok/1"))
}

try_as!(unconfined, a_new_process_can_use_nothing_until_a_person_has_seen_who_it_is);
fn a_new_process_can_use_nothing_until_a_person_has_seen_who_it_is(place: Place) {
    let world = World::new(place, &(server("own", &[], "") + AT_ONCE));
    let mut client = world.stranger();
    assert_eq!(read(&world, &mut client)["status"], "pending");
    assert_eq!(client.call("own__count", json!({}))["status"], "pending");
    assert_eq!(client.call("list_capabilities", json!({}))["status"], "pending");
    assert_eq!(client.result("prompts/list", json!({}))["prompts"], json!([]));
    assert!(world.received("initialize").is_empty() && world.mock.connections() == 0);
    assert_eq!(world.rig.cards().len(), 1);

    let shell = outside(&world.rig, "realpath /bin/sh");
    let hash = outside(&world.rig, "sha256sum /bin/sh | cut -c-64");
    let card = world.rig.answer(&["approve"]);
    let [own, parent] = [
        format!("process | {} {shell} ", client.process.id()),
        format!("parents | {} ", std::process::id()),
    ];
    has(&card, &[&format!("executable | {shell}"), &format!("SHA-256 | {hash}"), &own, &parent]);
    assert_eq!(read(&world, &mut client)["status"], 200);
    assert_eq!(
        read(&world, &mut world.stranger())["status"],
        "pending",
        "the yes was for one process"
    );
}

try_as!(
    unconfined,
    no_descendant_of_the_agent_can_approve_unlock_or_change_anything_even_with_the_passphrase
);
fn no_descendant_of_the_agent_can_approve_unlock_or_change_anything_even_with_the_passphrase(
    place: Place,
) {
    let world = World::new(place, "");
    let script = r#"until [ -s card ]; do sleep 0.05; done
        for words in "approve $(cat card)" unlock "secret rm a" "policy apply ../policy.toml" "run -- true"
        do "$0" $words; echo "status $?"; done > trying 2>&1; mv trying tried"#;
    let mut client = agent_with(&world, script);
    let id = client.begin("http_request", world.request("GET", "/ok/1"));
    write(&world.rig.work, "card", text(&world.rig.next_card()["id"]));
    let tried = written(&world, "tried");
    assert_eq!(
        [tried.matches("descends from an agent").count(), tried.matches("status 1").count()],
        [5, 5],
        "{tried}"
    );
    world.rig.answer(&["approve"]);
    assert_eq!(client.outcome(id)["status"], 200);
}

#[test]
fn trust_by_hash_skips_that_card_for_that_executable_and_no_other_card() {
    let world = World::new(unconfined(), "");
    world.asked(&mut world.stranger(), "list_capabilities", json!({}), &["approve", "--always"]);
    let hash = outside(&world.rig, "sha256sum /bin/sh | cut -c-64");
    has(world.rig.ok(&["policy", "show"]), &[&format!("process:{hash}")]);

    let mut trusted = world.stranger();
    assert_eq!(read(&world, &mut trusted)["status"], 200);
    let (card, done) =
        world.asked(&mut trusted, "http_request", world.request("PUT", "/files/1"), &["deny"]);
    assert_eq!((text(&card["class"]), text(&done["code"])), ("mutate", "denied-by-person"));

    world.apply(&format!("[scope]\nallow = ['process:{hash}', 'process:*']"));
    outside(&world.rig, "cp /bin/sh sh; echo >> sh");
    let mut command = world.rig.program("setsid");
    command.args(["./sh", "-c", "\"$0\" mcp; exit $?"]).arg(&world.rig.binary);
    let (card, _) =
        world.asked(&mut Client::start(command, USUAL), "list_capabilities", json!({}), &["deny"]);
    has(&card, &["work/sh"]);
}

#[test]
fn after_a_no_the_connection_gets_nothing_more_and_asks_no_more() {
    let world = World::new(unconfined(), &server("own", &[], ""));
    let mut client = world.stranger();
    let (_, refused) =
        world.asked(&mut client, "http_request", world.request("GET", "/ok/1"), &["deny"]);
    assert!(["denied-by-person", "session-revoked"].contains(&text(&refused["code"])));
    for tool in ["list_capabilities", "own__count", "git_push"] {
        assert_eq!(client.call(tool, json!({}))["code"], "session-revoked");
    }
    assert!(world.rig.cards().is_empty() && world.received("initialize").is_empty());
    assert_eq!(world.mock.connections(), 0);
}

#[test]
fn deny_and_stop_ends_the_agent_with_all_below_it_and_nothing_else() {
    let world = World::new(unconfined(), "");
    let mut other = world.client();
    let mut client = agent_with(&world, "setsid sleep 100 & echo $! > child; wait");
    let child = format!("/proc/{}/cmdline", written(&world, "child").trim());
    client.begin("list_capabilities", json!({}));
    let card = world.rig.next_card();
    // What is about to be killed must be this test's own shell.
    has(&card, &[&format!("process | {} ", client.process.id())]);
    world.rig.ok(&["deny", "--stop", text(&card["id"])]);
    assert_eq!(client.wait(), None);
    wait_for("its child to end", || fs::read(&child).unwrap_or_default().is_empty().then_some(()));
    assert_eq!(read(&world, &mut other)["status"], 200);
}

#[test]
fn a_client_that_starts_with_the_vault_locked_works_once_a_person_unlocks_it() {
    let world = World::new(unconfined(), &server("own", &[], ""));
    world.rig.ok(&["lock"]);
    let mut client = world.stranger();
    assert_eq!(client.tools().len(), 11, "the built-in tools, and none of the server's");
    let refused = read(&world, &mut client);
    has(&refused, &["vault-locked", "esclusa unlock"]);
    assert_eq!(world.rig.json(&["status"])["locked"], true, "it read no passphrase file");
    world.rig.ok(&["unlock"]);
    client.notice("tools/list_changed");

    let mut client = world.authorised(client);
    assert_eq!(client.call("own__count", json!({}))["count"], 1);
    world.rig.ok(&["lock"]);
    assert_eq!(client.call("own__count", json!({}))["code"], "vault-locked");
    world.rig.ok(&["unlock"]);
    assert_eq!(client.call("own__count", json!({}))["count"], 2);
}

#[test]
fn the_terminal_of_an_agent_is_not_remembered_as_a_person() {
    let world = World::new(unconfined(), "");
    // The shell that then tries is no descendant, as an orphan of the agent's would not be.
    let script = r#""$0" unlock; mkfifo in
        sh -c '"$0" mcp; true' "$0" < in > out &
        exec 3> in; echo '{"jsonrpc":"2.0","id":1,"method":"ping"}' >&3
        until [ -s out ]; do sleep 0.05; done
        [ "$1" = again ] && "$0" unlock
        ESCLUSA_PASSPHRASE_FILE= "$0" secret rm a; echo removed; sleep 60"#;
    for turn in ["before", "again"] {
        outside(&world.rig, "rm -f in out");
        let terminal =
            Pty::start(&world.rig, &["sh", "-c", script, world.rig.binary.to_str().unwrap(), turn]);
        let screen = wait_for("the shell", || {
            Some(terminal.screen())
                .filter(|it| it.contains("passphrase:") || it.contains("removed"))
        });
        assert!(!screen.contains("removed"), "{turn}: {screen}");
    }
}

#[test]
fn a_client_that_starts_at_the_root_gets_servers_and_secrets_from_commands() {
    let world = World::new(unconfined(), "");
    write(&world.rig.root, "given", SECRET.to_uppercase());
    let credential = format!(
        "[credential.b]\nkind = 'bearer'\ncommand = ['cat', {:?}]",
        world.rig.root.join("given")
    );
    let service = format!(
        "[service.b]\nhosts = ['b.test:{}']\ncredential = 'b'\nroutes = [{{ match = 'GET /', class = 'observe' }}]",
        world.mock.port
    );
    world.apply(&format!("{credential}\n{service}\n{}", server("own", &[], "")));
    let mut command = world.command(&[]);
    command.current_dir("/");
    let mut client = world.authorised(Client::start(command, USUAL));
    assert_eq!(client.call("own__shell", json!({ "script": "ls" }))["output"], "received");
    let done = client
        .call("http_request", json!({ "method": "GET", "url": world.mock.url("b.test", "/") }));
    assert_eq!(done["status"], 200, "{done}");
}
