//! Pushes that are made to mislead, to exhaust or to crash.

use esclusa_git::{NoObjects, limits};
use esclusa_protocol::{Push, RefChange, Workflows};
use gix_hash::ObjectId;
use gix_pack::data::entry::Header;

use crate::{
    forge::{Forge, NONE, sha1},
    world::{admits, diff},
};

fn of_tree(make: impl FnOnce(&mut Forge) -> ObjectId) -> Push {
    let mut forge = Forge::default();
    let tree = make(&mut forge);
    let commit = forge.commit(tree, &[], "only");
    forge.send(NONE, commit).review(&mut NoObjects).push
}

#[test]
fn objects_that_nothing_pushed_reaches_are_stray() {
    let push = of_tree(|forge| {
        let (shown, hidden, linked) = (forge.blob("a"), forge.blob("b"), forge.blob("c"));
        let unused = forge.tree(&[("100644 b", hidden)]);
        forge.tree(&[("100644 a", shown), ("160000 c", linked), ("100644 d", unused)])
    });
    assert_eq!(push.stray, 3);
}

#[test]
fn a_tree_that_programs_would_read_differently_is_unproved() {
    let trees: [&[&str]; 5] = [
        &["100644 .github/workflows/x"],
        &["100644 b", "100644 a"],
        &["100644 a", "100644 a"],
        &["120000 a", "100644 a.b", "40000 a"],
        &["40000 .."],
    ];
    for names in trees {
        let push = of_tree(|forge| {
            let blob = forge.blob("x");
            forge.tree(&names.iter().map(|name| (*name, blob)).collect::<Vec<_>>())
        });
        assert_eq!(push.updates[0].workflows, Workflows::Unproved, "{names:?}");
        assert!(admits(&push, "malformed"));
    }
}

#[test]
fn a_parent_that_git_would_overlook_proves_nothing() {
    let (mut forge, old) = (Forge::default(), sha1(b"old"));
    let tree = forge.tree(&[]);
    let new = forge.object(Header::Commit, format!("tree {tree}\nparent {old}").as_bytes());
    assert_eq!(
        forge.send(old, new).review(&mut NoObjects).push.updates[0].change,
        RefChange::Unproved
    );
}

#[test]
fn text_cannot_pass_for_part_of_the_log_or_hide_in_a_header() {
    let mut forge = Forge::default();
    let blob = forge.blob("x\n");
    let tree = forge.tree(&[("100644 a\ncommit 1", blob)]);
    let text =
        format!("tree {tree}\nauthor A <a> 1 +0000\nauthor twice\nnote hidden\n\nx\ncommit 2\n");
    let commit = forge.object(Header::Commit, text.as_bytes());
    let diff = diff(&forge.send(NONE, commit).review(&mut NoObjects).push);
    assert_eq!(diff.lines().filter(|line| line.starts_with("commit ")).count(), 1);
    assert!(diff.contains("Header: author twice\nHeader: note hidden\n"));
}

#[test]
fn binary_and_large_files_are_named_with_their_size() {
    let push = of_tree(|forge| {
        let (binary, large) = (forge.blob(&"\0".repeat(9000)), forge.blob(&"x".repeat(3 << 20)));
        forge.tree(&[("100644 a", binary), ("100644 b", large)])
    });
    assert!(diff(&push).contains("Binary files /dev/null and b/a differ (9000 bytes)\n"));
    assert!(diff(&push).contains("Large files /dev/null and b/b differ (3145728 bytes)\n"));
    assert!(admits(&push, "Binary files") && admits(&push, "over 2 MiB"));
}

#[test]
fn a_bomb_of_trees_ends_with_a_gap() {
    let push = of_tree(|forge| {
        let blob = forge.blob("x");
        let names = |mode| (0..100).map(|n| format!("{mode} {n:02}")).collect::<Vec<_>>();
        let mut level = |names: Vec<String>, id| {
            forge.tree(&names.iter().map(|name| (name.as_str(), id)).collect::<Vec<_>>())
        };
        let bottom = level(names("100644"), blob);
        (0..8).fold(bottom, |below, _| level(names("40000"), below))
    });
    assert_eq!((push.files.len(), push.stray), (limits::FILES, 0));
    assert!(push.more_files > 0 && admits(&push, "diff is cut"));
    assert!(admits(&push, "too many files") || admits(&push, "out of time"));
}

#[test]
fn folders_without_end_are_unproved() {
    let push = of_tree(|forge| {
        let bottom = forge.tree(&[]);
        let deep = (0..5000).fold(bottom, |below, _| forge.tree(&[("40000 d", below)]));
        forge.tree(&[("40000 .circleci", deep)])
    });
    assert_eq!(push.updates[0].workflows, Workflows::Unproved);
    assert!(admits(&push, "too deep"));
}

#[test]
fn long_histories_and_huge_messages_are_cut_and_say_so() {
    let mut forge = Forge::default();
    let tree = forge.tree(&[]);
    let mut tip = forge.commit(tree, &[], "root");
    for n in 0..1004 {
        tip = forge.commit(tree, &[tip], &"m".repeat(if n < 1002 { 1 } else { 5 << 20 }));
    }
    let push = forge.send(NONE, tip).review(&mut NoObjects).push;
    assert_eq!((push.commits.len(), push.more_commits), (1000, 5));
    assert!(push.diff.len() <= limits::DIFF_BYTES && push.commits[0].subject.len() < 400);
    assert!(admits(&push, "older commits") && admits(&push, "diff is cut"));
}
