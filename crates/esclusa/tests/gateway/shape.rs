//! The layers of the architecture page, checked against the manifests and the source.

use std::{fs, path::Path, process::Command};

const LAYERS: [&[&str]; 9] = [
    &["esclusa", "python"],
    &["doors", "console"],
    &["quarantine"],
    &["broker"],
    &["gate"],
    &["journal", "store"],
    &["vault", "audit", "git"],
    &["sandbox", "content", "plan"],
    &["protocol"],
];

fn crates() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn dependencies(name: &str) -> Vec<String> {
    let manifest: toml::Table =
        fs::read_to_string(crates().join(name).join("Cargo.toml")).unwrap().parse().unwrap();
    manifest["dependencies"].as_table().unwrap().keys().cloned().collect()
}

fn crates_that_say(text: &str) -> Vec<&'static str> {
    let says = |name: &&str| {
        Command::new("grep")
            .args(["-rqF", text])
            .arg(crates().join(name).join("src"))
            .status()
            .unwrap()
            .success()
    };
    LAYERS.concat().into_iter().filter(says).collect()
}

#[test]
fn each_crate_uses_only_the_layers_below_it() {
    assert_eq!(
        fs::read_dir(crates()).unwrap().count(),
        LAYERS.concat().len() + 1,
        "every crate but the test kit has a layer"
    );
    for (depth, layer) in LAYERS.iter().enumerate() {
        for name in *layer {
            for used in dependencies(name).iter().filter_map(|used| used.strip_prefix("esclusa-")) {
                assert!(LAYERS[depth + 1..].concat().contains(&used), "{name} uses {used}");
            }
        }
    }
}

#[test]
fn secrets_sockets_and_unsafe_code_each_stay_in_their_crate() {
    let users = |used: &str| {
        LAYERS
            .concat()
            .into_iter()
            .filter(|name| dependencies(name).iter().any(|its| its == used))
            .collect::<Vec<_>>()
    };
    assert_eq!(users("esclusa-vault"), ["esclusa", "broker", "store"]);
    assert_eq!(users("esclusa-broker"), ["esclusa", "doors", "quarantine"]);
    assert_eq!(users("tokio"), ["esclusa", "doors", "broker", "store"]);
    assert_eq!(crates_that_say(".expose()"), ["broker", "vault"]);
    assert_eq!(crates_that_say("lookup_host"), ["broker"]);
    assert_eq!(crates_that_say("unsafe {"), ["sandbox"]);
}

#[test]
fn every_test_that_the_security_page_names_exists() {
    let page = fs::read_to_string(crates().join("../docs/security.md")).unwrap();
    let named: Vec<&str> =
        page.split('`').skip(1).step_by(2).filter(|word| word.matches('_').count() > 3).collect();
    assert!(named.len() > 30);
    for name in named {
        let found = Command::new("grep")
            .args(["-rqF", "--include=*.rs", &format!("fn {name}(")])
            .arg(crates())
            .status();
        assert!(found.unwrap().success(), "{name}");
    }
}
