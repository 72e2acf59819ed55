use std::fs;
use std::path::{Path, PathBuf};

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::prelude::{BASE64_STANDARD, Engine};
use esclusa_audit::{Error, Status, Witnessed, verify, verify_with};
use serde_json::Value;

use crate::support::{Home, SIGNING_KEY, paths_in};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn copy_of(name: &str) -> Home {
    let fixture = paths_in(&fixture(name));
    let home = Home::new();
    for (from, to) in
        [(fixture.log, &home.paths.log), (fixture.checkpoints, &home.paths.checkpoints)]
    {
        fs::create_dir(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
    home
}

#[test]
fn a_version_1_log_still_verifies_reads_and_continues() {
    let home = copy_of("v1");
    assert_eq!((home.verdict(), home.report().tears), ((Status::Intact, 5), 1));
    home.write(&["new"]);
    assert_eq!(home.records(), ["before", "after", "one", "two", "three", "new"]);
}

#[test]
fn a_signed_checkpoint_of_a_newer_version_asks_for_an_upgrade() {
    let home = Home::new();
    home.write(&["record"]);
    let note = fs::read_to_string(home.checkpoint()).unwrap();
    let (text, signature) = note.split_once("\n— esclusa-log ").unwrap();
    let text = text.replace("version 1", "version 2");
    let id = &BASE64_STANDARD.decode(signature.trim()).unwrap()[..4];
    let signature =
        Ed25519KeyPair::from_seed_unchecked(&SIGNING_KEY).unwrap().sign(text.as_bytes());
    let signature = BASE64_STANDARD.encode([id, signature.as_ref()].concat());
    fs::write(home.checkpoint(), format!("{text}\n— esclusa-log {signature}\n")).unwrap();
    assert!(matches!(verify(&home.paths, None), Err(Error::Newer(_))));
    assert!(matches!(home.open(), Err(Error::Newer(_))));
}

#[test]
fn a_checkpoint_may_carry_other_signatures() {
    let home = Home::new();
    home.write(&["record"]);
    let note = fs::read_to_string(home.checkpoint()).unwrap();
    let cosigned = format!("{note}— witness.test {}\n", BASE64_STANDARD.encode([7; 68]));
    fs::write(home.checkpoint(), cosigned).unwrap();
    assert_eq!(home.verdict(), (Status::Intact, 1));
}

#[test]
fn each_test_vector_gives_its_stated_result() {
    let vectors = fs::read(fixture("vectors.json")).unwrap();
    let vectors: Vec<Value> = serde_json::from_slice(&vectors).unwrap();
    assert!(vectors.len() > 10);
    for vector in vectors {
        let home = copy_of(vector["log"].as_str().unwrap());
        for edit in vector["edits"].as_array().into_iter().flatten() {
            let path = home.paths.log.with_file_name(edit["file"].as_str().unwrap());
            let (mut bytes, at) = (fs::read(&path).unwrap(), edit["at"].as_u64().unwrap_or(0));
            match edit["do"].as_str().unwrap() {
                "flip" => bytes[at as usize] ^= 1,
                "cut" => bytes.truncate(at as usize),
                "append" => bytes.extend(edit["text"].as_str().unwrap().bytes()),
                "replace" => bytes = fs::read(fixture(edit["with"].as_str().unwrap())).unwrap(),
                other => assert_eq!(other, "remove"),
            }
            fs::write(&path, bytes).unwrap();
            if edit["do"] == "remove" {
                fs::remove_file(path).unwrap();
            }
        }
        let mut witnessed = Witnessed::default();
        vector["witness"].as_str().inspect(|name| witnessed.add(&fixture(name)).unwrap());
        let report = verify_with(&home.paths, None, &witnessed, |_| {}).unwrap();
        let report = serde_json::to_value(report).unwrap();
        for (field, expected) in vector["expect"].as_object().unwrap() {
            assert_eq!(&report[field], expected, "{}: {report}", vector["name"]);
        }
    }
}
