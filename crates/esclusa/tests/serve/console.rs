//! The web console for a user, in Chromium.

use serde_json::json;

use crate::{
    browser::Browser,
    logins::with_a_provider,
    support::free_port,
    world::{Server, rig},
};

#[test]
fn a_user_signs_in_at_the_provider_or_with_a_key_and_sees_only_their_own() {
    let port = free_port();
    let origin = format!("http://localhost:{port}");
    let more = format!(
        "[serve]\nurl = 'HTTP://localhost:{port}/'
        [credential.post]\nkind = 'oauth2'\ngrant = 'browser'\nclient_id = 'own'
        authorize_url = 'https://b.test:PORT/in'\ntoken_url = 'https://b.test:PORT/token'"
    );
    let (mut world, _provider) = with_a_provider(rig(), &more);
    world.server.kill();
    world.server = Server::of(
        world.rig.program(&world.rig.binary).args(["serve", &format!("--listen=127.0.0.1:{port}")]),
    );
    let agent = world.ana.at(&world.server).open(json!({ "task": "Tell Dora" }));
    let sending = agent.begin("POST /v1/actions", world.write("dora", "hello"));
    world.ana.at(&world.server).card();

    let mut page = Browser::at(&world.rig, &origin, world.mock.port);
    page.finds_no_barrier();
    page.press("Use your organisation");
    assert!(!page.sees("End my sessions").contains("dora"));
    assert_eq!(page.evaluate("location.href"), format!("{origin}/"));
    page.visit("#credentials", "a is not connected");
    page.tell(&["type", "#view input", "dummy-typed-Zr8Tb5Wn4Yc6\n"]);
    page.sees("a is connected");
    page.finds_no_barrier();
    page.press("Connect post");
    page.tell(&["follow"]);
    page.sees("post is connected");
    page.press("Sign out");

    page.tell(&["type", "#passphrase", "esk_wrong\n"]);
    page.sees("no user's key");
    page.tell(&["type", "#passphrase", &format!("{}\n", world.ana.token)]);
    page.sees("post is not connected");
    assert!(!page.visit("#cards", "Tell Dora").contains("Always"));
    page.press("Allow once");
    assert_eq!((sending.join().unwrap().0, world.sent().pop()), (200, Some("hello".into())));
    page.visit("#activity", "/to/dora");
    page.press("End my sessions");
    page.sees("Sign in to esclusa");
    assert_eq!(agent.refusal(world.read("/")).0, 401);
}
