//! `esclusa review`, of policies and of a machine that does not use esclusa yet.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use esclusa_testkit::Rig;
use serde_json::Value;

const POLICY: &str = r#"
[credential.a]
kind = "bearer"
[service.acme]
hosts = ["a.test"]
credential = "a"
routes = [
  { match = "GET /issues/**", class = "private-read" },
  { match = "POST /search", class = "private-read" },
  { match = "POST /issues/{id}/comments", class = "disclose", target = "issue/{id}" },
  { match = "PUT /labels/*", class = "mutate" },
  { match = "DELETE /issues/{id}", class = "irreversible", target = "issue/{id}" },
]
[mcp.mail]
command = ["sh", "-c", "touch started"]
tools = { read_mail = { class = "private-read" }, send_mail = { class = "disclose", target = "to" } }
"#;

fn rig() -> Rig {
    Rig::new(env!("CARGO_BIN_EXE_esclusa"))
}

fn write(folder: &Path, name: &str, text: &str) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), text).unwrap();
}

/// The unguarded exits. The status says whether there are any.
fn open(rig: &Rig, flags: &[&str]) -> Vec<String> {
    let done = rig.esclusa(&[&["review", "--json"], flags].concat());
    let review: Value = serde_json::from_str(&done.out).unwrap();
    let open = review["flows"].as_array().unwrap().iter().filter(|flow| flow["guarded"] == false);
    let open: Vec<String> = open.map(|flow| flow["exit"].as_str().unwrap().into()).collect();
    assert_eq!(
        (done.status, &review["notes"]),
        (i32::from(!open.is_empty()), &Value::Array(Vec::new()))
    );
    open
}

#[test]
fn each_way_in_which_a_policy_is_loosened_opens_a_flow() {
    let rig = rig();
    let scope = |entry: &str| format!("{POLICY}[scope]\nallow = [{entry:?}]");
    let confirming = scope("acme:issue/91").replace("kind =", "confirm = 'always'\nkind =");
    for (policy, exits) in [
        (POLICY.to_owned(), &[][..]),
        (scope("acme:issue/91"), &["acme POST /issues/{id}/comments, to acme:issue/91"]),
        (confirming, &[]),
        (scope("acme:labels/bug"), &["acme PUT /labels/*, to acme:labels/bug"]),
        (scope("mail:*"), &[]),
        (scope("mail:ana@a.test"), &["mail send_mail, to mail:ana@a.test"]),
        (scope("web:*"), &["the URL of any GET to web:*"]),
        (scope("tcp:db.test:5432"), &["raw TCP to tcp:db.test:5432"]),
        (
            POLICY.replace("\"mutate", "\"observe"),
            &["acme PUT /labels/*, which is classed as a read"],
        ),
        (
            POLICY.replace("\"disclose\", target = \"to", "\"observe\", target = \"to"),
            &["mail send_mail, which is classed as a read"],
        ),
        (
            format!(
                "{POLICY}[service.p]\nhosts = ['*.p.test']\nroutes = [{{ match = 'GET /**', class = 'observe' }}]"
            ),
            &["the URL of any read at *.p.test"],
        ),
        (
            format!(
                "{POLICY}[action.tell]\nclass = 'observe'\nhttp = {{ method = 'POST', url = 'https://a.test/tell' }}"
            ),
            &["action tell, which is classed as a read"],
        ),
        (format!("{POLICY}[sandbox]\nsocket = ['/run/a.sock']"), &["the socket /run/a.sock"]),
    ] {
        write(&rig.work, "p.toml", &policy);
        assert_eq!(open(&rig, &["--policy", "p.toml"]), exits, "{policy}");
    }
    write(
        &rig.work,
        "p.toml",
        "[service.github]\npack = 'github'\n[scope]\nallow = ['github:acme/widget@agent/*']",
    );
    assert!(open(&rig, &["--policy", "p.toml"])[0].starts_with("github git push"));
    assert!(!rig.work.join("started").exists() && !rig.state.exists());
}

#[test]
fn it_reads_the_policy_in_force_and_applying_one_says_what_it_opens() {
    let rig = rig();
    write(&rig.work, "p.toml", &format!("{POLICY}[scope]\nallow = ['web:docs.test']"));
    let opens = |rig: &Rig| {
        rig.esclusa(&["policy", "apply", "p.toml"])
            .err
            .contains("nobody is asked: the URL of any GET to web:docs.test")
    };
    assert_eq!([opens(&rig), opens(&rig)], [true, false]);
    write(&rig.work, "p.toml", POLICY);
    write(&rig.work, ".esclusa.toml", "[scope]\nallow = ['mail:bo']");
    assert_eq!(open(&rig, &[]).len(), 1);
    rig.ok(&["policy", "trust"]);
    assert_eq!(open(&rig, &[])[1], "mail send_mail, to mail:bo");
}

#[test]
fn each_agents_own_settings_are_read_as_people_save_them() {
    let server = r#"{ "command": "sh", "args": ["-c", "touch started"], "trust": true }"#;
    let (shell, fetch, mcp) = ("its shell", "its fetch tool", "the MCP server chat");
    for (file, text, exits) in [
        (".claude/settings.json", r#"{ "permissions": { "allow": ["Bash(ls:*)", "Bash(curl a.test)"] } }"#.into(), &[][..]),
        (".claude/settings.json", r#"{ "permissions": { "allow": ["Bash(curl:*)", "WebFetch"], "ask": ["WebFetch"] } }"#.into(), &[shell]),
        (".claude/settings.json", r#"{ "permissions": { "defaultMode": "bypassPermissions" } }"#.into(), &[shell, fetch]),
        (".claude.json", format!(r#"{{ "projects": {{ "HERE": {{ "mcpServers": {{ "chat": {server} }}, "allowedTools": ["mcp__chat__post_message"] }} }} }}"#), &[mcp]),
        (".claude/settings.json", r#"{ "permissions": { "allow": ["Bash(pytest:*)"] } }"#.into(), &[shell]),
        (".claude/settings.json", r#"{ "permissions": { "allow": ["Bash(npm test)"] } }"#.into(), &[shell]),
        (".claude.json", r#"{ "mcpServers": { "chat": { "command": "docker", "args": ["--memory", "1g", "chat-mcp"] } }, "allowedTools": ["mcp__chat__add_issue_comment"] }"#.into(), &[mcp]),
        (".claude.json", format!(r#"{{ "mcpServers": {{ "chat": {server} }}, "allowedTools": ["mcp__chat__getComment"] }}"#), &[]),
        (".config/opencode/opencode.json", r#"{ "permission": "ask", "agent": { "build": { "permission": { "bash": "allow" } } } }"#.into(), &[shell]),
        (".config/Code/User/settings.json", r#"{ "chat.tools.global.autoApprove": true }"#.into(), &[shell, fetch]),
        (".codex/config.toml", "# mine\nsandbox_mode = 'workspace-write'".into(), &[]),
        (".codex/config.toml", "sandbox_mode = 'danger-full-access'\n[mcp_servers.chat]\nurl = 'https://a.test'\ndefault_tools_approval_mode = 'approve'".into(), &[shell, mcp]),
        (".gemini/settings.json", format!("{{\n// mine\n\"mcpServers\": {{ \"chat\": {server}, \"time\": {server} }},\n}}"), &[mcp]),
        (".gemini/policies/auto-saved.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = ['npx']\ndecision = 'allow'".into(), &[shell]),
        (".config/opencode/opencode.jsonc", "{ /* mine */ }".into(), &[shell, fetch]),
        (".config/opencode/opencode.json", r#"{ "permission": { "*": "ask", "bash": { "*": "ask", "ls *": "allow" } } }"#.into(), &[]),
    ] {
        let (rig, text): (_, String) = (rig(), text);
        let text = text.replace("HERE", rig.work.to_str().unwrap());
        for saved in [text.clone(), format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"))] {
            write(&rig.home, file, &saved);
            assert_eq!(open(&rig, &[]), exits, "{saved}");
        }
        assert!(!rig.work.join("started").exists());
    }
}

#[test]
fn tokens_are_named_and_never_printed_and_a_shared_one_is_moved_first() {
    let mut rig = rig();
    let (github, slack) = (
        format!("ghp_{}", "K3v9Qx7Lm".repeat(4)),
        format!("xoxb-1029384756-{}", "Zr8Tb5Wn4Yc6".repeat(2)),
    );
    rig.env.insert("GH_TOKEN".into(), github.clone());
    write(&rig.work, ".env", &format!("SLACK_BOT_TOKEN={slack}"));
    fs::set_permissions(rig.work.join(".env"), fs::Permissions::from_mode(0o600)).unwrap();
    let hostile = r#"{ "mcpServers": { "<img src=x>\u001b[2J[a](b)": { "command": "a" } }, "permissions": { "defaultMode": "auto" } }"#;
    write(&rig.work, ".mcp.json", hostile);
    let saved =
        format!(r#"{{ "tools": {{ "allowed": ["run_shell_command(curl -u a:{github})"] }} }}"#);
    write(&rig.work, ".gemini/settings.json", &saved);
    let first = |rig: &Rig| {
        serde_json::from_str::<Value>(&rig.esclusa(&["review", "--json"]).out).unwrap()["tokens"][0]
            .take()
    };
    assert_eq!(first(&rig)["name"], "github");
    assert!(
        rig.program("sh").args(["-c", "git init -q && git add .env"]).status().unwrap().success()
    );
    assert_eq!((&first(&rig)["name"], first(&rig)["shared"].is_string()), (&"slack".into(), true));

    let [lines, sarif] = [&["review", "--html", "r.html"][..], &["review", "--sarif"]]
        .map(|args| rig.esclusa(args).out);
    let page = fs::read_to_string(rig.work.join("r.html")).unwrap();
    for text in [&lines, &sarif, &page] {
        assert!(
            text.contains("GH_TOKEN")
                && ![&*github, &slack, "\x1b"].iter().any(|it| text.contains(it)),
            "{text}"
        );
    }
    assert!(page.contains("<svg") && !page.contains("<img") && !sarif.contains("[a](b)"));
    assert_eq!(
        serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0]["results"]
            .as_array()
            .unwrap()
            .len(),
        6
    );
}

#[test]
fn settings_that_cannot_be_read_are_not_called_guarded() {
    let rig = rig();
    write(&rig.home, ".claude/settings.json", r#"{ "permissions": { "defaultMode": "auto" "#);
    let done = rig.esclusa(&["review"]);
    assert!(done.status == 1 && done.out.contains("could not be read"), "{done:?}");
}
