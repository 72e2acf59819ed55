//! `import --ssh`. No host named here is ever dialled, except the sshd that `live` starts.

mod care;
mod live;
mod names;
mod settings;

use std::path::PathBuf;

use toml::Table;

use crate::*;

#[track_caller]
fn keygen(rig: &Rig, words: &[&str]) {
    let output = rig.program("ssh-keygen").arg("-q").args(words).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn dot_ssh(rig: &Rig, name: &str) -> PathBuf {
    fs::create_dir_all(rig.home.join(".ssh")).unwrap();
    rig.home.join(".ssh").join(name)
}

/// Makes `~/.ssh/NAME`, and returns its public key.
fn key(rig: &Rig, name: &str, flags: &[&str]) -> String {
    let path = dot_ssh(rig, name);
    let usual = ["-t", "ed25519", "-N", "", "-C", "", "-f", path.to_str().unwrap()];
    keygen(rig, &[&usual, flags].concat());
    read(dot_ssh(rig, &format!("{name}.pub"))).trim().to_owned()
}

/// With one default key.
fn with_config(config: &str) -> Rig {
    let rig = rig();
    key(&rig, "id_ed25519", &[]);
    write(dot_ssh(&rig, "config"), config);
    rig
}

/// Checks the output for the lines of every private key, in any case.
#[track_caller]
fn import_ssh(rig: &Rig, flags: &[&str]) -> Done {
    let done = import(rig, &[&["--ssh"], flags].concat());
    let said = format!("{}{}", done.out, done.err).to_lowercase();
    let files = fs::read_dir(dot_ssh(rig, "")).unwrap();
    // A server's private key holds its public one, which is shown.
    let files = files.flatten().filter(|it| !it.file_name().to_string_lossy().starts_with("host"));
    let texts = files.filter_map(|file| fs::read_to_string(file.path()).ok());
    for text in texts.filter(|text| text.contains("PRIVATE KEY")) {
        let mut body = text.lines().filter(|line| line.len() > 60);
        assert!(!body.any(|line| said.contains(&line.to_lowercase())), "{done:?}");
    }
    done
}

#[track_caller]
fn dry_run(rig: &Rig, flags: &[&str]) -> Value {
    let done = import_ssh(rig, &[flags, &["--dry-run", "--json"]].concat());
    assert_eq!(done.status, 0, "{done:?}");
    serde_json::from_str(&done.out).unwrap()
}

fn tables(policy: &str) -> Table {
    let policy: Table = policy.parse().unwrap();
    policy.get("ssh").map(|it| it.as_table().unwrap().clone()).unwrap_or_default()
}

/// `NAME USER@ADDRESS CREDENTIAL [JUMP]` for each table, in order of name.
fn accounts(policy: &str) -> Vec<String> {
    let line = |(name, table): (String, toml::Value)| {
        let [user, address, key, jump] = ["user", "address", "credential", "jump"]
            .map(|key| table.get(key).map_or("", |it| it.as_str().unwrap()));
        format!("{name} {user}@{address} {key} {jump}").trim().to_owned()
    };
    let mut lines: Vec<_> = tables(policy).into_iter().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
fn offered(rig: &Rig, flags: &[&str]) -> Vec<String> {
    accounts(dry_run(rig, flags)["policy"].as_str().unwrap())
}

fn stored(rig: &Rig) -> Vec<String> {
    accounts(&rig.ok(&["policy", "show"]))
}

#[track_caller]
fn assert_says(report: &Value, name: &str, words: &str) {
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|it| it["name"] == name);
    assert!(finding.is_some_and(|it| it.to_string().contains(words)), "{name}: {report:#}");
}
