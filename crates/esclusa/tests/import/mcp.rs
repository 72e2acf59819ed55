use std::os::unix::fs::PermissionsExt;

use esclusa_testkit::Mock;
use serde_json::json;

use crate::*;

fn remote(url: &str, token: &str) -> Value {
    json!({ "type": "http", "url": url, "headers": { "Authorization": format!("Bearer {token}") } })
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn the_settings_that_each_agent_writes_are_found_and_stay_as_they_are() {
    let rig = rig();
    let [claude, codex, gemini, opencode, code, desktop] = [1, 2, 3, 4, 5, 6].map(token);
    let header = format!("X-Api-Key: {gemini}");
    peer(&rig, &["claude", "mcp", "add", "a", "-e", &format!("NOTION_TOKEN={claude}"), "--", "a"]);
    peer(&rig, &["codex", "mcp", "add", "b", "--env", &format!("B_TOKEN={codex}"), "--", "b"]);
    peer(
        &rig,
        &["gemini", "mcp", "add", "-s", "user", "-t", "http", "c", "https://a.test", "-H", &header],
    );
    let header = format!("Authorization=Bearer {opencode}");
    peer(
        &rig,
        &["opencode", "mcp", "add", "d", "--url", "https://b.test/mcp", "--header", &header],
    );
    let servers = json!({ "servers": { "e": remote("https://a.test/e", &code) } });
    write(rig.home.join(".config/Code/User/mcp.json"), servers.to_string());
    let servers = json!({ "mcpServers": { "f": { "env": { "F_TOKEN": desktop } } } });
    write(rig.home.join(".config/Claude/claude_desktop_config.json"), servers.to_string());
    let before = rig.files_holding(&rig.home, MARK);
    assert_eq!(
        outcomes(&rig, &["--yes"]),
        [
            "b-token unbound",
            "f-token unbound",
            "mcp-c bound a.test",
            "mcp-d bound b.test",
            "mcp-e bound a.test",
            "notion bound api.notion.com"
        ]
    );
    assert_eq!(rig.files_holding(&rig.home, MARK), before);
}

#[test]
fn a_projects_token_becomes_a_reference_that_reaches_its_server() {
    let (rig, mock, token) = (rig(), Mock::ok(), token(1));
    rig.apply("");
    let (url, header) = (mock.url("a.test", "/mcp"), format!("Authorization: Bearer {token}"));
    peer(
        &rig,
        &["claude", "mcp", "add", "-s", "project", "-t", "http", "acme", &url, "-H", &header],
    );
    let file = rig.work.join(".mcp.json");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o664)).unwrap();
    let before = read(&file);
    assert_eq!(import(&rig, &["--yes"]).status, 0);
    assert_eq!((read(&file), mode(&file)), (before.replace(&token, "${MCP_ACME_TOKEN}"), 0o664));
    let original = rig.files_holding(&rig.state, &token);
    let original = Path::new(original.trim());
    assert_eq!((read(original), mode(original)), (before, 0o600));
    assert_eq!(outcomes(&rig, &["--yes"]), [""; 0]);

    let mut shell = rig.shell(&[]);
    shell.begin(&format!(r#"curl -sS -H "Authorization: Bearer $MCP_ACME_TOKEN" {url}"#));
    rig.answer(&["approve"]);
    assert_eq!(shell.result(), "ok");
    assert_eq!(mock.seen()[0].header("authorization"), format!("Bearer {token}"));
}

#[test]
fn each_file_gets_its_own_syntax_and_keeps_its_layout() {
    let (rig, token) = (rig(), github_token(1));
    rig.feed(&["secret", "add", "github"], &token);
    let text = |list, table, value: &str| {
        format!(
            "\u{feff}{{\r\n\t// se\u{f1}al\r\n\t\"{list}\": {{ \"gh\": {{ \"{table}\": {{\r\n\t\t\"GITHUB_PAT\" : \"{value}\", /* b */\r\n\t\t\"B_TOKEN\": \"${{B}}\",\r\n\t}} }} }}\r\n}}"
        )
    };
    let files = [
        (".gemini/settings.json", "mcpServers", "env", "${GH_TOKEN}"),
        ("opencode.jsonc", "mcp", "environment", "{env:GH_TOKEN}"),
        (".cursor/mcp.json", "mcpServers", "env", "${env:GH_TOKEN}"),
        (".vscode/mcp.json", "servers", "env", "${env:GH_TOKEN}"),
    ];
    for (name, list, table, _) in files {
        write(rig.work.join(name), text(list, table, &token));
    }
    assert_eq!(outcomes(&rig, &["--yes"]), ["github held"]);
    for (name, list, table, reference) in files {
        assert_eq!(read(rig.work.join(name)), text(list, table, reference));
    }
}

#[test]
fn codex_reads_the_variables_that_take_its_tokens_place() {
    let mut rig = rig();
    let (github, [bearer, key]) = (github_token(1), [2, 3].map(token));
    let file = rig.work.join(".codex/config.toml");
    let text = format!(
        r#"# Ours
[mcp_servers.gh]
command = "gh-mcp"

[mcp_servers.gh.env]
MODE = "fast"
# Until June
GITHUB_PERSONAL_ACCESS_TOKEN = "{github}" # Ana's

[mcp_servers.acme]
url = "https://a.test/mcp"
http_headers = {{ Authorization = "Bearer {bearer}", X-Api-Key = "{key}" }}
"#
    );
    write(&file, text.replace('\n', "\r\n"));
    assert_eq!(import(&rig, &["--yes", "--trust-project"]).status, 0);
    let after = read(&file);
    assert!(["# Ours\r\n", "# Until June\r\n", "# Ana's\r\n"].iter().all(|it| after.contains(it)));
    let inside = rig.unattended(&[], "echo $GITHUB_PERSONAL_ACCESS_TOKEN $MCP_ACME_2_TOKEN").out;
    assert_eq!(inside.matches("Placeholder").count(), 2);

    set(&mut rig, &[("CODEX_HOME", file.parent().unwrap().to_str().unwrap())]);
    let listed = peer(&rig, &["codex", "mcp", "list", "--json"]);
    let servers: Value = serde_json::from_str(&listed).unwrap();
    let [acme, gh] = [0, 1].map(|at| &servers[at]["transport"]);
    assert!(!listed.contains(MARK));
    assert_eq!(acme["bearer_token_env_var"], "MCP_ACME_TOKEN");
    assert_eq!(acme["env_http_headers"], json!({ "X-Api-Key": "MCP_ACME_2_TOKEN" }));
    assert_eq!(gh["env_vars"], json!(["GITHUB_PERSONAL_ACCESS_TOKEN"]));
    assert_eq!(gh["env"], json!({ "MODE": "fast" }));
}

#[test]
fn a_projects_server_cannot_take_a_packs_host_a_private_address_or_the_persons_token() {
    let mut rig = rig();
    set(&mut rig, &[("ACME_TOKEN", &token(1)), ("GH_TOKEN", &github_token(2))]);
    let servers = json!({ "mcpServers": {
        "a": remote("https://x.test", &token(1)),
        "b": remote("https://api.anthropic.com", &token(3)),
        "c": remote("https://10.0.0.7", &token(4)),
        "d": remote("https://localhost:8443", &token(5)),
        "e": remote("https://*.test", &token(6)),
        "f\u{1b}[2J\n": { "env": { "GITHUB_TOKEN": github_token(7) } },
    } });
    write(rig.work.join(".mcp.json"), servers.to_string());
    let out = import(&rig, &["--yes"]).out;
    assert!(out.matches("store it unbound").count() == 6 && !out.contains('\u{1b}'), "{out}");
    assert_eq!(rig.ok(&["policy", "show"]), "");
    let after = read(rig.work.join(".mcp.json"));
    assert!(!after.contains(MARK) && after.contains("${GITHUB_TOKEN_TOKEN}"), "{after}");
}

#[test]
fn a_file_stays_whole_unless_the_vault_has_the_token_and_all_of_it_can_go() {
    let (mut rig, token) = (rig(), token(1));
    let file = rig.work.join(".mcp.json");
    let mut server = json!({ "env": { "A_TOKEN": token }, "args": [token] });
    write(&file, json!({ "mcpServers": { "a": server } }).to_string());
    assert_eq!(outcomes(&rig, &["--yes"]), ["a-token left-out"]);

    server["args"] = json!([]);
    let text = json!({ "mcpServers": { "a": server } }).to_string();
    write(&file, &text);
    let passphrase = rig.env.remove("ESCLUSA_PASSPHRASE_FILE").unwrap();
    assert_eq!((import(&rig, &["--yes"]).status, read(&file)), (1, text.clone()));

    set(&mut rig, &[("ESCLUSA_PASSPHRASE_FILE", &passphrase)]);
    write(rig.state.join("import/originals"), "in the way");
    let done = import(&rig, &["--yes"]);
    assert!(done.err.contains("still holds its tokens"), "{done:?}");
    assert_eq!((done.status, read(&file)), (1, text));
}
