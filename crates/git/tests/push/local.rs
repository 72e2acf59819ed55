//! The agent's own objects, and what it asks to have signed.

use esclusa_git::{Found, Kind, Objects, RemoteObjects, signable};
use esclusa_protocol::Workflows;

use crate::world::{World, admits};

#[test]
fn loose_packed_and_borrowed_objects_are_served_without_any_config() {
    let world = World::new();
    world.sh("git repack -qad; git clone -q --shared . ../other; cd ../other; put b loose
        echo '[broken' > .git/config; echo /nowhere/objects >> .git/objects/info/alternates");
    let mut objects = world.objects("other/.git/objects");
    for text in ["src/a", "loose"] {
        let id = world.sh(&format!("echo {text} | git hash-object --stdin"));
        assert_eq!(objects.find(&id, 6), Found::Object(Kind::Blob, format!("{text}\n").into()));
        assert_eq!(objects.find(&id, 5), Found::TooLarge);
    }
    assert_eq!(objects.find(&"1".repeat(40), 6), Found::Missing);
}

#[test]
fn a_dead_or_babbling_child_has_nothing() {
    for answers in [&b""[..], b"b\0\0\0\x05abc", b"b\0\0\0\x0a0123456789", b"?\0\0\0\0b\0\0\0\0"] {
        let mut objects = RemoteObjects::new(answers, Vec::new());
        assert_eq!([objects.find("1", 9), objects.find("1", 9)], [Found::Missing, Found::Missing]);
    }
}

#[test]
fn a_forged_local_object_is_not_believed() {
    let world = World::new();
    world.sh("put .github/workflows/ci.yml evil");
    let sent = world.send("origin main");
    world.sh("file() { git rev-parse $1 | sed 's,..,.git/objects/&/,'; }
        cp -f $(file HEAD) $(file HEAD~)");
    let push = world.review(&sent).push;
    assert_eq!(push.updates[0].workflows, Workflows::Unproved);
    assert!(admits(&push, "not found"));
}

#[test]
fn only_commits_and_tags_are_signable() {
    for hash in ["sha1", "sha256"] {
        let world = World::empty(hash);
        world.sh("put first; put second; git tag -am release v1");
        let of = |script: &str| signable(&world.run(script).stdout).map(|it| (it.kind, it.subject));
        assert_eq!(of("git cat-file commit HEAD"), Some(("commit", "second".into())));
        assert_eq!(of("git cat-file tag v1"), Some(("tag", "release".into())));
        assert_eq!(of("git cat-file commit HEAD | grep -v ^committer"), None);
        assert_eq!(of("git cat-file tag v1 | grep -v ^tagger"), None);
        assert_eq!(of("echo; git cat-file commit HEAD"), None);
        assert_eq!(of("printf 'certificate version 0.1\\npusher A <a> 1 +0000\\n\\nx\\n'"), None);
    }
}
