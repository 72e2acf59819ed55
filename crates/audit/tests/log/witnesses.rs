use std::fs;

use esclusa_audit::{Error, Report, Status, Witnessed, verify_with};

use crate::support::Home;

fn note(home: &Home) -> String {
    fs::read_to_string(home.checkpoint()).unwrap()
}

fn against(home: &Home, notes: &str) -> Result<Report, Error> {
    let (file, mut witnessed) = (tempfile::NamedTempFile::new().unwrap(), Witnessed::default());
    fs::write(&file, notes).unwrap();
    witnessed.add(file.path())?;
    verify_with(&home.paths, None, &witnessed, |_| {})
}

fn first_bad(home: &Home, notes: &str) -> Option<u64> {
    against(home, notes).unwrap().first_bad_record
}

#[test]
fn a_log_put_back_with_its_checkpoint_is_found_and_so_is_another_ending() {
    let home = Home::new();
    home.write(&[1, 2]);
    let (segment, early) = (home.bytes(1), note(&home));
    home.write(&[3, 4]);
    let seen = early.clone() + &note(&home);
    assert_eq!(against(&home, &seen).unwrap().witnessed, Some(4));
    home.set_bytes(1, &segment);
    fs::write(home.checkpoint(), early).unwrap();
    assert_eq!((home.verdict(), first_bad(&home, &seen)), ((Status::Intact, 2), Some(3)));
    home.write(&[5, 6, 7]);
    // The witness also takes what the forger sends.
    assert_eq!(first_bad(&home, &(seen + &note(&home))), Some(3));
}

#[test]
fn a_replaced_log_is_found_under_any_key_and_so_is_none() {
    let home = Home::new();
    home.write(&[1, 2]);
    let (same, other) = (Home::in_segments(3), Home::new());
    other.open_with(&[9; 32]).unwrap().close().unwrap();
    for replaced in [same, other, Home::new()] {
        assert_eq!(first_bad(&replaced, &note(&home)), Some(1));
    }
}

#[test]
fn pruning_leaves_a_witness_of_use_and_is_no_cover_for_a_replaced_log() {
    let home = Home::new();
    home.write(&[1, 2]);
    let old = note(&home);
    home.write(&[3]);
    let last_pruned = note(&home);
    home.age(1);
    home.write(&[4]);
    assert_eq!(home.prune().unwrap(), Some(3));
    assert_eq!(against(&home, &old).unwrap().status, Status::Unanchored);
    assert_eq!(against(&home, &last_pruned).unwrap().witnessed, Some(3));
    assert_eq!(against(&home, &(old + &note(&home))).unwrap().status, Status::Intact);

    let longer = Home::new();
    longer.write(&[1, 2, 3, 4]);
    assert_eq!(against(&home, &(note(&longer) + &note(&home))).unwrap().status, Status::Tampered);
}

#[test]
fn notes_count_however_they_were_saved_and_none_is_an_error() {
    let home = Home::new();
    home.write(&[1]);
    let note = note(&home);
    let saved = [
        format!("\u{feff}{}", note.replace('\n', "\r\n")),
        format!("received at noon\n\n{note}— witness.test AAAA\n\n\n"),
        note.replace('\n', " \n\n").trim().to_owned(),
    ];
    for text in saved {
        assert_eq!(against(&home, &text).unwrap().witnessed, Some(1), "{text}");
    }
    assert!(matches!(against(&home, "404 not found"), Err(Error::EmptyWitness(_))));
}

#[test]
fn a_delivery_that_broke_off_anywhere_and_was_made_again_accuses_nobody() {
    let home = Home::new();
    home.write(&[1, 2]);
    let whole = note(&home);
    for (cut, _) in whole.char_indices() {
        let report = against(&home, &format!("{}{whole}", &whole[..cut])).unwrap();
        assert_eq!((report.status, report.witnessed), (Status::Intact, Some(2)), "{cut}");
    }
}
