use std::os::unix::fs::{PermissionsExt, symlink};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

#[test]
fn every_concrete_host_is_offered_as_ssh_resolves_it_however_the_files_are_saved() {
    let config = "Include conf.d/*\n\nHost app \"db\" *.x.test !no # two\n  HostName %h.a.test\n\
        hOsT=v6\n\tHostName ::1\n  IdentityFile \"%d/.ssh/%r key.pub\"\nMatch final\n  User ana\n";
    for (folder, ending) in [("home", "\n"), ("hó me", " \r\n")] {
        let mut rig = rig();
        rig.home = rig.root.join(folder);
        rig.env.insert("HOME".into(), rig.home.display().to_string());
        for name in ["id_ed25519", "ana key"] {
            key(&rig, name, &[]);
            write(dot_ssh(&rig, name), read(dot_ssh(&rig, name)).replace('\n', ending));
        }
        write(dot_ssh(&rig, "config"), config.replace('\n', ending));
        write(dot_ssh(&rig, "conf.d/more"), "Host x.a.test\nPort 2200".replace('\n', ending));
        assert_eq!(import_ssh(&rig, &["--yes"]).status, 0);
        let expected = [
            "app ana@app.a.test:22 ssh-id-ed25519",
            "db ana@db.a.test:22 ssh-id-ed25519",
            "v6 ana@[::1]:22 ssh-ana-key",
            "x.a.test ana@x.a.test:2200 ssh-id-ed25519",
        ];
        assert_eq!(stored(&rig), expected);
        assert_eq!(secrets(&rig), ["ssh-ana-key", "ssh-id-ed25519"]);
    }
}

#[test]
fn known_host_keys_are_pinned_unless_they_are_revoked() {
    let rig = with_config(
        "Host plain port alias gone listed krl unknown\n HostName %h.test\nHost port alias\n Port 2200\n\
         Host alias\n HostKeyAlias other\nHost listed\n RevokedHostKeys ~/.ssh/b.pub\n\
         Host krl\n RevokedHostKeys ~/.ssh/krl\n",
    );
    let [a, b, c] = ["a", "b", "c"].map(|name| key(&rig, name, &[]));
    let [known, krl, revoked] =
        ["known_hosts", "krl", "b.pub"].map(|it| dot_ssh(&rig, it).display().to_string());
    let lines = format!(
        "plain.test,listed.test,krl.test,port.test {a}\n[port.test]:2200,listed.test,krl.test {b}\n\
         other,gone.test {c}\n@revoked gone.* {c}\n@cert-authority *.test {c}\n"
    );
    write(&known, lines);
    keygen(&rig, &["-H", "-f", &known]);
    assert!(!read(&known).contains("plain.test"));
    keygen(&rig, &["-k", "-f", &krl, &revoked]);
    let report = dry_run(&rig, &[]);
    let tables = tables(report["policy"].as_str().unwrap());
    let pins = ["plain", "port", "alias", "gone", "listed", "krl", "unknown"]
        .map(|name| tables[name].get("host_key").map_or("", |it| it.as_str().unwrap()));
    assert_eq!(pins, [&a, &b, &c, "", &a, &a, ""]);
    assert_says(&report, "gone", "revoked");
    assert_says(&report, "unknown", "first command asks");
}

#[test]
fn jump_hosts_become_tables_and_share_the_fate_of_those_behind_them() {
    let rig = with_config(
        "Host deep\n ProxyJump edge,bo@mid:2200\nHost near\n ProxyJump edge\nHost edge\n\
         Host ping\n ProxyJump pong\nHost pong\n ProxyJump ping\nHost *\n HostName %h.test\n User u\n",
    );
    let all = [
        "deep u@deep.test:22 ssh-id-ed25519 mid",
        "edge u@edge.test:22 ssh-id-ed25519",
        "mid bo@mid.test:2200 ssh-id-ed25519 edge",
        "near u@near.test:22 ssh-id-ed25519 edge",
    ];
    assert_eq!(offered(&rig, &[]), all);
    assert_eq!(offered(&rig, &["deep"]), all[..3]);
    assert_eq!(offered(&rig, &["--only", "deep"]), all[..3]);
    let report = dry_run(&rig, &["--skip", "edge"]);
    assert_eq!(report["policy"], "");
    assert_says(&report, "deep", "jump host mid is left out");
    assert_says(&report, "ping", "loop");
    import_ssh(&rig, &["--yes"]);
    assert_eq!(offered(&rig, &[]), [""; 0]);
}

/// The file of a key that stays in a device: it holds only a handle.
fn hardware_key() -> String {
    let text = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let public = [&b"sk-ssh-ed25519@openssh.com"[..], &[9; 32], b"ssh:"].map(text).concat();
    let mut private = [&[7; 8][..], &public, &[1], &text(b"handle"), &[0; 8]].concat();
    private.extend(1..=(private.len().next_multiple_of(8) - private.len()) as u8);
    let head = [&b"openssh-key-v1\0"[..], &text(b"none"), &text(b"none"), &[0; 7], &[1]].concat();
    let body = BASE64_STANDARD.encode([head, text(&public), text(&private)].concat());
    let lines: Vec<_> = body.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
    let label = "OPENSSH PRIVATE KEY-----";
    format!("-----BEGIN {label}\n{}\n-----END {label}\n", lines.join("\n"))
}

#[test]
fn what_the_gateway_cannot_log_in_to_is_left_out_with_the_reason() {
    let cases = [
        ("proxied", "ProxyCommand nc %h %p", "ProxyCommand"),
        ("behind", "ProxyJump proxied", "jump host proxied"),
        ("certified", "CertificateFile ~/.ssh/x", "certificate"),
        ("signed", "IdentityFile ~/.ssh/signed", "certificate"),
        ("device", "IdentityFile ~/.ssh/device", "hardware"),
        ("card", "PKCS11Provider /none.so\nIdentityFile none", "hardware"),
        ("keyless", "IdentityFile ~/.ssh/missing", "no key file"),
        ("junk", "IdentityFile ~/.ssh/config", "not an Ed25519"),
        ("short", "CanonicalDomains a.test", "full HostName"),
    ];
    let rig = with_config(&cases.map(|(name, line, _)| format!("Host {name}\n{line}\n")).concat());
    key(&rig, "signed", &[]);
    write(dot_ssh(&rig, "signed-cert.pub"), "");
    write(dot_ssh(&rig, "device"), hardware_key());
    let report = dry_run(&rig, &[]);
    assert_eq!(report["policy"], "");
    cases.iter().for_each(|(name, _, why)| assert_says(&report, name, why));
    assert_eq!(import_ssh(&rig, &["--yes", "proxied"]).status, 1);
    assert!(!rig.state.exists());
}

#[test]
fn nothing_is_looked_up_dialled_or_run_from_the_path_or_the_config() {
    let mut rig = with_config("");
    let ran = rig.root.join("ran");
    let config = format!(
        "CanonicalizeHostname yes\nCanonicalDomains b.test\nCanonicalizePermittedCNAMEs *:*\n\
         Host a.test\nMatch exec \"echo > {}\"\n Port 2200\n",
        ran.display()
    );
    write(dot_ssh(&rig, "config"), config);
    write(dot_ssh(&rig, "known_hosts"), "");
    for name in ["ssh", "ssh-keygen", "false"] {
        write(rig.work.join(name), format!("#!/bin/sh\necho > {}\n", ran.display()));
        fs::set_permissions(rig.work.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:/usr/bin:/bin", rig.work.display());
    set(&mut rig, &[("PATH", &path), ("SHELL", "/bin/sh")]);
    // With no network, so that a lookup would go nowhere.
    let mut traced = rig.program("unshare");
    traced.args(["-rn", "strace", "-f", "-e", "trace=socket,execve"]).arg(&rig.binary);
    let output = traced.args(["import", "--ssh", "--dry-run"]).output().unwrap();
    let [shown, trace] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(shown.contains("\"a.test:22\"") && shown.contains("Match exec"), "{output:?}");
    assert!(trace.contains("bin/ssh-keygen") && !trace.contains("AF_INET"), "{trace}");
    assert!(!ran.exists());
}

#[test]
fn what_an_agent_can_write_or_read_is_not_taken() {
    let rig = with_config(
        "Host copied\nHost inside\n IdentityFile ~/../work/key\n\
         Host pinned\n IdentityFile ~/.ssh/other\n UserKnownHostsFile ~/.ssh/link\n",
    );
    key(&rig, "other", &[]);
    write(rig.work.join("key"), read(dot_ssh(&rig, "id_ed25519")));
    write(rig.work.join("hosts"), "");
    symlink(rig.work.join("hosts"), dot_ssh(&rig, "link")).unwrap();
    let report = dry_run(&rig, &[]);
    assert_says(&report, "copied", "the agent can read it in ./key");
    assert_says(&report, "inside", "lies in the workspace");
    assert_says(&report, "pinned", "lies in the workspace");
    write(dot_ssh(&rig, "config"), "Include link\nHost a\n IdentityFile ~/.ssh/other\n");
    let done = import_ssh(&rig, &["--yes"]);
    assert!(done.status == 2 && done.err.contains("lies in the workspace"), "{done:?}");
}

#[test]
fn a_config_that_ssh_refuses_or_a_bad_host_is_an_error_that_quotes_no_key() {
    let hosts: String = (0..201).map(|number| format!("Host h{number}\n")).collect();
    let rig = with_config("");
    for (config, flags, words) in [
        ("Host a\n Prot 22\n", &[][..], "config: line 2"),
        ("Include id_ed25519\n", &[], "id_ed25519: line 1"),
        (&hosts, &[], "more than 200"),
        ("", &["git@github.com:acme/widget"], "is not a host"),
        ("Host a\n", &["--skip", "b"], "no finding is named"),
    ] {
        write(dot_ssh(&rig, "config"), config);
        let done = import_ssh(&rig, flags);
        assert!(done.status == 2 && done.err.contains(words), "{done:?}");
    }
}
