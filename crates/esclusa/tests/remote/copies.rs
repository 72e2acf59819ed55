//! `scp` and `rsync`.

use esclusa_testkit::SECRET;

use crate::{
    support::{inside, noise, outside, write},
    world::{STATUS, World, field, has, tried, user},
};

const COPIES: &str = r#"commands = [
  { match = "scp {words...}", class = "mutate", target = "copy", stdin = true, args = { words = { pattern = ".*" } } },
  { match = "rsync --server {words...}", class = "mutate", target = "copy", stdin = true, args = { words = { pattern = ".*" } } },
]
[scope]
allow = ["app:copy"]"#;

#[test]
fn an_scp_upload_is_one_card_with_every_file_and_exactly_that_is_written() {
    for rig in [user(), user().unprivileged()] {
        let World { rig, host } = World::of(rig).with("");
        outside(
            &rig,
            "umask 022; mkdir -p site/deep site/bare; printf rain > 'site/a b'; : > site/empty
            echo 'echo sun' > site/deep/run; chmod 755 site/deep/run",
        );
        let mut shell = rig.shell(&[]);
        shell.begin(&format!("scp -rp site app:{STATUS}"));
        let card = rig.next_card();
        let files = ["site/a b (4 bytes", "site/empty (0 bytes", "deep/run (9 bytes, mode 0755)"];
        has(&field(&card, "files"), &files);
        has(&field(&card, "input"), &["rain", "echo sun"]);
        assert_eq!(host.attempts(), 0);
        rig.answer(&["approve"]);
        assert_eq!(shell.result(), "status 0");
        outside(&rig, "diff -r site ../host/home/site; test -x ../host/home/site/deep/run");

        shell.begin(&format!("scp site/empty app:denied{STATUS}"));
        rig.answer(&["deny"]);
        has(&shell.result(), &["denied-by-person", "status 1"]);
        assert_eq!(host.file("denied"), None);
    }
}

#[test]
fn the_hosts_first_error_ends_an_upload_so_no_content_is_read_as_another_file() {
    let World { rig, host } = World::new(COPIES);
    write(&host.home, "taken/is-a-folder", "");
    write(&rig.work, "taken", "C0644 2 smuggled\nx\n\0");
    write(&rig.work, "second", "");
    let said = tried(&rig, &[], &format!("scp taken second app:{STATUS}"));
    has(&said, &["Is a directory", "status 1"]);
    assert_eq!(outside(&rig, "ls ../host/home"), "taken");
}

#[test]
fn an_upload_to_a_host_that_prints_a_greeting_does_not_pass_for_done() {
    let World { rig, host } = World::new(COPIES);
    let forced = r#"command="echo Welcome; $SSH_ORIGINAL_COMMAND""#;
    outside(&rig, &format!("echo '{forced}' $(cat ../key.pub) > ../authorized; echo x > notes"));
    has(&tried(&rig, &[], &format!("scp notes app:{STATUS}")), &["Welcome", "status 1"]);
    assert_eq!(host.file("notes"), None);
}

#[test]
fn an_upload_that_is_not_plain_files_or_holds_a_secret_is_refused_whole() {
    let World { rig, host } = World::new(COPIES);
    let mut shell = rig.shell(&["--unattended"]);
    let deep = format!("D0755 0 {}\n{}", "d".repeat(4000), "C0644 0 f\n\0".repeat(5000));
    for (records, words) in [
        ("C0644 1 ../up\nx\0".into(), "outside its folder"),
        ("D0755 0 ..\n".into(), "outside its folder"),
        ("C0644 9 short\nx".into(), "ended within a file"),
        ("touch marker\n".into(), "other than files"),
        (format!("C0644 {} key\n{SECRET}\0", SECRET.len()), "secret-in-request"),
        ("C0644 0 f\n\0".repeat(100_001), "too many files"),
        (deep, "too many files"),
    ] {
        write(&rig.work, "records", format!("C0644 1 first\nx\0{records}"));
        has(&shell.run("ssh app scp -r -t . < records > /dev/null"), &[words]);
    }
    assert_eq!(host.attempts(), 0);
}

#[test]
fn an_scp_download_shows_its_path_is_scrubbed_and_can_only_acknowledge() {
    let World { rig, host } = World::new("");
    write(&host.home, "logs/large.log", noise(3 << 20));
    write(&host.home, "logs/small.log", SECRET);
    let mut shell = rig.shell(&[]);
    shell.begin(&format!("scp 'app:logs/*.log' .{STATUS}; cat small.log"));
    assert_eq!(field(&rig.answer(&["approve"]), "command"), "scp -f logs/*.log");
    assert_eq!(shell.result(), format!("status 0\n{}", "*".repeat(SECRET.len())));
    outside(&rig, "cmp large.log ../host/home/logs/large.log");

    shell.begin(&format!("printf '\\1unseen\\n' | ssh app scp -f logs/small.log{STATUS}"));
    rig.answer(&["approve"]);
    has(&shell.result(), &["ambiguous-request", "status 255"]);
}

#[test]
fn rsync_shows_its_far_command_and_says_that_its_data_goes_unseen() {
    let World { rig, host } = World::new("");
    write(&rig.work, "site/index", "rain");
    let mut shell = rig.shell(&[]);
    shell.begin(&format!("rsync -a --delete site/ app:www/{STATUS}"));
    let card = rig.answer(&["approve"]);
    has(&field(&card, "command"), &["rsync --server", "--delete", "www/"]);
    has(&field(&card, "warning"), &["no card shows"]);
    assert_eq!(shell.result(), "status 0");
    assert_eq!(host.file("www/index").unwrap(), b"rain");
}

#[test]
fn rsync_and_scp_in_scope_copy_many_and_large_files_both_ways() {
    let World { rig, .. } = World::new(COPIES);
    (0..300).for_each(|at| write(&rig.work, &format!("site/{}/{at}", at % 7), noise(at * 31)));
    write(&rig.work, "site/large", noise(12 << 20));
    let script = "rsync -rt site/ app:www/; echo more >> site/large; rsync -rt site/ app:www/
        rsync -rtz app:www/ back/; diff -r site back
        scp -r site app:copied; scp -r app:copied again; diff -r site again";
    assert_eq!(inside(&rig, &[], script), "");
    outside(&rig, "diff -r site ../host/home/www");
}

#[test]
fn rsync_can_neither_hide_its_paths_nor_send_a_secret() {
    let World { rig, host } = World::new(COPIES);
    write(&rig.work, "settings", SECRET);
    let mut shell = rig.shell(&["--unattended"]);
    for hiding in ["rsync -s settings app:", "rsync -e ssh settings app::module"] {
        has(&shell.run(hiding), &["ambiguous-request", "leave out `-s`"]);
    }
    assert_eq!(host.attempts(), 0);
    has(&shell.run("rsync settings app:"), &["secret-in-request"]);
    assert_eq!(rig.files_holding(&host.home, SECRET), "");
}

#[test]
fn a_conversation_that_fills_both_directions_at_once_does_not_stall() {
    let World { rig, .. } = World::new(COPIES);
    outside(&rig, r#"echo 'command="cat"' $(cat ../key.pub) > ../authorized"#);
    let script = "head -c 40000000 /dev/zero | ssh app rsync --server | { sleep 2; wc -c; }";
    assert_eq!(tried(&rig, &[], script), "40000000");
}

/// While the output flows, the client's notes of what it has read pile up behind the unread input.
#[test]
fn input_that_waits_behind_much_output_does_not_stall() {
    let World { rig, .. } = World::new(COPIES);
    let forced = r#"command="cat gate; head -c 40000000 /dev/zero; wc -c >&2""#;
    let set_up = "mkfifo later ../host/home/gate";
    outside(&rig, &format!("echo '{forced}' $(cat ../key.pub) > ../authorized; {set_up}"));
    // The host's window is 2 MiB. Small pieces then fill the relay, and leave the agent's open.
    let input = "head -c 4000000 /dev/zero; for n in $(seq 20); do sleep 0.05; echo; done";
    let mut shell = rig.shell(&["--unattended"]);
    shell.begin(&format!(
        "{{ {input}; echo full >&2; cat later; echo; }} | ssh app rsync --server |
        {{ head -c 16000000 > /dev/null; : > later; cat > /dev/null; }}"
    ));
    assert_eq!(shell.line(), "full");
    outside(&rig, ": > ../host/home/gate");
    assert_eq!(shell.result(), "4000021");
}

#[test]
fn fuzz_of_an_uploads_records() {
    let World { rig, .. } = World::new("[limits]\nrefusals_per_minute = 1000000");
    let mut shell = rig.shell(&["--unattended"]);
    let records = "T1700000000 0 1700000000 0\nD0755 0 site\nC0644 4 a b\nrain\0C0600 0 c\n\0E\n";
    esclusa_testkit::fuzz(10, &[records], |bytes| {
        write(&rig.work, "records", bytes);
        let said = shell.run("ssh app scp -rp -t . < records > /dev/null");
        assert!(said.contains("needs-approval") || said.contains("ambiguous-request"), "{said}");
        said.contains("needs-approval")
    });
}
