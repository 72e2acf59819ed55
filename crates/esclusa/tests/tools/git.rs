//! Stock Git against `git http-backend`.

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_testkit::{Mock, Rig, SECRET, full};
use http::Response;

use crate::{
    backend::backend,
    support::{inside, noise, outside, service_with, user_with, write},
};

/// Serves `widget.git`, which holds whatever is in the workspace. With a `login`, only to that.
pub fn host(rig: &Rig, login: Option<String>) -> Mock {
    outside(
        rig,
        "git init -q && git add . && git commit -q --allow-empty -m first
        git clone -q --bare . ../served/widget.git",
    );
    let (served, path) = (rig.root.join("served"), rig.env["PATH"].clone());
    let expected = login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
    Mock::answering(move |seen| match &expected {
        Some(expected) if seen.header("authorization") != expected => {
            Response::builder().status(401).body(full("")).unwrap()
        }
        _ => tokio::task::block_in_place(|| backend(&served, &path, seen)),
    })
}

/// A user whose workspace is a clone of a private repository, and the server behind it.
fn with_private_remote() -> (Rig, Mock) {
    let rig = user_with(&["git"]);
    write(&rig.work, "README", "widget");
    let mock = host(&rig, Some(format!("bot:{SECRET}")));
    let routes = [
        ("GET /widget.git/info/refs", "private-read"),
        ("POST /widget.git/git-upload-pack", "private-read"),
        ("POST /widget.git/git-receive-pack", "mutate"),
    ];
    rig.set_up(&service_with("kind = \"basic\"\nuser = \"bot\"", &mock, &routes));
    outside(&rig, &format!("git remote add origin {}", mock.url("a.test", "/widget.git")));
    (rig, mock)
}

const MAY_PUSH: [&str; 2] = ["--allow", "a:widget@*"];

#[test]
fn git_clones_a_private_repository_with_no_credential_of_its_own() {
    let (rig, mock) = with_private_remote();
    let url = mock.url("a.test", "/widget.git");
    let script = format!("git clone -q {url} /tmp/clone; cat /tmp/clone/README");
    assert_eq!(inside(&rig, &[], &script), "widget");
}

#[test]
fn a_push_of_five_mebibytes_works_first_time() {
    let (rig, mock) = with_private_remote();
    write(&rig.work, "large", noise(5 << 20));
    let script = "git add large; git commit -qm large; git push -q origin main; git rev-parse HEAD";
    let pushed = inside(&rig, &MAY_PUSH, script);
    assert_eq!(outside(&rig, "git -C ../served/widget.git rev-parse main"), pushed);
    assert_eq!(mock.seen().iter().filter(|seen| seen.body.len() > 5 << 20).count(), 1);
}

#[test]
fn a_large_push_that_waited_for_a_person_arrives_whole() {
    let (rig, _mock) = with_private_remote();
    write(&rig.work, "large", noise(5 << 20));
    let mut shell = rig.shell(&[]);
    shell.begin("git add large; git commit -qm large; git push -q origin main; git rev-parse HEAD");
    rig.answer(&["approve"]);
    let pushed = shell.result();
    assert_eq!(outside(&rig, "git -C ../served/widget.git rev-parse main"), pushed);
}

#[test]
fn push_with_set_upstream_keeps_the_upstream_on_the_host() {
    let (rig, _mock) = with_private_remote();
    inside(&rig, &MAY_PUSH, "git switch -qc topic; git push -qu origin topic");
    assert_eq!(outside(&rig, "git rev-parse --abbrev-ref 'topic@{upstream}'"), "origin/topic");
}
