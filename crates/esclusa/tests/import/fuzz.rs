use esclusa_testkit::fuzz;

use crate::{github_token, rig, token, write};

#[test]
fn no_damaged_file_crashes_import_or_review() {
    let (rig, github, key) = (rig(), github_token(1), token(2));
    let (home, work) = (&rig.home, &rig.work);
    let server = format!(
        r#"{{"command": "npx", "args": ["-y", "a"], "env": {{"GITHUB_TOKEN": "{github}"}}}}"#
    );
    let files = [
        (work.join(".env"), format!("# a\nexport GH_TOKEN='{github}' # b\nA_KEY=\"{key}\\n${{B}}\"\nA_URL=https://u:{key}@a.test/\n")),
        (home.join(".aws/credentials"), format!("[default]\naws_access_key_id = AKIA{}\naws_secret_access_key={key}\n[profile b]\nregion=x\n", "Q7".repeat(8))),
        (home.join(".config/gh/hosts.yml"), format!("github.com:\n  user: ana\n  oauth_token: {github}\n  users:\n    ana: {{oauth_token: {github}}}\n")),
        (work.join(".mcp.json"), format!(r#"{{"mcpServers": {{"a": {server}, "b": {{"url": "https://a.test/${{X:-y}}", "headers": {{"Authorization": "Bearer {key}"}}}}}}}}"#)),
        (work.join(".claude/settings.json"), r#"{"permissions": {"allow": ["Bash(git *)", "WebFetch(domain:a.test)"], "deny": ["Read(./.env)"]}}"#.into()),
        (work.join(".codex/config.toml"), format!("[mcp_servers.a]\ncommand = 'npx'\nenv = {{ A_TOKEN = '{key}' }}\n")),
    ];
    // Joined, so that one run reads them all.
    let joined = files.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\0");
    fuzz(5, &[joined], |bytes| {
        for ((path, _), text) in files.iter().zip(bytes.split(|byte| *byte == 0)) {
            write(path, text);
        }
        let ended = [&["import", "--dry-run"][..], &["review"]].map(|it| rig.esclusa(it));
        assert!(ended.iter().all(|done| (0..=2).contains(&done.status)), "{ended:?}");
        ended[0].status == 0
    });
}

#[test]
fn yaml_that_nests_or_repeats_without_end_is_named_and_passed_over() {
    let rig = rig();
    let doubled = (0..40).map(|at| format!("a{0}: &a{0} [*a{at}, *a{at}]\n", at + 1));
    for text in ["- ".repeat(200_000), format!("a0: &a0 x\n{}", String::from_iter(doubled))] {
        write(rig.home.join(".config/gh/hosts.yml"), text);
        let mut capped = rig.program("sh");
        capped
            .args(["-c", "ulimit -d 1000000; exec \"$0\" import --dry-run 2>&1"])
            .arg(&rig.binary);
        let done = capped.output().unwrap();
        let said = String::from_utf8_lossy(&done.stdout);
        assert!(done.status.success() && said.contains("hosts.yml was not read"), "{said}");
    }
}
