//! What real pushes are said to do.

use esclusa_git::NoObjects;
use esclusa_protocol::{
    Push,
    RefChange::{self, Create, Delete, FastForward, Unproved},
    Workflows,
};

use crate::world::{World, admits, diff, line, subjects};

#[track_caller]
fn expect(push: &Push, change: RefChange, commits: &[&str]) {
    assert_eq!((push.updates[0].change, subjects(push)), (change, commits.to_vec()));
    assert_eq!((&push.gaps, push.stray), (&vec![], 0));
}

fn changed(path: &str) -> Workflows {
    Workflows::Changed(vec![path.to_owned()])
}

#[test]
fn a_branch_is_created_advanced_forced_and_deleted() {
    for hash in ["sha1", "sha256"] {
        let world = World::empty(hash);
        world.sh("put a; put b");
        expect(&world.push("origin main"), Create, &["b", "a"]);

        world.sh("git switch -qc topic HEAD~; put dir/c");
        let review = world.review(&world.send("-o ci.skip -o 'two words' origin topic"));
        expect(&review.push, Create, &["dir/c"]);
        assert_eq!(review.push.options, ["ci.skip", "two words"]);
        assert_eq!(review.push.commits[0].author, "Ada <ada@example.test>");
        assert_eq!(review.push.updates[0].new, world.sh("git rev-parse HEAD"));
        assert_eq!(review.path_of(&world.sh("git rev-parse HEAD:dir/c")), Some("dir/c"));

        world.sh("git merge -q -m merge main");
        let push = world.push("origin topic");
        expect(&push, FastForward, &["merge", "b"]);
        assert_eq!(push.updates[0].workflows, Workflows::Same);

        world.sh("git reset -q --hard HEAD~; put d");
        expect(&world.push("-f origin topic"), Unproved, &["d"]);
        expect(&world.push("-f origin HEAD~:topic"), Unproved, &[]);
        expect(&world.push("origin :topic"), Delete, &[]);
    }
}

#[test]
fn an_empty_pack_shows_the_commits_that_it_moves_a_branch_onto() {
    let world = World::new();
    world.sh("git switch -qc topic; put .github/workflows/ci.yml evil; git push -q origin topic");
    let push = world.push("origin topic:main");
    expect(&push, FastForward, &[".github/workflows/ci.yml"]);
    assert_eq!(push.length, 32);
    assert!(diff(&push).contains("\n+evil\n"));
    assert_eq!(push.updates[0].workflows, changed(".github/workflows/ci.yml"));
}

#[test]
fn a_strangers_commit_on_the_server_is_still_new() {
    let world = World::new();
    world.sh("put Jenkinsfile; git push -q origin HEAD:refs/pull/1/head");
    let push = world.push("origin HEAD:refs/heads/topic");
    expect(&push, Create, &["Jenkinsfile"]);
    assert_eq!(push.updates[0].workflows, changed("Jenkinsfile"));
}

#[test]
fn tags_are_shown_and_a_moved_one_is_unproved() {
    let world = World::new();
    world.sh("git tag -am 'First release' v1 HEAD~; put b; git tag light");
    let push = world.push("origin v1 light main");
    assert_eq!(subjects(&push), ["b"]);
    let mut changes: Vec<_> = push.updates.iter().map(|it| (&it.name[5..], it.change)).collect();
    changes.sort_by_key(|(name, _)| *name);
    assert_eq!(changes, [("heads/main", FastForward), ("tags/light", Create), ("tags/v1", Create)]);
    assert!(push.updates.iter().all(|update| update.workflows == Workflows::Same));
    assert!(diff(&push).starts_with("tag v1\n") && diff(&push).contains("    First release\n"));

    world.sh("put c; git tag -f light");
    expect(&world.push("-f origin light"), Unproved, &["c"]);

    world.sh("git tag -am key key $(echo hidden | git hash-object -w --stdin)");
    let push = world.push("origin key");
    expect(&push, Create, &[]);
    assert!(diff(&push).contains("\n+hidden\n"));
}

#[test]
fn a_shallow_clone_fast_forwards_but_not_through_its_cut() {
    let world = World::new();
    world.sh(
        "cd ..; rm -rf work; git clone -q --depth 1 file://$PWD/up work; cd work; put b; put c",
    );
    let mut sent = world.send("origin main");
    assert!(sent.request[4..].starts_with(b"shallow "));
    expect(&world.review(&sent).push, FastForward, &["c", "b"]);

    let cut = line(&format!("shallow {}", world.sh("git rev-parse HEAD~")));
    sent.request.splice(..0, cut.bytes());
    expect(&world.review(&sent).push, Unproved, &["c", "b"]);
}

#[test]
fn a_change_to_ci_is_found_however_it_is_made() {
    let world = World::new();
    let cases = [
        ("put .github/CODEOWNERS; put docs/.travis.yml", Workflows::Same),
        ("put .travis.yml; git revert --no-edit HEAD", Workflows::Same),
        ("put .github/actions/x/run.sh", changed(".github/actions/x/run.sh")),
        ("put .GitLab-CI.yml; put later", changed(".GitLab-CI.yml")),
        ("git rm -q .github/workflows/ci.yml; put b", changed(".github/workflows/ci.yml")),
        ("ln -s src .forgejo; put b", changed(".forgejo")),
        (
            "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),.gitea
            git commit -qm sub",
            changed(".gitea"),
        ),
    ];
    for (number, (script, expected)) in cases.into_iter().enumerate() {
        world.sh(&format!("git switch -qc b{number} main; {script}"));
        assert_eq!(world.push("origin HEAD").updates[0].workflows, expected, "{script}");
    }
}

#[test]
fn without_local_objects_the_pack_still_tells_what_it_can() {
    let world = World::new();
    world.sh("put src/b first; put src/b second");
    let push = world.send("origin main").review(&mut NoObjects).push;
    assert_eq!(push.updates[0].change, FastForward);
    assert_eq!(push.updates[0].workflows, Workflows::Unproved);
    assert_eq!((subjects(&push).len(), push.stray), (2, 0));
    let files: Vec<_> = push.files.iter().map(|file| (file.path.as_str(), file.status)).collect();
    assert_eq!(files, [("src/b", '?')]);
    assert!(diff(&push).contains("-first\n+second\n") && diff(&push).contains("\n+first\n"));
    assert!(admits(&push, "git fetch"));

    world.sh("git switch -qc topic HEAD~; put c");
    let push = world.send("origin topic").review(&mut NoObjects).push;
    assert_eq!(push.updates[0].workflows, Workflows::Unproved);
}

#[test]
fn a_command_that_disagrees_with_the_server_is_unproved() {
    let world = World::new();
    world.sh("put b");
    let mut sent = world.send("origin main");
    sent.advertisement = world.advertisement();
    let push = world.review(&sent).push;
    assert_eq!(push.updates[0].change, Unproved);
    assert!(admits(&push, "not where the push says"));
}

#[test]
fn a_retry_has_the_same_digest_however_it_is_packed() {
    let world = World::new();
    world.sh("put b \"$(seq 999)\"; put b \"$(seq 1000)\"");
    let push = |setup: &str, arguments: &str| {
        world.sh(&format!("git -C ../up update-ref -d refs/heads/topic; {setup}"));
        world.push(&format!("{arguments} origin main:topic"))
    };
    let (first, again) = (push("", ""), push("git config pack.window 0", ""));
    assert_ne!(first.length, again.length);
    assert_eq!(first.digest, again.digest);
    assert_ne!(first.digest, push("", "-o x").digest);
}
