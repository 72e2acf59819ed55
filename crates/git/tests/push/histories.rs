//! Seeded random histories, compared with Git's own account of them.

use std::{collections::BTreeMap, fmt::Write, fs};

use crate::world::{Seen, World, diff};

const PATHS: [&str; 10] =
    ["a", "a.b", "a/x", "a/y/z", "a0", "b c", "d/é", "d/q\\\"t", "d/e/f/g", "tab\\tbed"];

/// A stream for `git fast-import`, in which commit `n` is at `refs/made/n`.
fn history(random: &mut fastrand::Rng, commits: usize, hex_digits: usize) -> String {
    let (mut stream, mut serial) = (String::new(), 0);
    // Numbers only grow along a file, so that just one shortest diff exists.
    let mut texts: BTreeMap<&str, Vec<bool>> = BTreeMap::new();
    for n in 1..=commits {
        let who = format!("Ada <ada@example.test> {} +0130", 1_700_000_000 + n * 60);
        let message = format!("change {n}\nwrapped\n\nbody\n");
        write!(stream, "commit refs/made/{n}\nmark :{n}\ncommitter {who}\n").unwrap();
        write!(stream, "data {}\n{message}", message.len()).unwrap();
        if n > 1 {
            let first = random.usize(n.saturating_sub(3).max(1)..n);
            writeln!(stream, "from :{first}").unwrap();
            if first != n - 1 && random.bool() {
                writeln!(stream, "merge :{}", n - 1).unwrap();
            }
        }
        for _ in 0..random.usize(..4) {
            let path = random.choice(PATHS).unwrap();
            serial += 1;
            let kept = texts.entry(path).or_insert_with(|| vec![true; random.usize(1..90)]);
            for _ in 0..random.usize(..5) {
                let at = random.usize(..kept.len());
                kept[at] ^= true;
            }
            let lines = kept.iter().enumerate().filter(|(_, kept)| **kept);
            let text: String =
                lines.map(|(at, _)| format!("{}line {at}\n", " ".repeat(at % 5))).collect();
            let (mode, data) = match random.u8(..12) {
                0 => {
                    writeln!(stream, "D \"{path}\"").unwrap();
                    continue;
                }
                1 => {
                    writeln!(stream, "M 160000 {serial:0hex_digits$} \"{path}\"").unwrap();
                    continue;
                }
                2 => ("120000", format!("target{serial}")),
                3 => ("100755", text),
                4 => ("100644", text.trim_end().to_owned()),
                5 => ("100644", String::new()),
                _ => ("100644", text),
            };
            write!(stream, "M {mode} inline \"{path}\"\ndata {}\n{data}\n", data.len()).unwrap();
        }
    }
    stream
}

#[test]
fn commits_files_and_diff_are_those_that_git_shows() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (hash, digits) = if seed % 4 == 3 { ("sha256", 64) } else { ("sha1", 40) };
        let world = World::empty(hash);
        fs::write(world.path("stream"), history(&mut random, 60, digits)).unwrap();
        world.sh("git fast-import --quiet < ../stream; git repack -qadf");
        for step in 1..=6 {
            let tip = format!("refs/made/{}", step * 10 - random.usize(..15).min(step * 10 - 1));
            let branch = format!("refs/heads/b{}", random.u8(..3));
            let old =
                world.sh(&format!("git -C ../up for-each-ref --format='%(objectname)' {branch}"));
            if old == world.sh(&format!("git rev-parse {tip}")) {
                continue;
            }
            let all = world.sh("git -C ../up rev-parse --branches | xargs");
            let range = format!("{tip} --not {}", if old.is_empty() { &all } else { &old });
            let log = format!("git log --diff-merges=first-parent --no-renames --abbrev=7 {range}");
            let sent = world.send(&format!("-f origin {tip}:{branch}"));
            let push = world.review(&sent).push;
            let context = format!("seed {seed}, step {step}");

            assert_eq!((&push.gaps, push.stray), (&vec![], 0), "{context}");
            assert_eq!(
                diff(&push).trim_end_matches('\n'),
                world.sh(&format!("{log} -p")),
                "{context}"
            );
            let listed: Vec<_> =
                push.commits.iter().map(|it| format!("{} {}", it.id, it.subject)).collect();
            assert_eq!(listed.join("\n"), world.sh(&format!("{log} -s --format='%H %s'")));
            let mut files: Vec<_> = push.files.iter().map(|file| file.path.as_str()).collect();
            files.sort_unstable();
            let names = format!("{log} --format= --name-only | LC_ALL=C sort -u");
            assert_eq!(files.join("\n"), world.sh(&names), "{context}");
            let added = world.sh(&format!("{log} -p | grep '^+' | grep -vc '^+++ ' || true"));
            assert_eq!(push.files.iter().map(|file| file.added).sum::<usize>().to_string(), added);
            let forward = world.run(&format!("git merge-base --is-ancestor {old} {tip}"));
            assert_eq!(
                push.updates[0].change == esclusa_protocol::RefChange::FastForward,
                forward.status.success(),
                "{context}"
            );

            let mut seen = Seen::default();
            sent.read(random.usize(1..40), &mut seen).unwrap();
            let count = sent.request.len() - push.length as usize + 8;
            assert_eq!(sent.request[count..][..4], (seen.objects.len() as u32).to_be_bytes());
            assert_eq!(seen.ends, seen.objects.len());
        }
    }
}
