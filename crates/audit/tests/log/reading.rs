use std::ops::ControlFlow;

use esclusa_audit::{Error, Reader};

use crate::support::{Home, READING_KEY, block_on, frame_starts};

/// Each record is its own number.
pub fn rest(reader: &mut Reader) -> (Vec<u64>, Result<(), Error>) {
    let mut numbers = Vec::new();
    let each = |number, record| {
        assert_eq!(number, record);
        numbers.push(number);
        Ok(())
    };
    let result = reader.read(|_, json| serde_json::from_slice::<u64>(json).ok(), each, |_| {});
    (numbers, result)
}

pub fn from(home: &Home, cursor: Option<u64>) -> Reader {
    Reader::open(&home.paths, &READING_KEY, cursor).unwrap()
}

#[test]
fn every_cursor_gives_exactly_the_records_after_it() {
    let home = Home::in_segments(5);
    let log = home.open().unwrap();
    (16..=20).for_each(|record| log.note(&record));
    log.close().unwrap();
    for cursor in 0..=20 {
        let mut reader = from(&home, Some(cursor));
        let (numbers, result) = rest(&mut reader);
        result.unwrap();
        assert_eq!((numbers, reader.cursor()), (Vec::from_iter(cursor + 1..=20), 20));
    }
    let beyond = rest(&mut from(&home, Some(21))).1;
    assert!(matches!(beyond, Err(Error::BeyondEnd { cursor: 21, end: 20 })));
}

#[test]
fn reading_stops_before_a_changed_frame_and_a_later_cursor_never_meets_it() {
    let home = Home::in_segments(5);
    let mut bytes = home.bytes(2);
    let at = frame_starts(&bytes)[1] + 20;
    bytes[at] ^= 1;
    home.set_bytes(2, &bytes);
    let (numbers, result) = rest(&mut from(&home, None));
    assert_eq!(numbers, [1, 2, 3, 4]);
    assert!(matches!(result, Err(Error::Tampered(why)) if why.contains("record 5,")));
    assert_eq!(rest(&mut from(&home, Some(12))).0, [13, 14, 15]);
}

#[test]
fn a_record_that_the_caller_failed_to_take_comes_again() {
    let home = Home::in_segments(3);
    let mut reader = from(&home, None);
    let each = |number, ()| if number == 6 { Err(Error::Closed) } else { Ok(()) };
    assert!(reader.read(|number, _| (number % 2 == 0).then_some(()), each, |_| {}).is_err());
    assert_eq!(rest(&mut reader).0, [5, 6, 7, 8, 9]);
}

#[test]
fn a_follower_gets_each_new_record_once() {
    let home = Home::in_segments(2);
    let log = home.open().unwrap();
    let mut seen = Vec::new();
    let each = |number, ()| {
        seen.push(number);
        Ok(())
    };
    let write_more = |cursor| match cursor {
        9 => Ok(ControlFlow::Break(())),
        _ => block_on(log.commit(&(cursor + 1))).map(|_| ControlFlow::Continue(())),
    };
    from(&home, Some(5)).follow(|_, _| Some(()), each, write_more).unwrap();
    assert_eq!(seen, [6, 7, 8, 9]);
}
