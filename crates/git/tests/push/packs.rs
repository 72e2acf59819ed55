//! Reading packs, sound and not.

use std::ops::ControlFlow;

use esclusa_git::{Error, Look, NoObjects, limits};
use gix_pack::data::entry::Header;

use crate::{
    forge::{Forge, NONE, copy, sha1},
    world::{Seen, Sent, World},
};

fn read(forge: &Forge) -> Result<Seen, String> {
    let mut seen = Seen::default();
    forge.send(NONE, sha1(b"")).read(1 << 16, &mut seen).map_err(|error| error.to_string())?;
    Ok(seen)
}

#[track_caller]
fn refused(words: &str, make: impl FnOnce(&mut Forge) -> usize) {
    let mut forge = Forge::default();
    forge.blob("base");
    make(&mut forge);
    let error = read(&forge).err().unwrap();
    assert!(error.contains(words), "{error}");
}

#[test]
fn deltas_by_offset_and_by_id_are_shown_whole() {
    for by_offset in [true, false] {
        let world = World::empty("sha1");
        world.sh(&format!(
            "git -C ../up config repack.useDeltaBaseOffset {by_offset}
            for n in 1 2 3 4 5; do put a \"$(seq $n 3000; seq 90 | tac; seq ${{n}}00)\"; done"
        ));
        let sent = world.send("origin main");
        assert!(sent.request.len() < 12_000);
        let mut seen = Seen::default();
        sent.read(1, &mut seen).unwrap();
        assert_eq!(seen.ends, 15);
        for (id, content) in seen.objects {
            assert_eq!(
                content,
                world.run(&format!("git cat-file $(git cat-file -t {id}) {id}")).stdout
            );
        }
    }
}

#[test]
fn deltas_of_objects_too_large_to_hold_are_applied_in_parts() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut content: Vec<u8> =
        (0..2500).flat_map(|n| format!("{n:04} ").repeat(800).into_bytes()).collect();
    let mut forge = Forge::default();
    let mut base = forge.entry(Header::Blob, content.len() as u64, &content);
    let mut expected = Vec::new();
    // Copies in no order, overlapping, and then so small that the list of them must be split.
    for (longest, size) in [(200_000, 9 << 20), (200_000, 9 << 20), (8, 1_400_000)] {
        let (mut made, mut instructions) = (Vec::new(), Vec::new());
        while made.len() < size {
            let (from, length) =
                (random.usize(..content.len() - longest), random.usize(1..longest));
            made.extend_from_slice(&content[from..][..length]);
            instructions.extend(copy(from, length));
        }
        made.extend(b"end");
        instructions.extend(b"\x03end");
        base = forge.delta(base, [content.len(), made.len()], &instructions);
        expected.push(std::mem::replace(&mut content, made));
    }
    expected.push(content);
    let seen = read(&forge).unwrap();
    assert!(expected.iter().all(|content| seen.objects.values().any(|it| it == content)));
}

#[test]
fn a_thin_pack_says_so() {
    let world = World::new();
    world.sh("put b \"$(seq 999)\"; git push -q origin main; put b \"$(seq 1000)\"");
    let error = world.send("--thin origin main").try_review(&mut NoObjects).unwrap_err();
    assert!(matches!(error, Error::Thin), "{error}");
}

#[test]
fn a_damaged_pack_is_refused() {
    refused("not of the size", |forge| forge.entry(Header::Blob, 3, b"four"));
    refused("not of the size", |forge| forge.entry(Header::Blob, 5, b"four"));
    refused("twice", |forge| forge.entry(Header::Blob, 4, b"base"));
    refused("twice", |forge| forge.delta(0, [4, 4], &copy(0, 4)));
    refused("base is not an object", |forge| forge.delta(1, [4, 2], &copy(0, 2)));
    refused("delta is malformed", |forge| forge.delta(0, [5, 2], &copy(0, 2)));
    refused("delta is malformed", |forge| forge.delta(0, [4, 2], &copy(3, 2)));
    refused("delta is malformed", |forge| forge.delta(0, [4, 3], &copy(0, 2)));
    refused("delta is malformed", |forge| forge.delta(0, [4, 1], b"\x01a\x06hidden"));
    refused("delta is malformed", |forge| forge.delta(0, [4, 0], b"\x06hidden"));

    let error = |spoil: fn(&mut Vec<u8>)| {
        let mut sent = Forge::default().send(NONE, sha1(b""));
        spoil(&mut sent.request);
        sent.try_review(&mut NoObjects).unwrap_err().to_string()
    };
    assert!(error(|bytes| bytes.push(0)).contains("follows its end"));
    assert!(error(|bytes| bytes.truncate(bytes.len() - 1)).contains("cut short"));
    assert!(error(|bytes| *bytes.last_mut().unwrap() ^= 1).contains("checksum"));
}

#[test]
fn bombs_are_refused_before_they_are_unpacked() {
    refused("over 2 GiB", |forge| forge.entry(Header::Blob, 3 << 30, b""));
    refused("over 2 GiB", |forge| forge.delta(0, [4, 3 << 30], b""));
    refused("unpacks to", |forge| (0..5).map(|_| forge.delta(0, [4, 1 << 30], b"")).sum());
    refused("chain of deltas", |forge| {
        (0..=limits::DELTA_DEPTH)
            .fold(0, |base, n| forge.delta(base, [4, 4], format!("\x04{n:04}").as_bytes()))
    });
}

#[test]
fn a_look_can_stop_the_reading_even_inside_a_delta() {
    struct Finds;
    impl Look for Finds {
        fn bytes(&mut self, piece: &[u8]) -> ControlFlow<()> {
            if piece == b"secret" { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
        fn end(&mut self, _: &str) {}
    }
    let stopped = |sent: Sent| matches!(sent.read(99, &mut Finds), Err(Error::Stopped));
    let (mut whole, mut split) = (Forge::default(), Forge::default());
    whole.blob("secret");
    split.blob("ret sec");
    assert!(!stopped(split.send(NONE, sha1(b""))));
    split.delta(0, [7, 6], &[copy(4, 3), copy(0, 3)].concat());
    assert!(stopped(whole.send(NONE, sha1(b""))) && stopped(split.send(NONE, sha1(b""))));
}
