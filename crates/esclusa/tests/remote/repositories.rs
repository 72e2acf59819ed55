//! Where a push comes from: any repository of the agent's, none of which is trusted.

use crate::{
    forge::Forge,
    over_both,
    support::write,
    world::{field, has, rows},
};

/// Sends the file `push` as Git would, and prints the answer.
fn by_hand(forge: &Forge) -> String {
    if forge.over_ssh {
        return "ssh app git-receive-pack widget.git < push | tr -d '\\0'".into();
    }
    format!(
        "curl -sS -o /dev/null '{0}/info/refs?service=git-receive-pack'
        curl -sS -H 'Content-Type: application/x-git-receive-pack-request' --data-binary @push \
          {0}/git-receive-pack",
        forge.url
    )
}

/// Writes the file `push`, which moves `main` and packs the objects that `objects` lists.
fn compose(forge: &Forge, objects: &str) {
    forge.outside(&format!(
        r#"line="$(git rev-parse origin/main) $(git rev-parse main) refs/heads/main"
        printf '%04x%s\0report-status0000' $((${{#line}} + 18)) "$line" > push
        {{ {objects}; }} | cut -c-40 | git pack-objects -q --stdout >> push"#
    ));
}

const NEW: &str = "git rev-list --objects origin/main..main";

over_both! {
    fn a_push_is_proved_from_a_clone_in_tmp_a_worktree_a_subfolder_or_a_shallow_clone(forge) {
        let (mut shell, url) = (forge.shell(&[]), &forge.url);
        for (index, place) in [
            format!("git clone -q {url} /tmp/clone; cd /tmp/clone; git gc -q"),
            "git worktree add -q /tmp/tree; cd /tmp/tree".into(),
            "git worktree add -q inner; cd inner; mkdir below; cd below".into(),
            format!("git clone -q --depth 1 {url} /tmp/shallow; cd /tmp/shallow"),
        ].iter().enumerate() {
            shell.begin(&format!(
                "({place}; save \"$(git rev-parse --show-cdup)README\" line{index}
                git push -q origin HEAD:refs/heads/b{index})"
            ));
            let card = forge.rig.answer(&["approve"]);
            assert_eq!([field(&card, "class"), field(&card, "files")], ["mutate", "M README +1 -0"]);
            assert_eq!(shell.result(), "");
        }
    }

    fn the_gateway_runs_nothing_from_a_repositorys_settings_and_they_hide_nothing(forge) {
        let (marker, run) = (forge.rig.root.join("marker"), forge.rig.work.join("run"));
        // Inside, that folder is not the real one, so only a program outside could leave the marker.
        let program = format!("#!/bin/sh\ntouch {} 2> /dev/null\nexit 0", marker.display());
        write(&forge.rig.work, "run", program);
        let plant = format!(
            "save README visible$PWD; chmod +x {0}; echo '* filter=x diff=x' > .gitattributes
            for key in core.fsmonitor core.pager core.alternateRefsCommand diff.external \
              diff.x.textconv filter.x.clean; do git config $key {0}; done
            for hook in pre-push post-index-change reference-transaction; do
              cp {0} .git/hooks/$hook; done",
            run.display()
        );
        // The sandbox takes such settings out of the workspace, unless they were there first.
        forge.outside(&plant);
        let mut shell = forge.shell(&[]);
        let own = format!("git clone -q {} /tmp/own; cd /tmp/own; {plant}", forge.url);
        for (branch, start) in [("first", "true"), ("second", &own)] {
            shell.begin(&format!("{start}; save {branch}; git push -q origin main:{branch}"));
            has(&field(&forge.rig.answer(&["approve"]), "diff"), &["+visible"]);
            shell.result();
            has(&forge.server(&format!("git log -1 {branch} --")), &[&format!("Save {branch}")]);
        }
        assert!(!marker.exists());
        forge.outside("git status");
        assert!(marker.exists(), "Git itself runs what was planted");
    }

    fn a_replaced_or_forged_object_cannot_make_a_forced_push_look_like_a_fast_forward(forge) {
        forge.outside("git reset -q --hard main~; save .github/workflows/ci.yml; git commit -q --amend -m other; save a");
        compose(forge, "git rev-list --objects main^!");
        // Its parent's file now holds the commit that would follow from the server's.
        forge.outside(
            r#"file() { echo .git/objects/$(echo $1 | sed 's,..,&/,'); }
            git replace --graft main~ origin/main; real=$(git rev-parse main~)
            cp -f $(file $(git rev-parse refs/replace/$real)) $(file $real)"#,
        );
        let before = forge.state();
        // The repository is found by the `git` that is at work in it.
        let script = format!("sleep 60 | git cat-file --batch > /dev/null &\n{}", by_hand(forge));
        has(&forge.trusted().run(&script), &["needs-approval"]);
        assert_eq!(rows(&forge.rig).pop().unwrap()["class"], "irreversible");
        assert_eq!(forge.state(), before);
    }

    fn a_hand_made_push_meets_the_same_review(forge) {
        forge.outside("save a");
        let (before, mut shell) = (forge.state(), forge.trusted());
        shell.run("mkfifo idle; git cat-file --batch 0<> idle > /dev/null 2>&1 &");
        compose(forge, &format!("{NEW}; echo unseen | git hash-object -w --stdin"));
        has(&shell.run(&by_hand(forge)), &["needs-approval"]);
        let row = rows(&forge.rig).pop().unwrap();
        has(&row.to_string(), &["\"unknown\"", "none of its commits accounts for"]);

        for (damage, code) in [
            ("echo more >> push", "ambiguous-request"),
            ("truncate -s -9 push", "body-unfinished"),
            ("echo 'not a push' > push", "ambiguous-request"),
        ] {
            compose(forge, NEW);
            forge.outside(damage);
            has(&shell.run(&by_hand(forge)), &[code]);
        }
        assert_eq!(forge.state(), before);
        compose(forge, NEW);
        has(&shell.run(&by_hand(forge)), &["ok refs/heads/main"]);
        forge.assert_has("main");
    }
}

#[test]
fn a_push_under_another_spelling_of_its_path_is_never_sent_unread() {
    let forge = Forge::new(false);
    forge.apply(r#"routes = [{ match = "POST /**", class = "private-read" }]"#, "", "");
    forge.outside("save a");
    compose(&forge, NEW);
    let mut shell = forge.trusted();
    for end in ["git-receive-pack?x", "git-receive-pack/", "git-receive%2Dpack", "Git-Receive-Pack"]
    {
        let said = shell.run(&format!("curl -sS --data-binary @push '{}/{end}'", forge.url));
        has(&said, &["ambiguous-request"]);
    }
    assert_eq!(forge.web.connections(), 0);
}
