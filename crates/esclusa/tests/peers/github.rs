//! Stock `gh` and Git, against a GitHub that checks an app's signature with PyJWT.

use std::{fs, time::SystemTime};

use esclusa_testkit::{Rig, code, wait_for};
use serde_json::{Value, json};

use crate::{
    internet::{Internet, assert_kept, store},
    server::Server,
    support::{inside, outside, recorded, user_with, write},
};

const APP: &str = r#"
[credential.github]
kind = "github-app"
app_id = 1234
installation_id = 5678
repositories = ["widget"]
permissions = { contents = "read" }
env = "GH_TOKEN"

[service.github]
pack = "github"
"#;
const READ: &str = "gh api repos/acme/widget --jq .name";
const CLONE: &str = "git clone -q https://github.com/acme/widget /tmp/clone; cat /tmp/clone/README";

struct Hub {
    rig: Rig,
    internet: Internet,
    server: Server,
}

impl Hub {
    /// Serves `acme/widget` and `acme/other`, and knows the app by `app.pem`.
    fn new() -> Self {
        let rig = user_with(&["curl", "gh", "git", "openssl"]);
        write(&rig.root, "source/README", "rain\n");
        outside(
            &rig,
            "cd ../source; git init -q; git add .; git commit -qm first; cd ..
            for name in widget other; do git clone -q --bare source served/acme/$name.git; done
            openssl genrsa -traditional -out app.pem 2048; openssl rsa -in app.pem -pubout -out app.pub",
        );
        let files = ["app.pub", "served"].map(|name| rig.root.join(name));
        let server = Server::python(&rig, "github.py", &[&files[0], &files[1]]);
        let door = server.door;
        Self { rig, internet: Internet::new(move |seen| door.pass(seen)), server }
    }

    fn with_token() -> (Self, String) {
        let (hub, token) = (Self::new(), format!("ghp_{}", "Dummy7Tk4".repeat(4)));
        hub.server.door.set(json!({ "tokens": { &token: null } }));
        hub.internet.set_up(&hub.rig, &[("github", &token)], "");
        (hub, token)
    }

    fn with_app() -> Self {
        let hub = Self::new();
        hub.internet.set_up(&hub.rig, &[("github", &hub.key())], APP);
        hub
    }

    fn key(&self) -> String {
        fs::read_to_string(self.rig.root.join("app.pem")).unwrap()
    }

    fn minted(&self) -> Vec<Value> {
        self.server.door.state("minted").as_array().unwrap().clone()
    }
}

#[test]
fn the_secret_alone_is_enough_for_gh_and_git_to_read() {
    let (hub, token) = Hub::with_token();
    let script = format!(
        "{READ}; {CLONE}
        gh api graphql -f query='{{ viewer {{ login }} }}' --jq .data.viewer.login
        gh issue list -R acme/widget --json title --jq '.[].title'
        gh repo clone acme/widget /tmp/by-gh -- -q; cat /tmp/by-gh/README
        gh api repos/acme/widget; gh auth token; env"
    );
    let saw = inside(&hub.rig, &[], &script);
    assert!(saw.starts_with("widget\nrain\nana\nIt leaks\nrain\n"), "{saw}");
    assert!(saw.contains("seen with ****"), "{saw}");
    assert_kept(&hub.rig, &saw, &[&token]);
}

#[test]
fn with_the_secret_alone_writes_ask_and_a_push_works_once_approved() {
    let (hub, _) = Hub::with_token();
    for call in [
        "graphql -f query='mutation { addStar(input: {starrableId: \"1\"}) { clientMutationId } }'",
        "repos/acme/widget/issues -f title=Leak",
    ] {
        let said = inside(&hub.rig, &[], &format!("gh api {call} 2>/dev/null || true"));
        assert_eq!(code(&said), "needs-approval");
    }
    assert_eq!(hub.internet.sites.connections(), 0);

    let mut shell = hub.rig.shell(&[]);
    shell.run(CLONE);
    shell.begin("cd /tmp/clone; git commit -qm second --allow-empty; git push -q; git rev-parse @");
    hub.rig.answer(&["approve"]);
    let pushed = shell.result();
    assert_eq!(outside(&hub.rig, "git -C ../served/acme/widget.git rev-parse main"), pushed);
}

#[test]
fn one_token_for_one_repository_serves_gh_and_git_and_stays_outside() {
    let hub = Hub::with_app();
    let script = format!(
        "{READ}; {CLONE}; gh api repos/acme/other --jq .name 2>&1 || true
        git clone -q https://github.com/acme/other /tmp/other 2>&1 || true
        gh api -i repos/acme/widget; gh auth token; env; cat /tmp/clone/.git/config"
    );
    let saw = inside(&hub.rig, &[], &script);
    assert!(saw.starts_with("widget\nrain\n") && saw.contains("seen with ****"), "{saw}");
    assert!(saw.contains("HTTP 404") && saw.contains("other/' not found"), "{saw}");
    assert_eq!(inside(&hub.rig, &[], READ), "widget");

    let [minted] = &hub.minted()[..] else { unreachable!("{:?}", hub.minted()) };
    let asked = json!({ "repositories": ["widget"], "permissions": { "contents": "read" } });
    assert_eq!(minted["asked"], asked);
    let (key, text) = (hub.key(), |name: &str| minted[name].as_str().unwrap());
    assert_kept(&hub.rig, &saw, &[text("token"), text("jwt"), key.lines().nth(9).unwrap()]);
}

#[test]
fn an_apps_token_is_renewed_before_it_expires() {
    let hub = Hub::with_app();
    hub.server.door.set(json!({ "lifetime": 6 }));
    let mut shell = hub.rig.shell(&["--unattended"]);
    assert_eq!(shell.run(READ), "widget");
    hub.server.door.set(json!({ "lifetime": 3600 }));
    let ends = hub.minted()[0]["ends"].as_f64().unwrap();
    // The server goes on taking the old token, so only its stated end can prompt a new one.
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    wait_for("the token's last moment", || (now() > ends - 0.5).then_some(()));
    assert_eq!(shell.run(CLONE), "rain");

    let minted = hub.minted();
    assert_eq!(minted.len(), 2);
    assert_eq!(shell.run(READ), "widget");
    let last = hub.internet.sent_to("/repos").pop().unwrap();
    assert!(last.header("authorization").ends_with(minted[1]["token"].as_str().unwrap()));
}

#[test]
fn a_key_saved_as_pkcs8_with_a_bom_and_crlf_signs_too() {
    let hub = Hub::new();
    let key = outside(&hub.rig, "openssl pkey -in ../app.pem").replace('\n', "\r\n");
    hub.internet.set_up(&hub.rig, &[("github", &format!("\u{feff}{key}\r\n\r\n"))], APP);
    assert_eq!(inside(&hub.rig, &[], READ), "widget");
}

#[test]
fn another_apps_key_is_rejected_and_nothing_goes_without_a_token() {
    let hub = Hub::new();
    hub.internet.set_up(&hub.rig, &[], APP);
    store(&hub.rig, "github", &outside(&hub.rig, "openssl genrsa 2048"));
    let said = inside(&hub.rig, &[], "curl -sS https://api.github.com/repos/acme/widget");
    assert_eq!(code(&said), "secret-unavailable");
    assert!(said.contains("401"), "{said}");
    assert_eq!(hub.internet.sites.paths(), ["/app/installations/5678/access_tokens"]);
}

#[test]
fn the_agent_cannot_ask_for_a_token_of_its_own() {
    let hub = Hub::with_app();
    let calls = [
        "-X POST app/installations/5678/access_tokens",
        "-X POST repos/acme/widget/actions/runners/registration-token",
    ];
    inside(&hub.rig, &[], &calls.map(|call| format!("gh api {call} || true\n")).concat());
    assert_eq!(recorded(&hub.rig, "/code"), ["mints-credential"; 2]);
    assert_eq!(hub.internet.sites.connections(), 0);
}
