//! `esclusa mcp install`, which edits the files that an import reads.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::Path,
};

use esclusa_testkit::Rig;
use serde_json::{Value, json};

use crate::{read, rig, set, write};

/// Each with its file and the key of its servers.
const AGENTS: [(&str, &str, &str); 7] = [
    ("claude", ".claude.json", "mcpServers"),
    ("codex", ".codex/config.toml", "mcp_servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("opencode", ".config/opencode/opencode.json", "mcp"),
    ("cursor", ".cursor/mcp.json", "mcpServers"),
    ("vscode", ".config/Code/User/mcp.json", "servers"),
    ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"),
];
const JSON: &str = "// mine\n{\n\t\"z\": [1.50,   1e999], /* kept */\n\t\"mcpServers\": {\n\t\t\"own\": { \"command\": \"é\\u0041\" } // beside\n\t}\n}\n";
const TOML: &str = "# mine\nmodel   = 'x' # beside\n\n[mcp_servers.own]\ncommand = \"é\"\n\n# about tui\n[tui]\ntheme = 'dark'\n";

fn install(rig: &Rig, words: &[&str]) -> Value {
    rig.json(&[&["mcp", "install"], words].concat())
}

fn parsed(file: &Path) -> Value {
    let text = read(file);
    toml::from_str(&text).or_else(|_| serde_json::from_str(&text)).unwrap()
}

#[test]
fn each_agent_gets_the_full_path_and_the_state_folder_but_no_passphrase_file() {
    let rig = rig();
    let program = json!(rig.binary.canonicalize().unwrap()).to_string();
    for (agent, name, list) in AGENTS {
        let file = rig.home.join(name);
        let printed = install(&rig, &[agent, "--print"]);
        assert_eq!(install(&rig, &[agent, "--remove"])["changed"], false);
        assert!(!file.exists());

        let done = rig.esclusa(&["mcp", "install", &agent.to_uppercase()]);
        assert!(done.err.contains(name) && done.err.contains("`esclusa unlock`"), "{done:?}");
        assert_eq!(parsed(&file), printed);
        let entry = printed[list]["esclusa"].to_string();
        assert!(entry.contains(&program) && entry.contains(r#""mcp"]"#), "{entry}");
        assert!(entry.contains(&json!({ "ESCLUSA_HOME": rig.state }).to_string()), "{entry}");
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);

        let first = file.metadata().unwrap().ino();
        assert_eq!(install(&rig, &[agent])["changed"], false);
        assert_eq!(file.metadata().unwrap().ino(), first);
        assert_eq!(install(&rig, &[agent, "--remove"])["changed"], true);
        assert!(!read(&file).contains("esclusa"));
    }
    assert!(!rig.state.exists());
}

#[test]
fn the_rest_of_a_file_stays_as_it_was_saved_and_a_link_stays_a_link() {
    let rig = rig();
    for (agent, name, clean) in [("gemini", AGENTS[2].1, JSON), ("codex", AGENTS[1].1, TOML)] {
        let (file, real) = (rig.home.join(name), rig.home.join("dotfiles").join(agent));
        fs::create_dir(file.parent().unwrap()).unwrap();
        symlink(&real, &file).unwrap();
        for before in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
            write(&real, &before);
            fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
            install(&rig, &[agent]);
            let after = read(&real);
            assert!(after.contains("esclusa") && file.is_symlink());
            assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o640);
            let bare = after.replace("\r\n", "").contains('\n');
            assert_eq!(bare, before == clean, "{after:?}");
            install(&rig, &[agent, "--remove"]);
            assert_eq!(read(&real), before);
        }
    }
}

#[test]
fn every_way_to_write_the_list_of_servers_takes_the_entry() {
    let rig = rig();
    let toml = ["", "mcp_servers = { own = { command = 'x' } }", "mcp_servers.own.command = 'x'"];
    let json = [" \n", r#"{"mcpServers":{"old":{}},"mcpServers":{"own":{}}}"#];
    for ((agent, name, list), texts) in [(AGENTS[1], &toml[..]), (AGENTS[0], &json)] {
        for text in texts {
            write(rig.home.join(name), text);
            install(&rig, &[agent]);
            let servers = parsed(&rig.home.join(name))[list].take();
            assert_eq!(servers["esclusa"], install(&rig, &[agent, "--print"])[list]["esclusa"]);
            assert_eq!(servers["own"].is_object(), text.contains("own"));
        }
    }
}

#[test]
fn a_file_that_cannot_take_the_entry_is_refused_untouched() {
    let rig = rig();
    let refused = |(agent, name, _): (&str, &str, &str), bytes: &[u8], why: &str| {
        let done = rig.esclusa(&["mcp", "install", agent]);
        assert!(done.status == 2 && done.err.contains(why) && done.err.contains(name), "{done:?}");
        assert_eq!(fs::read(rig.home.join(name)).unwrap_or_default(), bytes);
    };
    let cases: [(usize, &[u8], &str); 7] = [
        (0, b"{\n\"a\": 1 \"b\": 2}", "line 2"),
        (0, b"{\"a\": ", "line 1"),
        (0, b"[]", "something else"),
        (0, b"{\"mcpServers\": []}", "something else"),
        (0, b"\xff\xfe{\0}\0", "UTF-8"),
        (0, br#"{"mcpServers": {"esclusa": {"url": "https://a.test"}}}"#, "another server"),
        (1, b"a = 1\na = 2\n", "line 2"),
    ];
    for (agent, bytes, why) in cases {
        write(rig.home.join(AGENTS[agent].1), bytes);
        refused(AGENTS[agent], bytes, why);
    }
    let file = rig.home.join(AGENTS[0].1);
    write(&file, "{}");
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    refused(AGENTS[0], b"{}", "read-only");
    fs::remove_file(&file).unwrap();
    symlink("gone", &file).unwrap();
    refused(AGENTS[0], b"", "leads nowhere");
}

#[test]
fn each_agents_own_variable_moves_its_file() {
    let cases = [
        ("claude", "CLAUDE_CONFIG_DIR", "", ".claude.json"),
        ("codex", "CODEX_HOME", "", "config.toml"),
        ("gemini", "GEMINI_CLI_HOME", "", ".gemini/settings.json"),
        ("opencode", "OPENCODE_CONFIG", "own.json", "own.json"),
        ("opencode", "OPENCODE_CONFIG_DIR", "", "opencode.json"),
        ("opencode", "XDG_CONFIG_HOME", "", "opencode/opencode.json"),
        ("vscode", "XDG_CONFIG_HOME", "", "Code/User/mcp.json"),
    ];
    for (agent, variable, value, name) in cases {
        let mut rig = rig();
        let folder = rig.root.join("else where");
        set(&mut rig, &[(variable, folder.join(value).to_str().unwrap())]);
        assert_eq!(install(&rig, &[agent])["files"], json!([folder.join(name)]));
        assert_eq!(fs::read_dir(&rig.home).unwrap().count(), 0);
    }
    let rig = rig();
    let commented = rig.home.join(".config/opencode/opencode.jsonc");
    write(&commented, "{}");
    assert_eq!(install(&rig, &["opencode"])["files"], json!([commented]));
}

#[test]
fn installing_again_mends_the_path_and_state_folder_and_keeps_the_persons_own_keys() {
    let mut rig = rig();
    let file = rig.home.join(AGENTS[2].1);
    let old = json!({
        "command": "/gone/esclusa", "args": ["mcp"], "trust": true, "timeout": 9_000_000,
        "env": { "ESCLUSA_HOME": "/gone", "TZ": "UTC" },
    });
    write(&file, json!({ "mcpServers": { "esclusa": old } }).to_string());
    rig.env.remove("ESCLUSA_HOME");
    install(&rig, &["gemini"]);
    let mut due = old;
    (due["command"], due["env"]) =
        (json!(rig.binary.canonicalize().unwrap()), json!({ "TZ": "UTC" }));
    assert_eq!(parsed(&file)["mcpServers"]["esclusa"], due);

    let data = rig.root.join("data");
    set(&mut rig, &[("XDG_DATA_HOME", data.to_str().unwrap())]);
    install(&rig, &["gemini"]);
    let variables = parsed(&file)["mcpServers"]["esclusa"]["env"].take();
    assert_eq!(variables["ESCLUSA_HOME"], json!(data.join("esclusa")));

    set(&mut rig, &[("ESCLUSA_HOME", data.join("$USER").to_str().unwrap())]);
    assert!(rig.esclusa(&["mcp", "install", "gemini"]).err.contains("would misread"));
}

#[test]
fn a_client_is_told_to_wait_longer_than_a_call_does_or_the_person_is_warned() {
    let rig = rig();
    let warns = || rig.esclusa(&["mcp", "install", "cursor"]).err.contains("timers.mcp_wait");
    assert!(!warns());
    rig.set_up("[timers]\nmcp_wait = '20m'\n");
    assert!(warns());
    assert_eq!(install(&rig, &["opencode", "--print"])["mcp"]["esclusa"]["timeout"], 1_260_000);
    let codex = install(&rig, &["codex", "--print"]);
    assert_eq!(codex["mcp_servers"]["esclusa"]["tool_timeout_sec"], 1260);
}
