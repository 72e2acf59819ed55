//! A stretch of ordinary work, and how often it stops for a person.

use std::fs::{self, File};

use esclusa_testkit::Rig;

use crate::{
    git, registry,
    support::{outside, recorded, user, write},
};

/// Starts from empty caches, so that a second run repeats every request.
const WORK: &str = r#"
rm -rf node_modules package-lock.json vendor target Cargo.lock ~/.npm ~/.cache ~/.cargo/registry
git fetch origin
npm install
npm test
pip install --target vendor -r requirements.txt
PYTHONPATH=vendor python3 -c 'import tiny'
cargo build
cargo test
curl -fsS "$1/" "$1/install/"
python3 -m http.server --bind 127.0.0.1 8000 &
curl -fsS --retry 60 --retry-delay 1 --retry-connrefused localhost:8000/package.json
git commit --allow-empty -m 'Do some work'
"#;

/// Does the work, gives each card its lasting answer, and returns the cards' targets.
fn work(rig: &Rig, docs: &str) -> Vec<String> {
    let log = rig.root.join("work.log");
    let output = File::create(&log).unwrap();
    let mut agent = rig.command(&["run", "--", "timeout", "150", "sh", "-exc", WORK, "work", docs]);
    let mut agent = agent.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
    let mut asked = Vec::new();
    while agent.try_wait().unwrap().is_none() {
        let Some(card) = rig.cards().into_iter().next() else {
            std::thread::sleep(std::time::Duration::from_millis(100));
            continue;
        };
        rig.ok(&["approve", card["id"].as_str().unwrap(), "--always"]);
        asked.push(card["targets"][0].as_str().unwrap().to_owned());
    }
    assert!(agent.wait().unwrap().success(), "{}", fs::read_to_string(log).unwrap());
    asked
}

#[test]
fn ordinary_coding_asks_once_for_each_host_and_never_again() {
    let rig = user(&["cargo", "cc", "curl", "git", "npm", "pip"], "");
    let [npm, python, cargo] =
        [registry::npm, registry::python, registry::cargo].map(|start| start(&rig));
    let (docs, pages) = registry::site(&rig, "docs");
    write(&pages, "index.html", "<h1>Tiny</h1>");
    write(&pages, "install/index.html", "<h1>Installing</h1>");
    let forge = git::host(&rig, None);
    outside(&rig, &format!("git remote add origin {}", forge.url("b.test", "/widget.git")));

    let site = |mock: &esclusa_testkit::Mock| format!("web:b.test:{}", mock.port);
    let expected = [site(&forge), site(&npm), site(&python), site(&cargo), site(&docs)];
    assert_eq!(work(&rig, &docs.url("b.test", "")), expected);
    let first = recorded(&rig, "/id").len();

    rig.ok(&["stop"]);
    assert_eq!(work(&rig, &docs.url("b.test", "")), [""; 0]);
    assert_eq!(recorded(&rig, "/id").len(), 2 * first, "the second run made the same requests");
}
