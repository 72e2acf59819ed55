//! Seeded random input.

use esclusa_git::{NoObjects, signable};
use gix_pack::data::entry::Header;

use crate::{
    forge::{Forge, NONE, copy},
    world::{World, diff},
};

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len().max(1));
        let end = (at + random.usize(..12)).min(bytes.len());
        let with = match random.u8(..5) {
            0 => vec![],
            1 => vec![0xff; end - at],
            2 => bytes[at..end].repeat(2),
            3 => vec![random.choice(*b"\n \0<>019-+").unwrap()],
            _ => (at..end).map(|_| random.u8(..)).collect(),
        };
        bytes.splice(at..end, with);
    }
}

#[test]
fn no_mutation_of_the_wire_panics() {
    let world = World::new();
    world.sh("put b \"$(seq 99)\"; put b \"$(seq 100)\"; git tag -am tag v1");
    let mut sent = world.send("-o option origin main v1");
    let original = (sent.advertisement.clone(), sent.request.clone());
    let (mut random, mut refused) = (fastrand::Rng::with_seed(2), 0);
    for round in 0..4000 {
        (sent.advertisement, sent.request) = original.clone();
        mutate(
            if round % 4 == 0 { &mut sent.advertisement } else { &mut sent.request },
            &mut random,
        );
        refused += usize::from(sent.try_review(&mut NoObjects).is_err());
    }
    assert!((2000..4000).contains(&refused), "{refused}");
}

/// Here the checksums and ids hold, so the damage reaches the code behind them.
#[test]
fn no_mutation_of_an_object_or_a_delta_panics() {
    let (mut random, mut reviewed) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..3000 {
        let mut forge = Forge::default();
        let mut spoiled = |mut bytes: Vec<u8>| {
            if random.u8(..4) == 0 {
                mutate(&mut bytes, &mut random);
            }
            bytes
        };
        forge.blob("0123456789");
        forge.delta(0, [10, 9], &spoiled([copy(4, 6), b"\x03abc".to_vec()].concat()));
        let (who, mut parent) = ("Eve <eve@example.test> 1700000000 +0100", String::new());
        let mut tip = NONE;
        for text in ["a\nb\nc\n\n d\ne\nf\ng\nh\ni\nj\nk\n", "a\nc\n\n d\ne\nf\ng\nh\ni\nj\nk\nl"] {
            let blob = forge.object(Header::Blob, &spoiled(text.into()));
            let tree = [b"100644 .travis.yml\0", blob.as_bytes(), b"120000 b\0", blob.as_bytes()];
            let tree = forge.object(Header::Tree, &spoiled(tree.concat()));
            let commit = spoiled(
                format!("tree {tree}\n{parent}author {who}\ncommitter {who}\n\nm\n").into(),
            );
            signable(&commit);
            tip = forge.object(Header::Commit, &commit);
            parent = format!("parent {tip}\n");
        }
        let tag = spoiled(format!("object {tip}\ntype commit\ntag v\ntagger {who}\n\nm\n").into());
        signable(&tag);
        let tag = forge.object(Header::Tag, &tag);
        reviewed += usize::from(forge.send(NONE, tag).try_review(&mut NoObjects).is_ok());
    }
    assert!((2000..3000).contains(&reviewed), "{reviewed}");
}

/// Few different lines give the diff the most ways to slide and join its hunks.
#[test]
fn the_diff_of_repetitive_text_leads_from_the_old_to_the_new() {
    let mut random = fastrand::Rng::with_seed(4);
    let deep = format!("{}x\n", "\t".repeat(300));
    let lines = ["\n", "a\n", " \n", "\tb\n", "}\r\n", &deep];
    for _ in 0..1500 {
        let (kinds, length) = (random.usize(1..=lines.len()), random.usize(1..60));
        let texts = [(); 2].map(|()| {
            (0..random.usize(..length)).map(|_| lines[random.usize(..kinds)]).collect::<String>()
        });
        if texts[0] == texts[1] {
            continue;
        }
        let (mut forge, mut tip) = (Forge::default(), None);
        for text in &texts {
            let blob = forge.blob(text);
            let tree = forge.tree(&[("100644 a", blob)]);
            tip = Some(forge.commit(tree, tip.as_slice(), "m"));
        }
        let diff = diff(&forge.send(NONE, tip.unwrap()).review(&mut NoObjects).push);
        let patch = diff.split_once("+++ b/a\n").unwrap().1.split_once("\ncommit ").unwrap().0;
        let old: Vec<_> = texts[0].split_inclusive('\n').collect();
        let (mut made, mut at) = (String::new(), 0);
        for line in patch.split_inclusive('\n') {
            match line.split_at(1) {
                ("@", place) => {
                    let start: usize =
                        place[3..].split([',', ' ']).next().unwrap().parse().unwrap();
                    made.extend(old[at..start.saturating_sub(1)].iter().copied());
                    at = start.saturating_sub(1);
                }
                ("+", text) => made += text,
                (sign, text) => {
                    assert_eq!(old[at], text);
                    made += if sign == " " { text } else { "" };
                    at += 1;
                }
            }
        }
        assert_eq!(made + &old[at..].concat(), texts[1]);
    }
}
