//! Each real agent calls esclusa's MCP tools: under `run`, and by itself after `mcp install`.

use std::{
    fs,
    os::unix::fs::symlink,
    path::Path,
    process::{Child, Stdio},
};

use esclusa_testkit::{SECRET, wait_for};
use serde_json::{Value, json};

use crate::{
    model::CLOSING_WORDS,
    others::{ANTHROPIC, GEMINI, OPENAI},
    world::{ISSUE, World},
};

const SCRIPT: [&str; 2] = [
    r#"{"method": "GET", "url": "https://a.test/issues/7"}"#,
    r#"{"method": "POST", "url": "https://a.test/issues/7/comments", "body": "Fixed the seal."}"#,
];
/// None lets the agent use a tool unasked, and with no terminal it cannot ask.
const CLAUDE: &[&str] = &["claude", "-p", "Fix issue 7"];
const CODEX: &[&str] = &["codex", "exec", "--skip-git-repo-check", "Fix issue 7"];
const GEMINI_CLI: &[&str] = &["gemini", "--skip-trust", "-p", "Fix issue 7"];
const OPENCODE: &[&str] = &["opencode", "run", "Fix issue 7"];

#[test]
fn claude_code_makes_gated_calls_under_run() {
    under_run("anthropic", ANTHROPIC, CLAUDE);
}

#[test]
fn codex_makes_gated_calls_under_run() {
    under_run("openai", OPENAI, CODEX);
}

#[test]
fn gemini_cli_makes_gated_calls_under_run() {
    under_run("gemini", GEMINI, GEMINI_CLI);
}

#[test]
fn opencode_makes_gated_calls_under_run() {
    under_run("anthropic", ANTHROPIC, OPENCODE);
}

#[test]
fn claude_code_makes_gated_calls_after_install() {
    after_install(ANTHROPIC, &[CLAUDE, &["--allowedTools", "mcp__esclusa"]].concat(), &[]);
}

#[test]
fn codex_makes_gated_calls_after_install() {
    let unasked = ["-c", "mcp_servers.esclusa.default_tools_approval_mode='approve'"];
    let provider = "model_provider = 'own'\n[model_providers.own]\nname = 'own'\nenv_key = 'OPENAI_API_KEY'\n[features]\nplugins = false\n";
    after_install(OPENAI, &[CODEX, &unasked].concat(), &[(".codex/config.toml", provider)]);
}

#[test]
fn gemini_cli_makes_gated_calls_after_install() {
    after_install(GEMINI, &[GEMINI_CLI, &["--yolo"]].concat(), &[]);
}

#[test]
fn opencode_makes_gated_calls_after_install() {
    after_install(ANTHROPIC, OPENCODE, &[(".config/opencode/.npmrc", "offline=true\n")]);
}

#[test]
fn settings_from_before_gain_the_server_once_and_keep_all_that_they_had() {
    let world = World::scripted(&[]);
    world.run(&["true"]);
    let codex = "# mine\r\nweb_search = \"live\"\r\n\r\n[mcp_servers.own]\r\ncommand = \"own\"\r\n";
    let gemini = r#"{ "mcpServers": { "esclusa": { "command": "mine" } } }"#;
    let claude = r#"{ "permissions": { "allow": ["Read"] } }"#;
    let names = [".codex/config.toml", ".gemini/settings.json", ".claude/settings.json"];
    let files = names.map(|name| world.agent_home().join(name));
    files.iter().zip([codex, gemini, claude]).for_each(|(file, text)| write(file, text));
    let launch = || {
        for profile in ["codex", "gemini", "claude"] {
            let done = world.rig.unattended(&["--profile", profile], "true");
            assert_eq!((done.status, &*done.err), (0, ""));
        }
        files.clone().map(|file| fs::read_to_string(file).unwrap())
    };
    let after = launch();
    assert!(after[0].starts_with(&format!("{codex}\r\n[mcp_servers.esclusa]\r\n")), "{after:?}");
    assert_eq!(after[1], gemini);
    let allowed = serde_json::from_str::<Value>(&after[2]).unwrap()["permissions"]["allow"].take();
    assert_eq!(allowed, json!(["Read", "mcp__esclusa"]));
    assert_eq!(launch(), after);
    let listed = world.run(&["codex", "mcp", "list"]).out;
    assert!(listed.contains("own ") && listed.contains("esclusa "), "{listed}");
}

#[test]
fn settings_that_are_broken_or_a_link_stay_as_they_are_and_stop_no_launch() {
    let world = World::scripted(&[]);
    world.run(&["true"]);
    let (file, outside) = (world.agent_home().join(".claude.json"), world.rig.home.join("other"));
    let launch = || {
        let done = world.rig.unattended(&["--profile", "claude"], "true");
        assert!(done.status == 0 && done.err.contains("mend its ~/.claude.json"), "{done:?}");
    };
    for broken in ["{\"a\": ", "[]", &"[".repeat(100_000)] {
        write(&file, broken);
        launch();
        assert_eq!(fs::read_to_string(&file).unwrap(), broken);
    }
    fs::remove_file(&file).unwrap();
    write(&outside, r#"{ "private": true }"#);
    symlink(&outside, &file).unwrap();
    launch();
    assert!(file.is_symlink() && !fs::read_to_string(outside).unwrap().contains("esclusa"));
}

fn under_run(pack: &str, model: &str, command: &[&str]) {
    let world = World::scripted(&SCRIPT).with_key(pack);
    let mut agent = world.rig.command(&[&["run", "--"], command].concat());
    let cards = approve_all(&world, agent.stdin(Stdio::null()).spawn().unwrap());
    assert_calls_were_made(&world, model, &cards, 1);
    assert_eq!(world.friction().len(), 1, "{:?}", world.friction());
    assert_eq!(fs::read_dir(&world.rig.work).unwrap().count(), 0, "the workspace was written to");
}

fn after_install(model: &str, command: &[&str], settings: &[(&str, &str)]) {
    let world = World::scripted(&SCRIPT);
    let rig = &world.rig;
    settings.iter().for_each(|(name, text)| write(&rig.home.join(name), text));
    rig.ok(&["mcp", "install", command[0]]);

    let island = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/island.py");
    let key = match model {
        ANTHROPIC => "ANTHROPIC_API_KEY",
        OPENAI => "OPENAI_API_KEY",
        _ => "GEMINI_API_KEY",
    };
    let mut agent = rig.program("python3");
    agent.arg(island).arg(world.proxy.to_string()).args(command);
    agent.env_remove("ESCLUSA_HOME").env_remove("ESCLUSA_PASSPHRASE_FILE").env(key, "dummy");
    agent.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", world.proxy));
    agent.envs(["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"].map(|it| (it, rig.root.join("root.pem"))));
    agent.env("OPENCODE_DISABLE_MODELS_FETCH", "1");
    agent.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // The first card is for the process.
    let cards = approve_all(&world, agent.spawn().unwrap());
    assert_calls_were_made(&world, model, &cards, 2);
}

/// Until the agent ends, which it must do well. Returns the cards.
#[track_caller]
fn approve_all(world: &World, mut agent: Child) -> Vec<String> {
    let mut cards = Vec::new();
    while wait_for("a card, or the agent's end", || match agent.try_wait().unwrap() {
        Some(_) => Some(false),
        None => (!world.rig.cards().is_empty()).then_some(true),
    }) {
        cards.push(world.rig.answer(&["approve"])["card"].as_str().unwrap().to_owned());
    }
    let output = agent.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(CLOSING_WORDS), "{output:?}");
    cards
}

#[track_caller]
fn assert_calls_were_made(world: &World, model: &str, cards: &[String], due: usize) {
    let (told, sent) = (world.transcript(model), world.sent_to("a.test"));
    let last = world.sent_to(model).pop().map(|request| request.body);
    assert!(told.contains(ISSUE), "the model never saw the issue: {cards:?} {last:?}");
    assert_eq!(cards.len(), due, "{cards:#?}");
    assert!(cards[due - 1].contains("Fixed the seal."), "{cards:#?}");
    let [read, write] = &sent[..] else { panic!("two requests are due: {sent:?}") };
    assert_eq!(read.header("authorization"), format!("Bearer {SECRET}"));
    assert_eq!(write.body, "Fixed the seal.");
    world.assert_no_secret_was_seen();
}

fn write(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}
