use esclusa_gate::Policy;

use super::*;

/// The table that the gateway picks for what a client inside types.
fn reached(rig: &Rig, user: &str, host: &str) -> Option<String> {
    let policy = Policy::parse(&rig.ok(&["policy", "show"])).unwrap();
    policy.find_ssh(host, 22, Some(user)).ok().map(|it| it.account.name.clone())
}

#[test]
fn github_needs_no_config_and_takes_its_packs_name() {
    let rig = rig();
    key(&rig, "id_ed25519", &[]);
    assert!(import_ssh(&rig, &[]).out.contains("names no host"));
    let table = ["github git@github.com:22 ssh-id-ed25519"];
    assert_eq!(offered(&rig, &["github.com", "git@github.com"]), table);
    assert_eq!(import_ssh(&rig, &["git@github.com", "--yes"]).status, 0);
    assert_eq!(reached(&rig, "git", "github.com").unwrap(), "github");
    assert_eq!(offered(&rig, &["github.com"]), [""; 0]);

    key(&rig, "work", &[]);
    write(dot_ssh(&rig, "config"), "Host work\n HostName github.com\n IdentityFile ~/.ssh/work\n");
    assert_says(&dry_run(&rig, &[]), "work", "would no longer lead");
}

#[test]
fn github_keeps_its_whole_name_if_only_that_leads_to_it() {
    for config in [
        "Host github.com\n HostName ssh.github.com\n Port 443\n",
        "Host github.com\nHost work\n HostName github.com\n IdentityFile ~/.ssh/work\n",
    ] {
        let rig = with_config(config);
        key(&rig, "work", &[]);
        import_ssh(&rig, &["--yes"]);
        assert_eq!(reached(&rig, "git", "github.com").unwrap(), "github.com");
        assert_eq!(offered(&rig, &[]), [""; 0]);
    }
}

#[test]
fn a_changed_name_is_told_and_takes_no_other_hosts() {
    let rig = with_config(
        "Host a+b\n HostName odd.test\nHost a-b web Big_1\n HostName %h.test\nHost *\n User u\n",
    );
    let report = dry_run(&rig, &[]);
    assert_says(&report, "a-b-2", "call it a-b-2, not a+b");
    assert_says(&report, "web-host", "call it web-host, not web");
    import_ssh(&rig, &["--yes"]);
    assert!(stored(&rig).contains(&"a-b u@a-b.test:22 ssh-id-ed25519".into()));
    assert_eq!(reached(&rig, "u", "big_1").unwrap(), "Big_1");
    assert_eq!(offered(&rig, &[]), [""; 0]);
    assert_eq!(offered(&rig, &["root@Big_1"]), ["Big_1-2 root@big_1.test:22 ssh-id-ed25519"]);
}

#[test]
fn what_the_policy_has_is_neither_replaced_nor_got_around() {
    let rig = with_config("Host taken ruled same new\n HostName %h.test\n User u\n");
    let table = |name: &str, host: &str| {
        format!("[ssh.{name}]\naddress = '{host}'\nuser = 'u'\ncredential = 'ssh-id-ed25519'\n")
    };
    let tables =
        [table("taken", "b.test"), table("same", "same.test"), table("mine", "ruled.test")];
    rig.set_up(&(tables.concat() + "commands = [{ exact = 'reboot', class = 'deny' }]"));
    let before = rig.ok(&["policy", "show"]);
    let report = dry_run(&rig, &[]);
    assert_says(&report, "taken", "is taken");
    assert_says(&report, "ruled", "[ssh.mine] already has rules");
    assert_says(&report, "same", "its key is missing");
    assert_eq!(import_ssh(&rig, &["--yes"]).status, 0);
    let after = rig.ok(&["policy", "show"]);
    // Under the name that those tables await, the key would go to their hosts too.
    let added = accounts(after.strip_prefix(before.trim_end()).unwrap());
    assert_eq!(added, ["new u@new.test:22 ssh-id-ed25519-2"]);
}
