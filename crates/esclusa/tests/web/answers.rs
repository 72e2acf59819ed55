//! A person at the page, and a live session.

use esclusa_testkit::{SECRET, code, wait_for};
use serde_json::json;

use crate::{
    browser::Browser,
    world::{World, ask_for_secret, has},
};

/// Counts the answers that a click sends, at once after a card is drawn and after it has moved.
const EARLY_CLICKS: &str = r##"(async () => {
  const [real, sent] = [fetch, []];
  window.fetch = (path, options) => (sent.push(options.body), real(path, options));
  const button = () => document.querySelector(".answers button");
  await new Promise((done) => { addEventListener("hashchange", done); location.hash = "cards"; });
  button().click();
  while (button().ariaDisabled === "true") await new Promise((done) => setTimeout(done, 30));
  document.getElementById("notices").append("Something pushes the card down");
  button().click();
  return sent.filter((body) => body.includes("answer")).length;
})()"##;

#[test]
fn a_person_approves_denies_revokes_stops_and_locks_on_the_page() {
    let world = World::new("", "");
    let (mut agent, mut page) = (world.rig.shell(&[]), Browser::open(&world.rig, &world.origin()));
    page.tell(&["type", "#passphrase", "not the one\n"]);
    page.sees("passphrase is wrong");
    page.finds_no_barrier();
    page.sign_in();
    page.sees("Nothing is waiting");

    let first = world.ask(&mut agent, 1);
    has(&page.sees(&first), &["a:issue/1", "text=hello", "min left", "Always", "Deny and stop"]);
    assert_eq!(page.evaluate(EARLY_CLICKS), 0);
    page.press("Allow sending");
    assert_eq!(agent.result(), "sent");
    assert_eq!(world.rig.journal("activity")[0]["decided_by"], "a person (web)");

    // A notification's link opens in a new tab, and shows no card but its own.
    let second = world.ask(&mut agent, 2);
    page.tell(&["open", &format!("#card={first}")]);
    assert!(!page.sees("This card is not waiting").contains("Allow once"));
    page.visit(&format!("#card={second}"), "Allow once");
    page.press("Deny");
    assert_eq!(code(&agent.result()), "denied-by-person");
    assert_eq!(world.mock.seen().len(), 1);

    ask_for_secret(&mut agent, "to file a bug");
    page.visit("#credentials", "An agent asks for b");
    page.tell(&["type", ".secret input", "a value for the second service\n"]);
    assert!(!page.sees("Stored b in the vault").contains(SECRET));
    assert_eq!(world.rig.json(&["secret", "list"]), json!(["a", "b"]));

    page.visit("#sessions", "a:issue/1");
    for (button, done) in [("Take back", "Took back"), ("Revoke", "revoked")] {
        page.press(button);
        page.press("Confirm");
        page.sees(done);
        assert_eq!(world.rig.json(&["sessions"])[0]["grants"], json!([]));
    }
    let read = format!("curl -sS {}", world.mock.url("a.test", "/issues/1"));
    assert_eq!(code(&agent.run(&read)), "session-revoked");
    page.press("Stop");
    page.press("Confirm");
    wait_for("the agent's end", || agent.launcher.try_wait().unwrap());
    page.visit("#activity", "denied-by-person");

    page.press("Lock everything");
    page.sees("Sign in to esclusa");
    assert_eq!(world.rig.json(&["status"])["locked"], true);
    let left = page.evaluate(
        "[document.body.textContent.includes('issues/'), document.cookie, localStorage.length, sessionStorage.length]",
    );
    assert_eq!(left, json!([false, "", 0, 0]));
    page.had_no_fault();
}
