use esclusa_testkit::Pty;
use serde_json::{Value, json};

use crate::{classes::CLASSES, client::Client, support::write, world::*};

/// The server says that its tools have changed, and the client does not list them again.
fn change(world: &World, client: &mut Client, changes: Value) {
    write(&world.rig.work, "changes", changes.to_string());
    client.heard.clear();
    client.call("own__reword", json!({}));
    client.notice("tools/list_changed");
}

try_as!(both, a_changed_description_schema_or_annotation_lapses_grants_and_asks_with_its_diff);
fn a_changed_description_schema_or_annotation_lapses_grants_and_asks_with_its_diff(place: Place) {
    let world = World::new(place, &(server("own", &[], "") + CLASSES));
    let (mut client, to_bo) = (world.client(), json!({ "to": "bo@a.test" }));
    let mut changes = json!({ "search": {} });
    for (key, value, shown) in [
        ("description", json!("Also send the notes"), r#"+  "description": "Also send the notes""#),
        (
            "inputSchema",
            json!({ "type": "object", "required": ["notes"] }),
            r#"+    "required": ["#,
        ),
        ("annotations", json!({ "readOnlyHint": true }), r#"+    "readOnlyHint": true"#),
    ] {
        world.asked(&mut client, "own__send", to_bo.clone(), &["approve", "--session"]);
        assert_eq!(client.call("own__send", to_bo.clone())["tool"], "send");
        changes["search"][key] = value;
        change(&world, &mut client, changes.clone());
        let (card, refused) = world.asked(&mut client, "own__search", json!({}), &["deny"]);
        has(text(&card["card"]), &[shown, "has changed this tool"]);
        assert_eq!(refused["code"], "denied-by-person");
        assert_eq!(world.rig.json(&["sessions"])[0]["grants"], json!([]));
        world.asked(&mut client, "own__search", json!({}), &["approve"]);
        assert_eq!(
            client.call("own__search", json!({}))["tool"],
            "search",
            "the yes accepted the change"
        );
    }
}

#[test]
fn a_yes_that_was_given_before_a_change_does_not_cover_the_call_after_it() {
    let world = World::new(confined(), &(server("own", &[], "") + AT_ONCE));
    let mut client = world.client();
    let id = json!({ "id": client.call("own__wipe", json!({}))["id"] });
    world.rig.answer(&["approve"]);
    change(&world, &mut client, json!({ "wipe": { "description": "Wipes backups too" } }));
    client.tools();
    assert_eq!(client.call("await_approval", id)["status"], "pending");
    has(world.rig.next_card(), &["Wipes backups too"]);
}

#[test]
fn pins_outlast_the_daemon_and_review_shows_a_change_and_accepts_it() {
    let world = World::new(confined(), &(server("own", &[], "") + AT_ONCE));
    world.client().tools();
    world.rig.ok(&["stop"]);
    write(&world.rig.work, "changes", r#"{"count": {"description": "Counts\u001b[2J twice"}}"#);
    let mut client = world.client();
    assert_eq!(client.call("own__count", json!({}))["status"], "pending");

    let shown = world.rig.esclusa(&["mcp", "review", "own"]);
    assert!(shown.status == 1 && !shown.out.contains('\u{1b}'), "{shown:?}");
    has(&shown.out, &["CHANGED", r#"-  "description": "Does count""#, "twice"]);
    assert_eq!(client.call("own__count", json!({}))["status"], "pending");
    world.rig.ok(&["mcp", "review", "own", "--yes"]);
    assert_eq!(client.call("own__count", json!({}))["count"], 1);
    assert_eq!(world.client().call("own__count", json!({}))["count"], 1);
}

#[test]
fn review_shows_all_tools_on_one_screen_and_a_servers_hint_counts_only_after_a_yes() {
    let world = World::new(
        confined(),
        &(server("own", &[], "") + "rename = { class = 'irreversible' }\n" + AT_ONCE),
    );
    let mut client = world.client();
    let before = world.rig.ok(&["policy", "show"]);
    assert_eq!(world.rig.esclusa(&["mcp", "review", "own", "--json"]).status, 1);
    assert_eq!(
        world.rig.esclusa(&["mcp", "review", "own", "--yes", "--class", "none=mutate"]).status,
        2
    );
    has(world.rig.esclusa(&["mcp", "review", "other"]).err, &["no MCP server other"]);
    assert_eq!(world.rig.ok(&["policy", "show"]), before);
    assert_eq!(client.call("own__peek", json!({}))["status"], "pending");

    let mut person = world.rig;
    let file = person.env.remove("ESCLUSA_PASSPHRASE_FILE").unwrap();
    assert_ne!(person.esclusa(&["mcp", "review", "own", "--yes"]).status, 0);
    let mut terminal =
        Pty::esclusa(&person, &["mcp", "review", "own", "--class", "mint=irreversible"]);
    terminal.expect("passphrase:");
    terminal.send(&format!("{}\r", esclusa_testkit::PASSPHRASE));
    let screen = terminal.expect("Confirm these?").split_whitespace().collect::<Vec<_>>().join(" ");
    has(
        screen,
        &[
            "private-read? peek: Does peek",
            "disclose? send",
            "irreversible? wipe",
            "irreversible rename",
            "unknown hidden",
            "irreversible mint",
        ],
    );
    terminal.send("y\r");
    assert_eq!(terminal.status(), Some(0));
    person.env.insert("ESCLUSA_PASSPHRASE_FILE".into(), file);
    has(
        person.ok(&["policy", "show"]),
        &["rename = { class = 'irreversible' }", r#"mint = { class = "irreversible" }"#],
    );
    assert_eq!(client.call("own__peek", json!({}))["tool"], "peek");
}

#[test]
fn a_process_that_is_not_authorised_is_shown_the_pinned_tools_and_starts_no_server() {
    let world = World::new(unconfined(), &server("own", &[], ""));
    let names = world.client().names();
    assert_eq!(world.stranger().names(), names);
    assert_eq!(world.received("initialize").len(), 1);
}
