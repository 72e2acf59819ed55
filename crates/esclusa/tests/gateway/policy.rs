use std::fs;

use esclusa_testkit::{Mock, code};

use crate::{policy, rig, rig_for, session};

#[test]
fn an_impossible_rule_is_an_error_at_its_line_and_the_last_good_policy_stays() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let good = rig.ok(&["policy", "show"]);
    let faults = [
        ("kind = \"bearer\"", "kind = \"bear\"", "expected one of"),
        ("kind = \"bearer\"", "kind = \"header\"", "needs `name`"),
        ("env = \"A_TOKEN\"", "evn = \"A_TOKEN\"", "unknown field"),
        ("credential = \"a\"", "credential = \"b\"", "no [credential.b]"),
        ("hosts = [\"a", "hosts = [\"https://a", "is not a host"),
        ("\"GET /status\"", "\"/status\"", "a method and a path"),
        ("\"GET /status\"", "\"GET /status?x=1\"", "remove the query"),
        ("\"GET /status\"", "\"GET /**/status\"", "can only end a path"),
        ("\"observe\"", "\"read\"", "private-read"),
        ("target = \"file/{name}\"", "target = \"file/{id}\"", "the path does not have"),
        ("\"POST /tokens\"", "\"POST /search\"", "another class"),
    ];
    for (from, to, complaint) in faults {
        let line = good[..good.find(from).unwrap()].matches('\n').count() + 1;
        fs::write(rig.root.join("bad.toml"), good.replacen(from, to, 1)).unwrap();
        let done = rig.esclusa(&["policy", "apply", "../bad.toml"]);
        assert!(
            done.status == 2
                && done.err.contains(&format!("bad.toml:{line}: "))
                && done.err.contains(complaint),
            "{to}: {done:?}"
        );
    }
    assert_eq!(rig.ok(&["policy", "show"]), good);
    assert!(
        rig.esclusa(&["run", "--allow", "typo:issue/1", "--", "true"])
            .err
            .contains("names no service")
    );
}

#[test]
fn a_policy_saved_on_windows_means_the_same() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let (text, rules) = (rig.ok(&["policy", "show"]), rig.ok(&["explain"]));
    let windows = format!(
        "\u{feff}{}",
        text.replace('\n', " \r\n\r\n")
            .replace("GET ", "get  ")
            .replace("bearer", "Bearer")
            .replace("\"a.test:", "\"A.Test:")
    );
    for bytes in
        [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        fs::write(rig.root.join("saved.toml"), bytes).unwrap();
        rig.ok(&["policy", "apply", "../saved.toml"]);
        assert_eq!(rig.ok(&["explain"]), rules);
    }
}

#[test]
fn applying_an_empty_file_by_mistake_loses_nothing() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "[scope]\nallow = [\"a:issue/9\"]");
    let before = rig.ok(&["policy", "show"]);
    assert!(
        rig.esclusa(&["policy", "apply", "/dev/null"]).err.contains("a:issue/9 has left the scope")
    );
    assert_eq!(fs::read_to_string(rig.state.join("policy.previous.toml")).unwrap(), before);
}

#[test]
fn explain_lists_each_rule_with_its_origin() {
    let mock = Mock::ok();
    let rules = rig_for(&mock, "[scope]\nallow = [\"a:issue/9\"]").ok(&["explain"]);
    for rule in [
        "a * /ok/admin/**: deny (policy)",
        "a:issue/9: in scope (policy)",
        "anthropic POST /v1/messages: inference (pack anthropic)",
    ] {
        assert!(rules.contains(rule), "{rules}");
    }
}

#[test]
fn editing_a_file_changes_nothing_and_an_agent_cannot_reach_the_policy() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let (copy, wider) =
        (rig.state.join("policy.toml"), policy(&mock, "[scope]\nallow = [\"web:*\"]"));
    fs::write(&copy, &wider).unwrap();
    rig.ok(&["stop"]);
    let mut agent = session(&rig, &mock, &[]);
    let attempts = format!(
        "echo x > {0}; mv {0} moved; ln -sf /dev/null {0}; esclusa policy apply /dev/null",
        copy.display()
    );
    assert_eq!(agent.run(&attempts).lines().count(), 4);
    agent.begin("c $B/");
    rig.answer(&["approve", "--always"]);
    assert_eq!(fs::read_to_string(&copy).unwrap(), wider, "edits that were not applied are kept");
}

#[test]
fn a_projects_own_policy_counts_only_while_its_exact_content_is_trusted() {
    let mock = Mock::ok();
    let rig = rig_for(&mock, "");
    let (file, read) =
        (rig.work.join(".esclusa.toml"), format!("curl -s {}", mock.url("b.test", "/")));
    fs::write(&file, "[scope]\nallow = [\"web:b.test\"]\n").unwrap();
    let untrusted = rig.unattended(&[], &read);
    assert!(
        code(&untrusted.out) == "needs-approval" && untrusted.err.contains("esclusa policy trust")
    );
    rig.ok(&["policy", "trust"]);
    assert_eq!(rig.unattended(&[], &format!("{read}; echo '# mine' >> .esclusa.toml")).out, "ok");
    assert_eq!(rig.unattended(&[], &read).out, "ok");
    fs::write(&file, "[scope]\nallow = [\"web:*\"]\n").unwrap();
    assert_eq!(code(&rig.unattended(&[], &read).out), "needs-approval");
}

#[test]
fn the_policy_opens_folders_files_and_variables_as_the_flags_do() {
    let rig = rig();
    fs::create_dir(rig.home.join("notes")).unwrap();
    fs::write(rig.home.join("notes/one"), "a note\n").unwrap();
    fs::write(rig.work.join(".env"), "PORT=1\n").unwrap();
    let look = "cat ~/notes/one .env; echo $MODE";
    assert_eq!(rig.unattended(&[], look).out, "\n");
    assert_eq!(
        rig.unattended(&["--read", "../home/notes", "--show", ".env", "--env", "MODE=x"], look).out,
        "a note\nPORT=1\nx\n"
    );
    rig.apply("[sandbox]\nread = [\"~/notes\"]\nshow = [\".env\"]\nenv = [\"MODE=x\"]");
    assert_eq!(rig.unattended(&[], look).out, "a note\nPORT=1\nx\n");
}
