use std::fs;
use std::time::{Duration, SystemTime};

use esclusa_audit::{Error, Status};

use crate::reading::{from, rest};
use crate::support::{Home, block_on, frame_starts};

#[test]
fn a_segment_ends_at_16_mib_or_with_its_day_and_a_follower_reads_on() {
    let home = Home::new();
    home.write(&vec!["x".repeat(3 << 20); 7]);
    assert_eq!([1, 2].map(|number| home.bytes(number).len() >> 20), [18, 3]);
    let mut reader = from(&home, Some(6));
    rest(&mut reader).1.unwrap();
    home.age(2);
    home.write(&[8, 9]);
    assert_eq!(frame_starts(&home.bytes(3)).len(), 2);
    assert_eq!((home.verdict(), rest(&mut reader).0), ((Status::Intact, 9), vec![8, 9]));
}

#[test]
fn a_pruned_log_verifies_says_so_keeps_its_numbers_and_goes_on() {
    let home = Home::in_segments(4);
    assert_eq!(home.prune().unwrap(), None);
    // The third is old too, but the second stands in the way.
    [1, 3].into_iter().for_each(|number| home.age(number));
    assert_eq!(home.prune().unwrap(), Some(3));
    home.age(2);
    assert_eq!(home.prune().unwrap(), Some(9));
    assert!(!home.segment(3).exists());
    home.write(&[15]);
    let report = home.report();
    assert_eq!((report.status, report.records), (Status::Intact, 15));
    assert_eq!(report.pruned.unwrap().records, 9);
    assert_eq!(rest(&mut from(&home, None)).0, [10, 11, 12, 15]);
    assert_eq!(rest(&mut from(&home, Some(9))).0, [10, 11, 12, 15]);
    assert!(matches!(rest(&mut from(&home, Some(8))).1, Err(Error::Pruned(9))));
}

#[test]
fn a_segment_removed_any_other_way_is_tampering() {
    let pruned = |through| {
        let home = Home::in_segments(4);
        (1..=through).for_each(|number| home.age(number));
        home.prune().unwrap();
        home
    };
    let (home, other) = (pruned(1), pruned(2));
    let note = home.paths.log.join("pruned");
    for path in [home.segment(2), home.segment(3), home.segment(4), note.clone()] {
        let good = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        home.assert_tampered(&format!("{path:?}"));
        home.assert_refused(&format!("{path:?}"));
        fs::write(&path, good).unwrap();
    }
    let good = fs::read(&note).unwrap();
    for at in 0..good.len() {
        let mut bytes = good.clone();
        bytes[at] ^= 1;
        fs::write(&note, bytes).unwrap();
        home.assert_tampered(&format!("byte {at} of the note"));
    }
    fs::copy(other.paths.log.join("pruned"), &note).unwrap();
    fs::remove_file(home.segment(2)).unwrap();
    home.assert_tampered("the note of another log under the same key");
}

#[test]
fn nothing_is_pruned_without_its_record_or_from_a_log_that_was_changed() {
    let home = Home::new();
    home.write(&["early"]);
    home.age(1);
    home.write(&vec!["x".repeat(50_000); 12]);
    let (log, cutoff) = (home.open().unwrap(), SystemTime::now() - Duration::from_hours(1));
    assert!(matches!(log.prune(cutoff, |_| Err(Error::Backlog)), Err(Error::Backlog)));
    let mut bytes = home.bytes(1);
    bytes[250] ^= 1;
    home.set_bytes(1, &bytes);
    home.age(1);
    let pruned = log.prune(cutoff, |_| block_on(log.commit(&"pruning")));
    assert!(matches!(pruned, Err(Error::Tampered(_))) && home.segment(1).exists());
}

#[test]
fn the_next_pruning_removes_what_a_crash_left_of_the_last() {
    let home = Home::in_segments(2);
    let first = home.bytes(1);
    home.age(1);
    home.prune().unwrap();
    home.set_bytes(1, &first);
    assert_eq!(home.report().pruned.unwrap().records, 3);
    assert_eq!(home.prune().unwrap(), Some(3));
    assert!(!home.segment(1).exists() && home.verdict().0 == Status::Intact);
}
