//! `esclusa mcp login`, against the official SDK's authorisation server and through to a tool call.

use std::io::{BufRead, BufReader, Write};

use esclusa_testkit::{Pty, Rig, SECRET};
use serde_json::{Value, json};

use crate::{
    internet::{Internet, assert_kept, store},
    login::{Login, browse},
    oauth::CLIENT_SECRET,
    server::Server,
    support::user_with,
};

const POLICY: &str = r#"
# My notes.
[mcp.notes]
url = "https://notes.test/mcp"
tools.read = { class = "private-read" }
"#;

struct Notes {
    rig: Rig,
    internet: Internet,
    server: Server,
}

impl Notes {
    fn new() -> Self {
        let rig = user_with(&["curl"]);
        let server = Server::node(&rig, "mcp_oauth.cjs");
        let door = server.door;
        let internet = Internet::new(move |seen| door.pass(seen));
        internet.set_up(&rig, &[], POLICY);
        Self { rig, internet, server }
    }

    /// The browser returns to the address that `detour` makes of the right one.
    #[track_caller]
    fn log_in_by(&self, flags: &[&str], detour: fn(String) -> String, well: bool) -> String {
        let mut login = Login::of(&self.rig, &[&["mcp", "login", "notes"], flags].concat());
        browse(&self.rig, &detour(login.consent_at(self.server.door)));
        login.ends(well)
    }

    #[track_caller]
    fn log_in(&self, flags: &[&str]) -> String {
        self.log_in_by(flags, |back| back, true)
    }

    fn call_tool(&self) -> String {
        let mut agent = self.rig.command(&["run", "--unattended", "--", "esclusa", "mcp"]);
        let mut agent = agent.spawn().unwrap();
        let client = json!({ "name": "test", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        for mut message in [
            json!({ "id": 1, "method": "initialize", "params": hello }),
            json!({ "method": "notifications/initialized" }),
            json!({ "id": 2, "method": "tools/call", "params": { "name": "notes__read" } }),
        ] {
            message["jsonrpc"] = "2.0".into();
            writeln!(agent.stdin.as_mut().unwrap(), "{message}").unwrap();
        }
        let mut lines = BufReader::new(agent.stdout.take().unwrap()).lines().map(Result::unwrap);
        let reply = lines.find(|it| serde_json::from_str::<Value>(it).unwrap()["id"] == 2);
        agent.wait().unwrap();
        reply.unwrap()
    }

    #[track_caller]
    fn assert_works(&self, said: &str) {
        let reply = self.call_tool();
        assert!(reply.contains("notes for ****"), "{reply}");
        let issued = self.server.door.state("issued");
        let issued: Vec<_> = issued.as_array().unwrap().iter().flat_map(Value::as_str).collect();
        assert_kept(&self.rig, &format!("{said}{reply}{}", self.policy()), &issued);
    }

    fn policy(&self) -> String {
        self.rig.ok(&["policy", "show"])
    }
}

#[test]
fn a_server_with_only_a_url_is_discovered_registered_signed_in_to_and_called() {
    let notes = Notes::new();
    assert!(notes.call_tool().contains("esclusa mcp login"));
    notes.assert_works(&notes.log_in(&["--yes"]));
    let policy = notes.policy();
    for line in ["# My notes.", "credential = \"notes\"", "scopes = [\"notes.read\"]"] {
        assert!(policy.contains(line), "{policy}");
    }

    notes.rig.ok(&["stop"]);
    notes.assert_works(&notes.log_in(&[]));
    assert_eq!((notes.policy(), notes.internet.sent_to("/register").len()), (policy, 1));
}

#[test]
fn a_registered_clients_secret_goes_to_the_vault_alone() {
    let notes = Notes::new();
    notes.server.door.set(json!({ "confidential": true }));
    notes.assert_works(&notes.log_in(&["--yes"]));
    assert!(notes.policy().contains("client_secret = \"notes-client\""));
}

#[test]
fn a_client_that_the_person_registered_is_used_as_it_is() {
    let notes = Notes::new();
    let own = json!({
        "client_id": "own", "client_secret": CLIENT_SECRET,
        "redirect_uris": ["http://127.0.0.1/callback"],
    });
    notes.server.door.set(json!({ "clients": { "own": own } }));
    let flags = ["--yes", "--client-id", "own", "--client-secret", "mine"];
    let early = notes.rig.esclusa(&[&["mcp", "login", "notes"], &flags[..]].concat());
    assert!(early.err.contains("names a vault entry"), "{early:?}");
    store(&notes.rig, "mine", CLIENT_SECRET);
    notes.assert_works(&notes.log_in(&flags));
    assert!(notes.internet.sent_to("/register").is_empty());
}

#[test]
fn nothing_is_registered_or_added_before_the_persons_yes() {
    let mut notes = Notes::new();
    let before = notes.policy();
    assert_eq!(notes.rig.esclusa(&["mcp", "login", "notes"]).status, 1);
    assert_eq!((notes.policy(), notes.internet.sent_to("/register").len()), (before, 0));

    notes.rig.env.remove("ESCLUSA_PASSPHRASE_FILE");
    // Outside this folder lies the desktop's opener, which would start a browser.
    std::os::unix::fs::symlink("/usr/bin/setsid", notes.rig.work.join("setsid")).unwrap();
    notes.rig.env.insert("PATH".into(), notes.rig.work.display().to_string());
    let terminal = Pty::esclusa(&notes.rig, &["mcp", "login", "notes"]);
    terminal.expect("passphrase");
    terminal.send(&format!("{}\n", esclusa_testkit::PASSPHRASE));
    let screen = terminal.expect("[y/N]");
    for shown in ["names https://login.test/ as", "[credential.notes]", "login.test/register"] {
        assert!(screen.contains(shown), "{screen}");
    }
    terminal.send("y\n");
    terminal.expect("open this in a browser");
    assert!(notes.policy().contains("[credential.notes]"));
}

#[test]
fn a_secret_that_has_the_servers_name_is_neither_sent_nor_replaced() {
    let notes = Notes::new();
    store(&notes.rig, "notes", SECRET);
    notes.assert_works(&notes.log_in(&["--yes"]));
    assert!(notes.policy().contains("credential = \"notes-2\""));
    assert!(notes.rig.feed(&["secret", "rotate", "notes"], SECRET).err.contains("value it has"));
}

#[test]
fn a_code_from_another_issuer_or_from_none_where_one_is_due_is_not_redeemed() {
    let notes = Notes::new();
    let said = notes.log_in_by(&["--yes"], |back| back.replace("login.test", "other.test"), false);
    assert!(said.contains("did not come back from https://login.test/"), "{said}");
    let file = notes.rig.root.join("policy.toml");
    std::fs::write(&file, notes.policy() + "require_issuer = true\n").unwrap();
    notes.rig.ok(&["policy", "apply", file.to_str().unwrap()]);
    notes.log_in_by(&[], |back| back.replace("&iss=", "&none="), false);
    assert!(notes.internet.sent_to("/token").is_empty());
    notes.assert_works(&notes.log_in(&[]));
}
