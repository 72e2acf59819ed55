use std::sync::Arc;

use base64::{Engine, prelude::*};
use bytes::Bytes;

use super::*;

fn scrubbing(secret: &str, sent_here: bool) -> Scrubbing {
    let scrubber =
        Scrubber::new([("other", "another-secret-value"), ("own", secret)].into_iter()).unwrap();
    let sought = scrubber.sought_for(sent_here.then_some("own").into_iter());
    Scrubbing::new(Arc::new(scrubber), sought)
}

fn through(mut stream: Scrubbing, chunks: &[&[u8]]) -> Vec<u8> {
    let mut out: Vec<u8> =
        chunks.iter().flat_map(|chunk| stream.push(Bytes::copy_from_slice(chunk))).collect();
    out.extend(stream.finish());
    out
}

fn echoes(secret: &str, random: &mut fastrand::Rng) -> Vec<String> {
    let base64 = BASE64_STANDARD.encode(secret);
    let wrap = random.usize(1..base64.len() - 4);
    let mut mixed = |escape: fn(u8) -> String| -> String {
        secret
            .bytes()
            .map(|byte| {
                if random.bool() && byte.is_ascii_alphanumeric() {
                    char::from(byte).into()
                } else {
                    escape(byte)
                }
            })
            .collect()
    };
    vec![
        secret.to_owned(),
        mixed(|byte| format!("%{byte:02x}")),
        mixed(|byte| format!("\\u{byte:04X}")),
        serde_json::to_string(&serde_json::to_string(secret).unwrap()).unwrap(),
        hex::encode(secret),
        BASE64_STANDARD.encode(format!("u:{secret}")),
        BASE64_URL_SAFE.encode(format!("x{secret}yz")),
        base64.replace('+', "%2B").replace('/', "\\/"),
        format!("{}\r\n{}", &base64[..wrap], &base64[wrap..]),
        format!("{}\\n{}", &base64[..wrap], &base64[wrap..]),
    ]
}

#[test]
fn every_echo_is_masked_at_every_split_and_nothing_else_changes() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..12 {
        let secret: String = (0..random.usize(20..40))
            .map(|_| random.char('!'..='~'))
            .filter(|letter| *letter != '*')
            .collect();
        let scrubber = Arc::new(Scrubber::new([("own", secret.as_str())].into_iter()).unwrap());
        for echo in echoes(&secret, &mut random) {
            let text = format!("100%{echo} after\n");
            for split in 0..text.len() {
                let (first, second) = text.as_bytes().split_at(split);
                let out = through(
                    Scrubbing::new(scrubber.clone(), Sought::UniqueAnd([0; 4])),
                    &[first, second],
                );
                let masked = out.iter().filter(|byte| **byte == MASK).count();
                // Up to three bytes of the secret, in their longest escape, and base64's edges may remain.
                let spared = if split > 4 + 32 { 8 } else { split.saturating_sub(4) + 8 };
                assert!(
                    masked >= secret.len() - 4 && masked + spared >= echo.len(),
                    "{secret} {echo} {split}"
                );
                assert!(
                    out.starts_with(b"100%")
                        && out.ends_with(b" after\n")
                        && out.len() == text.len()
                );
            }
        }
    }
}

#[test]
fn a_secret_that_arrives_byte_by_byte_shows_three_bytes_at_most() {
    let chunks: Vec<&[u8]> = b"<dummy-0123456789>".chunks(1).collect();
    assert_eq!(through(scrubbing("dummy-0123456789", true), &chunks), b"<dum*************>");
}

#[test]
fn bytes_without_a_secret_pass_unchanged() {
    let mut random = fastrand::Rng::with_seed(8);
    let text: Vec<u8> = (0..200_000)
        .flat_map(|_| {
            random.choice([&b"dummy-01"[..], b"%", b"\\", b"\n", b"u00", b"ZHVt"]).unwrap()
        })
        .copied()
        .collect();
    assert_eq!(
        through(scrubbing("dummy-0123456789", true), &text.chunks(97).collect::<Vec<_>>()),
        text
    );
}

#[test]
fn an_event_is_never_held_back() {
    for event in
        ["data: dummy-01\n\n", "data: ZHVtbXkt\n\n", "data: ZHVtbXkt\r\n\r\n", "\0\0d", "100%"]
    {
        assert_eq!(scrubbing("dummy-0123456789", true).push(event.into()), event);
    }
}

#[test]
fn another_host_cannot_test_a_guess_by_watching_for_a_pause() {
    let mut stream = scrubbing("dummy-0123456789", false);
    assert_eq!(stream.push("dummy-0123".into()), "dummy-0123");
    assert_eq!(stream.push("456789 dummy-0123456789".into()), "****** ****************");
}

#[test]
fn a_short_secret_is_only_masked_where_it_was_sent() {
    assert_eq!(through(scrubbing("postgres", true), &[b"use postgres"]), b"use ********");
    assert_eq!(through(scrubbing("postgres", false), &[b"use postgres"]), b"use postgres");
}
