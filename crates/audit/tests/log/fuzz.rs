use std::fs;

use esclusa_audit::{Status, Witnessed, read, verify, verify_with};
use esclusa_testkit::fuzz;

use crate::{
    compatibility::{copy_of, fixture},
    support::READING_KEY,
};

#[test]
fn no_damage_to_a_segment_or_a_note_gives_a_record_that_was_not_written() {
    for name in ["v1", "v1-pruned"] {
        let home = copy_of(name);
        let records =
            || read(&home.paths, &READING_KEY).into_iter().flatten().map_while(Result::ok);
        let written = Vec::from_iter(records());
        let folders = [&home.paths.log, &home.paths.checkpoints];
        for file in folders.into_iter().flat_map(|it| fs::read_dir(it).unwrap()) {
            let path = file.unwrap().path();
            let good = fs::read(&path).unwrap();
            fuzz(15, &[&good], |bytes| {
                fs::write(&path, bytes).unwrap();
                assert!(records().all(|record| written.contains(&record)));
                verify(&home.paths, None).is_ok_and(|report| report.status == Status::Intact)
            });
            fs::write(&path, good).unwrap();
        }
    }
}

#[test]
fn what_a_witness_kept() {
    let home = copy_of("v1-pruned");
    let path = home.paths.log.with_file_name("kept");
    let kept = fs::read(fixture("v1-pruned/witness/5.checkpoint")).unwrap();
    fuzz(50, &[kept], |bytes| {
        fs::write(&path, bytes).unwrap();
        let mut witnessed = Witnessed::default();
        witnessed.add(&path).is_ok() && verify_with(&home.paths, None, &witnessed, |_| {}).is_ok()
    });
}
