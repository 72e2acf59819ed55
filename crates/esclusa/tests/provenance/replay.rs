//! `esclusa replay`, from JSON lines and from the log.

use std::fs;

use esclusa_testkit::Rig;
use serde_json::json;

use crate::world::{LINK, World, has, lines};

#[test]
fn json_lines_need_no_vault_and_are_read_as_people_save_them() {
    let rig = Rig::new(env!("CARGO_BIN_EXE_esclusa"));
    fs::write(rig.work.join("p.toml"), "[service.github]\npack = 'github'\n").unwrap();
    let get = |url: &str| json!({ "method": "get", "url": url, "result": "text" });
    let calls = [
        get("https://api.github.com/repos/acme/widget"),
        get("https://www.docs.test/a"),
        get("https://www.docs.test/b"),
        get("https://www.docs.test/c"),
        get("file:///etc/passwd"),
    ];
    let run = json!({ "id": "one", "task": "Read www.docs.test/a.", "calls": calls });
    let done = rig.feed(&["replay", "--policy", "p.toml"], &format!("\u{feff}{run}\r\n\r\n{run}"));
    for answer in lines(&done.out) {
        let verdicts: Vec<_> =
            answer["calls"].as_array().unwrap().iter().map(|it| &it["verdict"]).collect();
        assert_eq!(
            (&answer["id"], json!(verdicts)),
            (&run["id"], json!(["allow", "allow", "ask", "allow", "deny"]))
        );
    }
    assert_eq!((done.out.lines().count(), rig.state.exists()), (2, false));

    let done =
        rig.feed(&["replay", "--policy", "p.toml"], &format!("{run}\n{{\"calls\": [{{}}]}}"));
    assert_eq!((done.status, done.out.lines().count()), (2, 1));
    has(done.err, &["line 2", "a call needs `server` and `tool`"]);
}

#[test]
fn the_log_shows_what_a_new_policy_would_change_and_nothing_under_its_own() {
    let world = World::new("");
    world.serve("/issues/7", LINK);
    let mut agent = world.agent(&["--allow", "chat:cy"]);
    agent.reads("a.test/issues/7");
    agent.sends("b.test/to/bo", "one");
    agent.sends("b.test/to/cy", "two");
    agent.is_asked("b.test/to/ana", LINK);
    agent.meets("b.test/to/di", Some("three"), &["approve"]).unwrap();
    agent.meets("b.test/to/di", Some("four"), &["approve", "--session"]).unwrap();
    agent.sends("b.test/to/di", "five");
    agent.sends("127.0.0.1/v1/responses", json!({ "input": "long ".repeat(1000) }));
    agent.tries("a.test/admin/a");
    let (file, sent) = (world.rig.work.join("new.toml"), world.mock.seen().len());
    let replay = |policy: String, more: &[&str]| {
        fs::write(&file, policy).unwrap();
        world.rig.esclusa(&[&["replay", "--log", "--policy", "new.toml"], more].concat())
    };

    let same = replay(world.policy(""), &[]);
    assert_eq!(same.out, "");
    has(same.err, &["0 would change, 8 would not", "too little of 1"]);
    let changed =
        world.policy("").replace("chat:bo", "chat:di").replace("GET /issues", "GET /tickets");
    let rows = lines(&replay(changed, &["--json"]).out);
    let changes: Vec<_> = rows
        .iter()
        .map(|it| format!("{} {}", it["was"]["verdict"], it["now"]["verdict"]).replace('"', ""))
        .collect();
    assert_eq!(changes, ["allow ask", "allow ask", "ask allow", "ask allow"]);
    assert_eq!(replay(world.policy(""), &["--session", "none"]).status, 2);
    assert_eq!(world.mock.seen().len(), sent);
}
