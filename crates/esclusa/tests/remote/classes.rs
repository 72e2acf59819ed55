//! The class and the targets of each kind of push.

use esclusa_testkit::Shell;

use crate::{
    forge::Forge,
    over_both,
    world::{field, has, rows},
};

/// The class and targets with which a push was recorded.
fn judged(forge: &Forge, shell: &mut Shell, script: &str) -> String {
    let said = shell.run(script);
    let row = rows(&forge.rig).pop().unwrap();
    assert_eq!(row["outcome"] == "refused", said.contains("remote rejected"), "{said}\n{row}");
    format!("{} {} {}", row["outcome"], row["class"], row["targets"]).replace(['"', '[', ']'], "")
}

over_both! {
    fn new_refs_and_fast_forwards_are_changes_that_scope_covers(forge) {
        let mut shell = forge.trusted();
        for (script, target) in [
            ("save a; git push origin main", "main"),
            ("git push origin main:same", "same"),
            ("git switch -qc topic; save b; git push -u origin topic", "topic"),
            ("git switch -q main; save c; git merge -q --no-edit topic; git push origin main", "main"),
            ("git tag -a v1 -m one; git push origin v1", "refs/tags/v1"),
            ("git push origin main:refs/for/main", "refs/for/main"),
        ] {
            assert_eq!(judged(forge, &mut shell, script), format!("done mutate app:widget@{target}"));
        }
        ["main", "topic", "v1"].iter().for_each(|name| forge.assert_has(name));
    }

    fn a_delete_a_forced_push_and_a_change_to_workflows_ask_whatever_the_scope(forge) {
        forge.server("git branch old main; git tag v1 main~");
        let (before, mut shell) = (forge.state(), forge.trusted());
        for (script, target) in [
            ("git push origin :old", "old"),
            ("git push -f origin main~:main", "main"),
            ("git commit -q --amend -m other; git push -f origin main", "main"),
            ("save a; git push -f origin main:refs/tags/v1", "refs/tags/v1"),
            ("save .github/workflows/ci.yml; git push origin main", "main"),
            ("save .gitlab-ci.yml; save a; git push origin main:new", "new"),
            ("git rm -qr .github; save a; git push origin main", "main"),
        ] {
            let script = format!("git reset -q --hard origin/main; {script}");
            let expected = format!("refused irreversible app:widget@{target}");
            assert_eq!(judged(forge, &mut shell, &script), expected, "{script}");
        }
        assert_eq!(forge.state(), before);
    }

    fn the_card_of_a_grave_push_says_what_is_grave_and_a_yes_carries_it_out(forge) {
        forge.server("git branch old main");
        let mut shell = forge.shell(&[]);
        shell.begin("git reset -q --hard main~; save .github/workflows/x; git push -qf origin main :old");
        let card = forge.rig.answer(&["approve"]);
        has(&field(&card, "refs"), &["refs/heads/main: FORCED", "refs/heads/old: DELETED"]);
        has(&field(&card, "workflows"), &[".github/workflows/ci.yml", ".github/workflows/x"]);
        assert_eq!(shell.result(), "");
        forge.assert_has("main");

        forge.server("git branch alone main");
        shell.begin("git push -q origin :alone");
        forge.rig.answer(&["approve"]);
        assert_eq!(shell.result(), "");
        assert_eq!(forge.server("git branch"), "* main");
    }

    fn a_push_with_options_is_unknown_and_shows_them(forge) {
        forge.server(
            "git config receive.advertisePushOptions true
            printf '#!/bin/sh\\necho got $GIT_PUSH_OPTION_0' > hooks/pre-receive
            chmod +x hooks/pre-receive",
        );
        let mut shell = forge.shell(&["--allow", "app:widget@*"]);
        shell.begin("save a; git push -o merge origin main");
        let card = forge.rig.answer(&["approve"]);
        assert_eq!([field(&card, "class"), field(&card, "options")], ["unknown", "merge"]);
        has(&shell.result(), &["remote: got merge"]);
    }

    fn a_new_branch_after_the_remote_has_moved_on_is_proved_once_that_is_fetched(forge) {
        forge.outside("git clone -q ../host/home/widget.git ../b; cd ../b; save b; git push -q");
        let mut shell = forge.trusted();
        let first = "save a; git push origin main:topic";
        assert_eq!(judged(forge, &mut shell, first), "refused irreversible app:widget@topic");
                assert!(!rows(&forge.rig).pop().unwrap()["reason"].to_string().contains("push changes CI"));
        let again = "git fetch -q; git push origin main:topic";
        assert_eq!(judged(forge, &mut shell, again), "done mutate app:widget@topic");
    }

    fn the_policy_can_make_a_push_stricter_and_never_milder(forge) {
        forge.outside("save a");
        let under = |class: &str, script: &str| {
            let line = |name| format!("[{{ match = {name:?}, class = {class:?} }}]");
            let routes = format!("routes = {}", line("POST /widget.git/git-receive-pack"));
            forge.apply(&routes, &format!("commands = {}", line("git-receive-pack {name}")), "");
            judged(forge, &mut forge.shell(&["--unattended"]), script)
        };
        let push = "git push origin main";
        assert_eq!(under("disclose", push), "refused disclose app:widget@main");
        assert_eq!(under("observe", push), "refused mutate app:widget@main");
        let forced = "git push -f origin main~2:main";
        assert_eq!(under("mutate", forced), "refused irreversible app:widget@main");
    }

    fn a_signed_push_is_refused(forge) {
        forge.server("git config receive.certNonceSeed seed");
        let said = forge.trusted().run("save a; git push --signed origin main");
        has(&said, &["does not support --signed push"]);
    }
}

#[test]
fn a_routes_own_target_takes_the_place_of_the_branches() {
    let forge = Forge::new(false);
    let route = r#"{ match = "POST /*/git-receive-pack", class = "mutate", target = "code" }"#;
    forge.apply(&format!("routes = [{route}]"), "", "");
    let mut shell = forge.shell(&["--unattended", "--allow", "app:code"]);
    assert_eq!(judged(&forge, &mut shell, "save a; git push origin main"), "done mutate app:code");
}

#[test]
fn a_push_to_a_host_that_is_no_service_is_a_disclosure() {
    let forge = Forge::new(false);
    let site = format!("web:b.test:{}", forge.web.port);
    let every = format!("{site}/widget@*");
    let mut shell = forge.shell(&["--unattended", "--allow", &site, "--allow", &every]);
    let push = format!("save a; git push {} main", forge.web.url("b.test", "/widget.git"));
    assert_eq!(judged(&forge, &mut shell, &push), format!("refused disclose {site}/widget@main"));
}

#[test]
fn git_lfs_over_ssh_and_a_path_that_climbs_are_refused() {
    let forge = Forge::new(true);
    let mut shell = forge.trusted();
    for program in ["git-lfs-authenticate", "\"'git-lfs-authenticate'\""] {
        has(&shell.run(&format!("ssh app {program} widget.git upload")), &["mints-credential"]);
    }
    has(&shell.run("git push app:widget.git/../other.git main"), &["ambiguous-request"]);
    assert_eq!(forge.host.attempts(), 0);
}
