//! The reference servers and the conformance suite, from npm.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    support::{peers, write},
    world::*,
};

/// Node, and the script of one package.
fn package(name: &str) -> (PathBuf, [PathBuf; 2]) {
    let folder = peers().with_file_name("mcp");
    assert!(folder.join("node/installed").exists(), "{name} is missing: run scripts/install-peers");
    let script = format!("node_modules/@modelcontextprotocol/{name}/dist/index.js");
    (folder.clone(), [folder.join("node/bin/node"), folder.join(script)])
}

fn reference_server(place: Place, name: &str, argument: &str, tools: &str) -> World {
    let (folder, [node, script]) = package(&format!("server-{name}"));
    let command = json!([node, script, argument]);
    World::new(
        place,
        &format!(
            "[mcp.{name}]\ncommand = {command}\nsandbox.read = [{folder:?}]\nworkspace = true\n[mcp.{name}.tools]\n{tools}"
        ),
    )
}

try_as!(both, the_filesystem_server_reads_and_gets_a_write_approved);
fn the_filesystem_server_reads_and_gets_a_write_approved(place: Place) {
    let world = reference_server(
        place,
        "filesystem",
        ".",
        "write_file = { class = 'mutate', target = 'path' }",
    );
    write(&world.rig.work, "notes", "first");
    has(world.rig.ok(&["mcp", "review", "filesystem", "--yes"]), &["private-read?"]);
    let (mut client, notes) = (world.client(), world.rig.work.join("notes"));
    assert_eq!(
        client.call("filesystem__read_text_file", json!({ "path": notes }))["content"],
        "first"
    );
    for (answer, content) in [("deny", "first"), ("approve", "second")] {
        let (card, _) = world.asked(
            &mut client,
            "filesystem__write_file",
            json!({ "path": notes, "content": "second" }),
            &[answer],
        );
        assert_eq!(card["targets"], json!([format!("filesystem:{}", notes.display())]));
        assert_eq!(fs::read_to_string(&notes).unwrap(), content);
    }
}

try_as!(both, the_everything_server_has_its_tools_prompts_resources_and_progress_relayed);
fn the_everything_server_has_its_tools_prompts_resources_and_progress_relayed(place: Place) {
    let tools = [
        "get-sum",
        "get-tiny-image",
        "get-structured-content",
        "get-resource-links",
        "trigger-long-running-operation",
    ];
    let world = reference_server(
        place,
        "everything",
        "stdio",
        &tools.map(|tool| format!("{tool}.class = 'observe'\n")).concat(),
    );
    let mut client = world.client();
    let mut call = |tool: &str, arguments: Value| {
        client.result(
            "tools/call",
            json!({ "name": format!("everything__{tool}"), "arguments": arguments }),
        )
    };
    has(call(tools[0], json!({ "a": 20, "b": 22 })), &["42"]);
    has(call(tools[1], json!({})), &["image/png"]);
    assert!(
        call(tools[2], json!({ "location": "Chicago" }))["structuredContent"]["temperature"]
            .is_number()
    );
    has(call(tools[3], json!({})), &["resource_link"]);
    call(tools[4], json!({ "duration": 0.2, "steps": 2 }));
    client.hear(|it| it["params"]["total"] == 2.0);

    let uri = client.result("resources/list", json!({}))["resources"][0]["uri"].take();
    assert_eq!(client.result("resources/read", json!({ "uri": uri }))["contents"][0]["uri"], uri);
    has(
        client.result(
            "prompts/get",
            json!({ "name": "everything__args-prompt", "arguments": { "city": "Lugo" } }),
        ),
        &["Lugo"],
    );
    let prompt = json!({ "type": "ref/prompt", "name": "everything__completable-prompt" });
    has(
        client.result(
            "completion/complete",
            json!({ "ref": prompt, "argument": { "name": "department", "value": "E" } }),
        ),
        &["Engineering"],
    );
}

/// Whether `docs/mcp.md` lists it as one that does not apply.
fn is_excused(scenario: &str) -> bool {
    let page = include_str!("../../../../docs/mcp.md").split_once("## Conformance").unwrap().1;
    let rows = page.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once(" | ")?.0));
    let mut names = rows.flat_map(|row| row.split(", ")).map(|name| name.trim_matches('`'));
    names.any(|name| {
        name.strip_suffix('*').map_or(name == scenario, |start| scenario.starts_with(start))
    })
}

/// The suite and the bridge run inside the sandbox, where nothing else can be reached.
fn conforms(revision: &str, count: usize) {
    let (folder, [node, script]) = package("conformance");
    let command = json!(["python3", "-c", include_str!("programs/conforming.py")]);
    let world = World::new(confined(), &format!("[mcp.fixture]\ncommand = {command}\n"));
    world.rig.ok(&["mcp", "review", "fixture", "--yes"]);
    write(&world.rig.work, "bridge.py", include_str!("programs/bridge.py"));
    let suite = format!(
        "python3 bridge.py {node:?} {script:?} server --suite all --spec-version {revision} --timeout 20000 -o results"
    );
    let mut agent = world.rig.shell(&["--read", folder.to_str().unwrap()]);
    agent.begin(&suite);
    // One prompt is given a `test://` address to read.
    has(world.rig.answer(&["approve"]), &["prompts/get", "no plain web address"]);
    let printed = agent.result();

    let (mut passed, mut failed) = (0, Vec::new());
    for entry in fs::read_dir(world.rig.work.join("results"))
        .unwrap_or_else(|_| panic!("{printed}"))
        .flatten()
    {
        let name = entry.file_name().into_string().unwrap();
        let scenario = name.strip_prefix("server-").unwrap().rsplitn(7, '-').last().unwrap();
        let checks: Vec<Value> =
            serde_json::from_slice(&fs::read(entry.path().join("checks.json")).unwrap()).unwrap();
        match checks.iter().filter(|check| check["status"] == "FAILURE").collect::<Vec<_>>() {
            _ if is_excused(scenario) => {}
            none if none.is_empty() && checks.iter().any(|check| check["status"] == "SUCCESS") => {
                passed += 1
            }
            some => failed.push(format!("{scenario}: {}", json!(some))),
        }
    }
    assert!(failed.is_empty() && passed == count, "{passed} passed\n{}", failed.join("\n"));
}

#[test]
fn the_conformance_suite_passes_for_2025_06_18() {
    conforms("2025-06-18", 24);
}

#[test]
fn the_conformance_suite_passes_for_2025_11_25() {
    conforms("2025-11-25", 25);
}

#[test]
fn the_conformance_suite_passes_for_2026_07_28() {
    conforms("2026-07-28", 22);
}
