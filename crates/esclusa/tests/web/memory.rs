//! What agents remember, on the page.

use esclusa_testkit::wait_for;
use serde_json::json;

use crate::{
    browser::Browser,
    world::{World, call_tool, has},
};

#[test]
fn a_person_reads_vouches_for_expires_and_deletes_a_claim() {
    let world = World::new("", "A page");
    let (mut agent, mut page) = (world.rig.shell(&[]), Browser::open(&world.rig, &world.origin()));
    agent.run(&format!("curl -sS {}", world.mock.url("a.test", "/issues/7")));
    call_tool(&mut agent, "memory_save", json!({ "claim": "Ana likes <img src=x> best" }));
    let stored = || world.rig.json(&["memory", "list"]).get(0).cloned();
    let saved = wait_for("the claim", stored);
    page.sign_in();
    has(&page.visit("#memory", "Ana likes"), &["<img src=x>", "unreviewed", "a:issues/7"]);
    page.finds_no_barrier();
    let mut confirm = |button, done| {
        page.press(button);
        page.press("Confirm");
        page.sees(done);
        stored()
    };
    assert_eq!(confirm("Vouch for", "Vouched for it").unwrap()["trust"], "reviewed");
    let expiring = confirm("Expire", "It expires within a day").unwrap();
    assert!(expiring["expires_at"].as_u64() < saved["expires_at"].as_u64());
    assert_eq!(confirm("Delete", "Nothing is remembered"), None);
    page.had_no_fault();
}
