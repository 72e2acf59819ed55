//! Which commands a line of an SSH host's `commands` names, checked against real shells.

#![expect(clippy::unwrap_used, clippy::disallowed_methods, reason = "tests")]

use std::{collections::BTreeSet, process::Command};

use esclusa_gate::{Policy, Scope, Situation, decide};
use esclusa_protocol::{Action, Body, Class, Input, SshRequest, SshStep, Target};

fn policy(line: &str) -> Result<Policy, String> {
    let table = "[ssh.app]\naddress = \"a.test\"\nuser = \"deploy\"\ncredential = \"key\"";
    Policy::parse(&format!("{table}\ncommands = [{{ class = \"mutate\", {line} }}]"))
        .map_err(|error| error.to_string())
}

/// The target, if the line names the command.
fn named(policy: &Policy, command: &str) -> Option<Target> {
    let action = Action::Ssh(SshRequest {
        account: policy.ssh_host("app").unwrap().account.clone(),
        step: SshStep::Run { command: command.into(), input: Input::Whole },
        body: Body::none(),
    });
    let situation = Situation {
        halted: None,
        scope: &Scope::default(),
        grants: &[],
        task_urls: &[],
        unneeded: &[],
        placeholders: &[],
        secrets: &BTreeSet::from(["key".into()]),
        logins: &[],
        speaks_git: false,
        nodes: &|_, _| None,
        named: None,
        relays: false,
        memory: &Default::default(),
        is_paused: false,
        handling: &Default::default(),
        has_changed: &|_, _| false,
        inspect: &|_| Default::default(),
    };
    let mut meaning = decide(&action, policy, &situation).meaning;
    meaning.targets.pop().filter(|_| meaning.class == Class::Mutate)
}

/// Mostly well-quoted words, with any character anywhere now and then.
fn random_command(random: &mut fastrand::Rng) -> String {
    let any: Vec<char> = ('\x01'..='\x7f').chain("\u{85}\u{a0}é\u{2028}\u{3000}".chars()).collect();
    let special: Vec<char> = " \t\n'\"\\$`;|&<>(){}[]*?~#!=%,^".chars().collect();
    let mut command = String::from("show ");
    for _ in 0..random.usize(1..6) {
        let from = if random.bool() { &any } else { &special };
        let text: String =
            (0..random.usize(..4)).map(|_| from[random.usize(..from.len())]).collect();
        command += &match random.u8(..7) {
            0 => format!("'{text}'"),
            1 => format!("\"{text}\""),
            2 => text.chars().flat_map(|letter| ['\\', letter]).collect(),
            3 => text,
            4 => " a".into(),
            5 => {
                ["$0", "$(show)", "{a,b}", "a=~", "a:~", "$'a'", "Carg*"][random.usize(..7)].into()
            }
            _ => "b".into(),
        };
    }
    command
}

#[test]
fn whatever_a_line_matches_real_shells_split_into_those_words_and_run_nothing_else() {
    let line = r#"match = "show {words...}", target = "{words}", args = { words = "text" }"#;
    let (policy, mut random) = (policy(line).unwrap(), fastrand::Rng::with_seed(5));
    let commands: BTreeSet<String> = (0..30_000).map(|_| random_command(&mut random)).collect();
    let matched: Vec<_> =
        commands.iter().filter_map(|it| Some((it, named(&policy, it)?))).collect();
    assert!(matched.len() > 2000 && matched.len() < commands.len() / 2, "{}", matched.len());

    // With no PATH, and no right to write a file, a mismatch can only show and do no harm.
    let script = r#"ulimit -f 0; set -C; PATH=/nowhere; show() { (IFS=,; printf '%s\0' "$*"); }
        for command do eval "$command" || exit; done"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Cargo"), "").unwrap();
    for shell in ["/bin/sh", "/bin/bash"] {
        for batch in matched.chunks(500) {
            let mut run = Command::new(shell);
            run.env_clear().envs([("LANG", "C.UTF-8"), ("HOME", "/nowhere")]).current_dir(&folder);
            let ran = run.args(["-c", script, shell]).args(batch.iter().map(|it| it.0));
            let ran = ran.output().unwrap();
            let printed = String::from_utf8_lossy(&ran.stdout);
            let split: Vec<&str> = printed.split_terminator('\0').collect();
            for ((command, target), words) in batch.iter().zip(&split) {
                assert_eq!(*target, Target::new("app", words), "{shell}: {command:?}");
            }
            let complaint = String::from_utf8_lossy(&ran.stderr);
            assert_eq!((split.len(), &*complaint), (batch.len(), ""), "{shell}");
        }
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn each_type_takes_what_it_says_and_only_a_list_or_a_pattern_takes_an_option() {
    let cases: [(&str, &[&str], &[&str]); 6] = [
        ("\"word\"", &["a_b.c@d:e+f,g-9"], &["a/b", "a b", "..", "", "-a", "+a", "@a"]),
        ("\"number\"", &["0", "42"], &["4a", "-1", "1.5", ""]),
        ("\"text\"", &["a b; $c", "é"], &["-a", "+a", "@a", ""]),
        ("[\"a\", \"-f\"]", &["a", "-f"], &["A", "ab", "-"]),
        (
            "{ under = \"/srv/\" }",
            &["/srv", "/srv/a b/c"],
            &["/srvx", "/srv/../etc", "/srv/..", "srv/a", "/"],
        ),
        ("{ pattern = \"v[0-9]+|-x\" }", &["v12", "-x"], &["v12a", "av1", "a-x"]),
    ];
    for (kind, taken, left) in cases {
        let policy = policy(&format!("match = \"run {{x}}\", args = {{ x = {kind} }}")).unwrap();
        let takes = |value: &&str| named(&policy, &format!("run '{value}'")).is_some();
        assert!(taken.iter().all(takes), "{kind}");
        assert_eq!(left.iter().copied().find(takes), None, "{kind}");
    }
}

#[test]
fn a_line_names_whole_commands_and_its_default_target_is_the_same_however_they_are_quoted() {
    let policy = policy(r#"match = "deploy --to={place} now""#).unwrap();
    let plain = named(&policy, "deploy --to=eu now").unwrap();
    assert_eq!(named(&policy, "'deploy'  --to='e'u\t\"now\" "), Some(plain));
    for other in
        ["deploy --to=eu", "deploy --to=eu now too", "deploy eu now", "A=b deploy --to=eu now"]
    {
        assert_eq!(named(&policy, other), None, "{other}");
    }
}

#[test]
fn a_line_that_could_not_mean_what_it_says_is_refused_with_the_reason() {
    for (line, words) in [
        (r#"match = "ls *""#, "use `{name}`"),
        (r#"match = "cat {a} | wc""#, "or `exact`"),
        (r#"match = """#, "one program"),
        (r#"match = "{program} x""#, "named outright"),
        (r#"match = "cp {a...} b""#, "last"),
        (r#"match = "cat {a}.log""#, "ends its word"),
        (r#"match = "ls", exact = "ls""#, "not both"),
        (r#"match = "ls", args = { a = "text" }"#, "the command does not"),
        (r#"match = "ls {a}", target = "{b}""#, "does not have"),
    ] {
        let error = policy(line).err().unwrap();
        assert!(error.contains(words), "{line}: {error}");
    }
}

#[test]
fn fuzz_of_a_line_and_of_a_command() {
    let sample = r#"match = "tail -n {count} {name} {files...}", target = "log/{name}", args = { count = { pattern = "[0-9]{1,4}" }, name = { pattern = "a|b" }, files = { pattern = ".*" } }
tail -n 20 a 'b c' d/e.log"#;
    esclusa_testkit::fuzz_text(100, &[sample], |text| {
        let (line, command) = text.split_once('\n').unwrap_or((text, ""));
        policy(line).is_ok_and(|it| it.ssh_host("app").is_some() && named(&it, command).is_some())
    });
}
