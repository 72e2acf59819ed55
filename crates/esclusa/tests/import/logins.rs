use crate::*;

fn aws_keys(rig: &Rig, profile: &str, seed: u64) -> String {
    let (id, secret) = (format!("AKIA{}", random(seed, 16).to_uppercase()), random(seed, 40));
    for (key, value) in [("aws_access_key_id", &id), ("aws_secret_access_key", &secret)] {
        peer(rig, &["aws", "configure", "set", key, value, "--profile", profile]);
    }
    format!("{id}:{secret}")
}

fn policy(rig: &Rig) -> toml::Table {
    rig.ok(&["policy", "show"]).parse().unwrap()
}

#[test]
fn ghs_active_account_is_bound_on_each_host_and_its_file_is_untouched() {
    let mut rig = rig();
    let config = rig.home.join("settings");
    set(&mut rig, &[("XDG_CONFIG_HOME", config.to_str().unwrap())]);
    let [active, other, work] = [1, 2, 3].map(github_token);
    let hosts = config.join("gh/hosts.yml");
    write(config.join("gh/config.yml"), "version: 1\n");
    write(
        &hosts,
        format!(
            "github.com:\n  user: ana\n  oauth_token: {active}\n  users:\n    bea:\n      oauth_token: {other}\n    ana:\n      oauth_token: {active}\n"
        ),
    );
    peer(&rig, &["gh", "config", "set", "-h", "git.acme.test", "oauth_token", &work]);
    let before = read(&hosts);
    assert_eq!(
        outcomes(&rig, &["--yes"]),
        ["git-acme-test bound git.acme.test", "github bound api.github.com", "github-bea unbound"]
    );
    assert!(holds(&rig, "github", peer(&rig, &["gh", "auth", "token"]).trim()));
    assert!(holds(&rig, "git-acme-test", &work));
    assert_eq!(read(&hosts), before);
}

#[test]
fn a_token_in_ghs_keychain_is_bound_by_a_command_once() {
    let rig = rig();
    write(rig.home.join(".config/gh/hosts.yml"), "github.com:\n  users:\n    ana:\n  user: ana\n");
    assert!(import(&rig, &["--yes"]).out.contains("`gh auth token --hostname github.com`"));
    assert_eq!(policy(&rig)["credential"]["github"]["command"][0].as_str(), Some("gh"));
    assert!(rig.unattended(&[], "echo $GH_TOKEN").out.contains("Placeholder"));
    assert_eq!((secrets(&rig), outcomes(&rig, &["--yes"])), (vec![], vec![]));
}

#[test]
fn aws_profiles_keep_their_names_regions_and_ways_to_sign_in() {
    let rig = rig();
    let (default, dev) = (aws_keys(&rig, "default", 1), aws_keys(&rig, "dev", 2));
    peer(&rig, &["aws", "configure", "set", "aws_session_token", &token(3), "--profile", "dev"]);
    let credentials = read(rig.home.join(".aws/credentials"));
    let store = format!("[store]\naws_access_key_id=AKIAB\naws_secret_access_key={}\n", token(4));
    write(rig.home.join(".aws/credentials"), credentials + &store);
    let config = "[default]\r\ns3 =\r\n  use_accelerate_endpoint = true\r\nregion = eu-west-1\r\n\
        [profile admin]\nrole_arn = arn:aws:iam::1:role/a\nsource_profile = default\n\
        [profile sso]\nsso_session = acme\n[sso-session acme]\nsso_start_url = https://a.test\n\
        [profile tool]\ncredential_process = touch ran\n\
        [profile store]\nendpoint_url = https://a.test\n";
    write(rig.home.join(".aws/config"), config);
    import(&rig, &["--yes"]);
    assert_eq!(secrets(&rig), ["aws", "aws-dev", "aws-store"]);
    assert!(holds(&rig, "aws", &default) && holds(&rig, "aws-dev", &format!("{dev}:{}", token(3))));
    let policy = policy(&rig);
    assert_eq!(
        policy["service"]["aws"]["credential"].to_string(),
        r#"["aws", "aws-admin", "aws-dev", "aws-sso", "aws-tool"]"#
    );
    assert_eq!(policy["credential"]["aws"]["region"].as_str(), Some("eu-west-1"));
    assert_eq!(policy["credential"]["aws-sso"]["command"][2].as_str(), Some("export-credentials"));
    assert_eq!(outcomes(&rig, &["--yes"]), [""; 0]);
}

#[test]
fn a_later_aws_profile_leaves_the_first_keys_in_use() {
    let rig = rig();
    let keys = |name, seed| {
        format!("[{name}]\naws_access_key_id=AKIAB\naws_secret_access_key={}\n", random(seed, 40))
    };
    write(rig.home.join(".aws/credentials"), keys("default", 1));
    import(&rig, &["--yes"]);
    assert_eq!(rig.ok(&["policy", "show"]), "");
    write(rig.home.join(".aws/credentials"), keys("default", 1) + &keys("dev", 2));
    assert_eq!(outcomes(&rig, &["--yes"]), ["aws-dev bound *.amazonaws.com"]);
    assert!(rig.unattended(&[], "echo $AWS_ACCESS_KEY_ID").out.starts_with("AKIAESCLUSA"));
}

#[test]
fn a_broken_file_is_named_without_its_content_and_the_rest_goes_on() {
    let (mut rig, value) = (rig(), token(1));
    set(&mut rig, &[("ACME_TOKEN", &token(2))]);
    write(rig.home.join(".config/gh/hosts.yml"), format!("a: [{value}\n  b: : }}"));
    write(rig.home.join(".aws/credentials"), format!("[default\n{value}"));
    write(rig.home.join(".codex/config.toml"), format!("\nkey = {value}"));
    write(rig.work.join(".mcp.json"), format!("{{\"a\": {value}"));
    let out = import(&rig, &["--yes"]).out;
    assert_eq!(out.matches("cannot be parsed").count(), 4, "{out}");
    assert!(out.contains("~/.codex/config.toml was not read: line 2"), "{out}");
    assert_eq!(secrets(&rig), ["acme-token"]);
}

#[test]
fn a_service_on_another_host_neither_blocks_a_pack_nor_lends_it_a_secret() {
    let mut rig = rig();
    rig.apply(
        r#"
[service.work]
pack = "github"
hosts = ["a.test"]
[credential.aws]
kind = "aws"
services = "*"
"#,
    );
    rig.feed(&["secret", "add", "aws"], &format!("AKIAB:{}", token(1)));
    set(&mut rig, &[("GH_TOKEN", &github_token(2))]);
    write(rig.home.join(".aws/config"), "[profile sso]\nsso_session = acme\n");
    assert_eq!(
        outcomes(&rig, &["--yes"]),
        ["aws-sso bound *.amazonaws.com", "github bound api.github.com"]
    );
    assert_eq!(policy(&rig)["service"]["aws"]["credential"].as_str(), Some("aws-sso"));
}
