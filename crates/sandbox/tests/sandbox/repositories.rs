//! From outside, the objects of whichever repository Git is working in are found.

use std::{fs, path::PathBuf, process::Command};

use esclusa_sandbox::{Process, limit_this_process, prepare};

use crate::world::{World, eventually, succeed};

/// Each object folder holds its name. The `git` of an alias waits as that of a push would.
const PRELUDE: &str = r#"top=$PWD
    new() { git init -q "$@"; git -C $1 commit -q --allow-empty -m first || true
        (cd $1; basename $1 > $(git rev-parse --git-path objects)/name); }
    hold="alias.hold=!touch $top/ready; until test -e $top/done; do sleep .02; done"
"#;

fn found(world: &World, script: &str) -> Vec<String> {
    world.host("rm -rf ./*");
    let prepared = prepare(world.spec(&format!("{PRELUDE}{script} -c \"$hold\" hold"))).unwrap();
    let init =
        Process::from(std::os::fd::AsFd::as_fd(prepared.process()).try_clone_to_owned().unwrap());
    let running = prepared.start().unwrap();
    eventually(|| world.spec.workspace.join("ready").exists());
    let name =
        |folder: &PathBuf| fs::read_to_string(folder.join("name")).unwrap().trim().to_owned();
    let names = init.object_folders().iter().map(name).collect();
    world.host("touch done");
    succeed(running);
    names
}

crate::cases! {
    fn the_objects_of_a_working_git_are_found(world) {
        let mut outside = Command::new("git");
        world.host("git init -q ../outside; echo outside > ../outside/.git/objects/name");
        outside.args(["cat-file", "--batch"]).current_dir(world.root.join("home/outside"));
        let mut outside = outside.stdin(std::process::Stdio::piped()).spawn().unwrap();
        for script in [
            "new a; mkdir a/deep; cd a/deep; git",
            "new /tmp/a --bare; git -C /tmp/a",
            "new /tmp/a; git -C /tmp/a worktree add -q /tmp/tree; cd /tmp/tree; git",
            "new /tmp/b; new /tmp/a; cd /tmp/b; GIT_DIR=../a/.git git",
            "new /tmp/a; ln -s /tmp/a/.git /tmp/link; git --git-dir /tmp/link",
            "new /tmp/b; new /tmp/c; cd /tmp/b; git -c protocol.file.allow=always submodule -q add /tmp/c
                echo a > .git/modules/c/objects/name; cd c; git",
        ] {
            assert_eq!(found(&world, script), ["a"], "{script}");
        }
        let shared = "new /tmp/a; git clone -q --shared /tmp/a /tmp/b; cd /tmp/b
            echo b > .git/objects/name; echo ~/outside/.git/objects >> .git/objects/info/alternates
            mkfifo /tmp/a/.git/objects/info/alternates; git";
        assert_eq!(found(&world, shared), ["b", "a"]);
        assert!(outside.wait().unwrap().success());
    }

    fn a_limited_process_gets_no_more_memory(_) {
        assert!(Vec::<u8>::new().try_reserve(512 << 20).is_ok());
        limit_this_process(256 << 20, 20).unwrap();
        assert!(Vec::<u8>::new().try_reserve(512 << 20).is_err());
    }
}
