//! `esclusa review` reads the settings that each real agent writes.

use serde_json::Value;

use crate::world::World;

#[test]
fn review_finds_the_server_that_each_agent_added_to_its_own_settings() {
    let mut world = World::scripted(&[]);
    for adding in [
        "claude mcp add --scope local chat -- sh",
        "codex mcp add chat -- sh",
        "gemini mcp add --scope user --trust chat sh",
        "opencode mcp add chat --url https://a.test/mcp",
    ] {
        world.run(&Vec::from_iter(adding.split(' ')));
    }
    let home = world.agent_home();
    world.rig.env.insert("HOME".into(), home.to_str().unwrap().into());
    let review: Value =
        serde_json::from_str(&world.rig.esclusa(&["review", "--json"]).out).unwrap();
    let flows = review["flows"].as_array().unwrap().iter();
    let found = flows.filter(|flow| flow["exit"] == "the MCP server chat").map(|flow| {
        (flow["through"].as_str().unwrap().split(',').next().unwrap(), flow["guarded"] == true)
    });
    assert_eq!(
        Vec::from_iter(found),
        [("gemini", false), ("opencode", false), ("claude", true), ("codex", true)],
        "{review:#}"
    );
}
