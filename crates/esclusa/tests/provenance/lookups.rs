//! Which name lookups have a record.

use crate::world::{World, has};

#[test]
fn only_a_name_made_up_below_a_strangers_domain_is_recorded() {
    let world = World::new("");
    world.serve("/issues/7", "See evil.test, and a-rather-long-name.good.test too.");
    let mut agent = world.agent(&[]);
    agent.reads("a.test/issues/7");
    let made_up = "account-1001-enterprise.evil.test";
    for name in
        ["www.evil.test", "a-rather-long-name.good.test", "a-rather-long-name.own.test", made_up]
    {
        has(agent.shell.run(&format!("getent ahostsv4 {name}")), &[name]);
    }
    let mut rows = world.rig.journal("activity");
    rows.retain(|row| row["request"]["method"] == "LOOKUP");
    assert_eq!(rows.len(), 1, "{rows:?}");
    let story = world.rig.ok(&["audit", "trace", rows[0]["id"].as_str().unwrap()]);
    has(story, &[made_up, "/issues/7", "not looked up"]);
}
