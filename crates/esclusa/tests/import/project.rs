use std::os::unix::fs::symlink;

use crate::*;

#[test]
fn env_files_are_read_as_people_save_them() {
    let rig = rig();
    let [a, b, c, d] = [1, 2, 3, 4].map(token);
    let text = format!(
        "\u{feff}export A_TOKEN = \"{a}\" # first\r\n\r\n# OLD_TOKEN={d}\r\nNOTE='two\r\nX_TOKEN={d}'\r\n  b_token={b} # it's mine\r\n"
    );
    write(rig.work.join(".env"), [text.as_bytes(), b"# se\xf1al\r\n"].concat());
    let wide = format!("\u{feff}C_TOKEN='{c}'");
    let wide: Vec<u8> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
    write(rig.work.join("api/.env.local"), wide);
    for name in [".env.example", "node_modules/a/.env"] {
        write(rig.work.join(name), format!("D_TOKEN={d}"));
    }
    import(&rig, &["--yes"]);
    assert_eq!(secrets(&rig), ["a-token", "b-token", "c-token"]);
    assert!(holds(&rig, "a-token", &a) && holds(&rig, "b-token", &b) && holds(&rig, "c-token", &c));
}

#[test]
fn no_link_is_followed_and_a_pipe_or_huge_file_is_named_and_passed_over() {
    let rig = rig();
    let server = format!(r#"{{"mcpServers":{{"a":{{"env":{{"A_TOKEN":"{}"}}}}}}}}"#, token(1));
    write(rig.root.join("other/mcp.json"), server);
    write(rig.root.join("other/.env"), format!("B_TOKEN={}", token(2)));
    for (to, name) in
        [("other/.env", ".env"), ("other", ".cursor"), ("other/mcp.json", ".mcp.json")]
    {
        symlink(rig.root.join(to), rig.work.join(name)).unwrap();
    }
    assert!(rig.program("mkfifo").arg("opencode.json").status().unwrap().success());
    write(rig.work.join(".env.big"), vec![b'a'; 5 << 20]);
    let out = import(&rig, &["--yes"]).out;
    for words in ["nothing new", "behind a link", "not a plain file", "larger than 4 MiB"] {
        assert!(out.contains(words), "{out}");
    }
}

#[test]
fn a_projects_file_does_not_choose_the_model_key_unless_it_is_trusted() {
    let rig = rig();
    let (model, enterprise) = (token(1), token(2));
    let text =
        format!("ANTHROPIC_API_KEY={model}\nGH_HOST=x.test\nGH_ENTERPRISE_TOKEN={enterprise}\n");
    write(rig.work.join(".env"), text);
    assert_eq!(
        outcomes(&rig, &["--yes"]),
        ["anthropic-api-key left-out", "gh-enterprise-token left-out"]
    );
    assert_eq!(
        outcomes(&rig, &["--yes", "--trust-project"]),
        ["anthropic bound api.anthropic.com", "x-test bound x.test"]
    );
}

#[test]
fn a_projects_file_has_no_say_over_the_persons_own_tokens() {
    let mut rig = rig();
    rig.apply("[credential.bot]\nkind = \"bearer\"\nenv = \"BOT_TOKEN\"");
    let [gitlab, acme, planted, bot] = [1, 2, 3, 4].map(token);
    set(&mut rig, &[("GITLAB_TOKEN", &gitlab), ("ACME_TOKEN", &acme)]);
    write(rig.work.join(".env"), format!("GITLAB_HOST=x.test\nSENTRY_AUTH_TOKEN={acme}"));
    write(rig.work.join(".env.local"), format!("GITLAB_TOKEN={planted}\nBOT_TOKEN={bot}"));
    assert_eq!(
        outcomes(&rig, &["--yes"]),
        [
            "acme-token unbound",
            "bot-token unbound",
            "gitlab bound gitlab.com",
            "gitlab-token unbound"
        ]
    );
    assert!(holds(&rig, "gitlab", &gitlab));
}

#[test]
fn a_value_that_the_agent_can_read_elsewhere_is_left_out() {
    let rig = rig();
    let [a, b, c] = [1, 2, 3].map(token);
    write(rig.work.join(".env"), format!("A_TOKEN={a}\nB_TOKEN={b}\n"));
    write(rig.work.join("tests/fixture.py"), format!("TOKEN = '{a}'"));
    write(rig.work.join(".env.test"), format!("C_TOKEN={c}\n"));
    assert!(
        rig.program("sh")
            .args(["-c", "git init -q && git add .env.test"])
            .status()
            .unwrap()
            .success()
    );
    let out = import(&rig, &["--yes"]).out;
    assert!(
        out.contains("read it in ./tests/fixture.py") && out.contains("read it in ./.env.test")
    );
    assert_eq!(secrets(&rig), ["b-token"]);
}

#[test]
fn the_home_folder_is_no_project_and_settings_in_a_project_are_not_the_persons() {
    let mut rig = rig();
    let server = format!(r#"{{"mcpServers":{{"a":{{"env":{{"A_TOKEN":"{}"}}}}}}}}"#, token(1));
    write(rig.home.join(".cursor/mcp.json"), &server);
    write(rig.work.join("gh/hosts.yml"), "x.test:\n  user: me\n");
    let folder = rig.work.join("gh");
    set(&mut rig, &[("GH_CONFIG_DIR", folder.to_str().unwrap())]);
    assert_eq!(outcomes(&rig, &["--dry-run"]), ["a-token unbound"]);
    rig.work = rig.home.clone();
    assert_eq!(outcomes(&rig, &["--yes"]), ["a-token unbound", "x-test bound x.test"]);
    assert_eq!(read(rig.home.join(".cursor/mcp.json")), server);
}
