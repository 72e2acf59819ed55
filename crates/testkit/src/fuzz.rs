//! Seeded damage to valid input. `ESCLUSA_TEST_FUZZ=N` multiplies the rounds, and gives other ones.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Instant,
};

use fastrand::Rng;

use crate::PATIENCE;

/// Separated by spaces.
const AWKWARD: &str = "0 -1 255 65536 4294967296 18446744073709551615 99999999999999999999 1e999 \
    0.0000001 NaN \0 \t \n \r \r\n \\ \" ' ` < > ( ) [ ] { } & % %2f %zz / .. * , ; : = # @ $ | - \
    \u{e9} \u{130} \u{301} \u{202e} \u{feff} \u{1f600} \u{e0041}";

/// `read` says whether it took the input. It must take each sample, and never panic or stall.
#[track_caller]
pub fn fuzz<S: AsRef<[u8]>>(rounds: u64, samples: &[S], mut read: impl FnMut(&[u8]) -> bool) {
    let samples = Vec::from_iter(samples.iter().map(AsRef::as_ref));
    for sample in &samples {
        assert!(read(sample), "this sample is not valid: {}", sample.escape_ascii());
    }
    let times = std::env::var("ESCLUSA_TEST_FUZZ").map_or(1, |it| it.parse().unwrap());
    let (mut random, mut taken) = (Rng::with_seed(times), 0);
    for round in 0..rounds * times {
        let mut input = random.choice(&samples).unwrap().to_vec();
        for _ in 0..1 << random.u8(..4) {
            mutate(&mut input, random.choice(&samples).unwrap(), &mut random);
        }
        let start = Instant::now();
        match catch_unwind(AssertUnwindSafe(|| read(&input))) {
            Ok(took) if start.elapsed() < PATIENCE => taken += u64::from(took),
            _ => panic!("round {round}, after {:?}: {}", start.elapsed(), input.escape_ascii()),
        }
    }
    println!("{} rounds, {taken} taken", rounds * times);
}

#[track_caller]
pub fn fuzz_text<S: AsRef<[u8]>>(rounds: u64, samples: &[S], mut read: impl FnMut(&str) -> bool) {
    fuzz(rounds, samples, |bytes| read(&String::from_utf8_lossy(bytes)));
}

fn mutate(bytes: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let mut span = |bytes: &[u8]| {
        let (start, most) = (random.usize(..=bytes.len()), 1 << random.u8(..6));
        start..bytes.len().min(start + random.usize(..=most))
    };
    let (mut place, borrowed) = (span(bytes), span(other));
    let awkward = random.choice(Vec::from_iter(AWKWARD.split(' '))).unwrap().as_bytes();
    let with = match random.u8(..16) {
        0..3 => Vec::new(),
        3..6 => other[borrowed].to_vec(),
        6..9 => awkward.to_vec(),
        9..12 => {
            let number = bytes[place.start..].iter().position(u8::is_ascii_digit).unwrap_or(0);
            let digits = bytes[place.start + number..].iter().take_while(|it| it.is_ascii_digit());
            place = place.start + number..place.start + number + digits.count();
            AWKWARD.split(' ').nth(random.usize(..10)).unwrap().into()
        }
        12 => bytes[place.clone()].repeat(2),
        13 => bytes[place.clone()].repeat(random.usize(..300)),
        14 => place.clone().map(|_| random.u8(..)).collect(),
        _ => {
            place.end = bytes.len();
            Vec::new()
        }
    };
    bytes.splice(place, with);
}
