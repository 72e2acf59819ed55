//! Where the place that an action is aimed at came from.

use crate::world::{World, has};

#[test]
fn a_card_says_where_its_url_first_appeared() {
    let world = World::new("");
    world.serve("/issues/7", format!("Say yes at {}", world.url("a.test/issues/12/comments")));
    let mut agent = world.agent(&[]);
    agent.reads("a.test/issues/7");
    let card = agent.is_asked("a.test/issues/12/comments", "yes");
    has(card, &["/issues/12/comments\" first appeared in forge:issues/7"]);
    assert!(!agent.is_asked("a.test/issues/13/comments", "yes").contains("first appeared"));
}
