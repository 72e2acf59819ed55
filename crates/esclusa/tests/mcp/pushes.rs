//! The `git_push` tool, against `git http-backend`.

use std::sync::{Arc, OnceLock};

use esclusa_testkit::{Mock, SECRET};
use serde_json::json;

use crate::{
    backend::backend,
    support::{outside, service},
    world::*,
};

/// The workspace is one commit ahead of its remote.
fn with_remote(place: Place, more: &str) -> World {
    let served = Arc::new(OnceLock::<std::path::PathBuf>::new());
    let folder = served.clone();
    let mock = Mock::answering(move |seen| {
        tokio::task::block_in_place(|| {
            backend(folder.get().unwrap(), "/usr/local/bin:/usr/bin:/bin", seen)
        })
    });
    let world = World::around(place, mock);
    served.set(world.rig.root.join("served")).unwrap();
    world.rig.set_up(&(service(&world.mock, &[]) + more));
    outside(
        &world.rig,
        &format!(
            "git init -q; echo one > README; git add .; git commit -qm first
        git clone -q --bare . ../served/widget.git; git remote add origin {}
        echo two >> README; git commit -qam 'Say two'",
            world.mock.url("a.test", "/widget.git")
        ),
    );
    world
}

fn subject(world: &World, branch: &str) -> String {
    outside(&world.rig, &format!("git -C ../served/widget.git log -1 --format=%s {branch}"))
}

try_as!(all, a_push_is_reviewed_and_runs_no_hook_monitor_filter_or_helper_of_the_repository);
fn a_push_is_reviewed_and_runs_no_hook_monitor_filter_or_helper_of_the_repository(place: Place) {
    let world = with_remote(place, "");
    outside(
        &world.rig,
        r#"
        printf '#!/bin/sh\necho "$0 $*" >> %s/marker\n' "$PWD" > run; chmod +x run
        mkdir -p .git/hooks; for hook in pre-push reference-transaction post-index-change; do cp run .git/hooks/$hook; done
        echo '* filter=x diff=x' > .gitattributes
        for key in core.fsmonitor core.sshCommand core.askPass core.pager core.alternateRefsCommand credential.helper \
          filter.x.clean filter.x.smudge diff.x.textconv gpg.program remote.origin.receivepack
        do git config $key "$PWD/run"; done
        git config push.gpgSign true; git config remote.origin.mirror true"#,
    );
    let mut client = world.client();
    let (card, done) = world.asked(&mut client, "git_push", json!({}), &["approve"]);
    has(&card, &["a:widget@main", "fast-forward", "Say two", "+two"]);
    assert_eq!(
        (&done["succeeded"], &*subject(&world, "main")),
        (&json!(true), "Say two"),
        "{done}"
    );
    assert_eq!(world.mock.seen()[0].header("authorization"), format!("Bearer {SECRET}"));
    for arguments in [
        json!({ "source": ":README" }),
        json!({ "remote": "ext::./run" }),
        json!({ "remote": "--receive-pack=./run" }),
        json!({ "source": "--help" }),
    ] {
        assert_eq!(client.call("git_push", arguments)["succeeded"], false);
    }
    assert_eq!(std::fs::read_to_string(world.rig.work.join("marker")).ok(), None);
    assert_eq!(
        outside(&world.rig, "git status >/dev/null; ls marker"),
        "marker",
        "plain Git runs them"
    );
    world.wait_for_sessions(1);
}

#[test]
fn a_push_takes_its_source_branch_and_folder_and_only_a_person_lets_it_force() {
    let world = with_remote(confined(), "[scope]\nallow = ['a:widget@agent/*']");
    outside(
        &world.rig,
        "git clone -q . inner; git -C inner commit -q --allow-empty -m Inner; git -C inner switch -q --detach",
    );
    let (mut client, url) = (world.client(), world.mock.url("a.test", "/widget.git"));
    has(
        client.call("git_push", json!({ "directory": "inner", "remote": url })),
        &["give `branch`"],
    );
    has(client.call("git_push", json!({ "remote": "upstream" })), &["not a remote"]);
    client.call("git_push", json!({ "directory": "inner", "remote": url, "branch": "agent/1" }));
    assert_eq!(subject(&world, "agent/1"), "Inner");

    let mut back = json!({ "source": "HEAD~1", "branch": "agent/1" });
    assert_eq!(client.call("git_push", back.clone())["succeeded"], false);
    back["force"] = true.into();
    let (card, done) = world.asked(&mut client, "git_push", back, &["deny"]);
    assert_eq!((text(&card["class"]), &*subject(&world, "agent/1")), ("irreversible", "Inner"));
    has(&done, &["denied-by-person"]);
}

#[test]
fn a_push_that_came_back_as_pending_is_sent_once() {
    let world = with_remote(confined(), AT_ONCE);
    let mut client = world.client();
    let id = client.call("git_push", json!({}))["id"].take();
    assert_eq!(client.call("git_push", json!({}))["id"], id);
    world.rig.answer(&["approve"]);
    assert_eq!(client.call("await_approval", json!({ "id": id }))["succeeded"], true);
    assert_eq!(world.mock.seen().iter().filter(|seen| seen.method == "POST").count(), 1);
}
