//! One life of a log, with bursts, rotations, a reopening and a pruning, failed at every step.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use tempfile::TempDir;

use super::simulated::{Fault, Simulated};
use super::{Stalling, open, paths, wait};
use crate::{Error, Log, Reader, Status, verify};

const SEGMENT_SIZE: u64 = 7000;

#[derive(Default)]
struct Promises {
    /// What each receipt was for. Only with a receipt can a request leave.
    receipts: BTreeMap<u64, String>,
    may_be_pruned: u64,
    failures: usize,
}

impl Promises {
    fn commit(&mut self, log: &Log, count: usize) {
        let mut has_failed = false;
        for _ in 0..count {
            let record = format!("{}{}", fastrand::u64(..), "x".repeat(600));
            match wait(log.commit(&record)) {
                Ok(receipt) => assert!(
                    !has_failed && self.receipts.insert(receipt.record(), record).is_none(),
                    "a failure is final, and a number is given once"
                ),
                Err(_) => has_failed = true,
            }
        }
    }

    fn note<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        self.failures += usize::from(result.is_err());
        result.ok()
    }

    fn check(&self, dir: &TempDir, case: &str) {
        let report = verify(&paths(dir), None).unwrap();
        let never_began = report.status == Status::Unanchored && self.receipts.is_empty();
        let is_sound = matches!(report.status, Status::Intact | Status::Torn);
        assert!(is_sound || never_began, "{case}: {report:?}");
        let log = open(dir, Arc::new(Stalling::default()), SEGMENT_SIZE).expect(case);
        let _ = wait(log.commit(&"after")).unwrap();
        log.close().unwrap();
        let after = verify(&paths(dir), None).unwrap();
        let tears = report.tears + u64::from(report.status == Status::Torn);
        assert_eq!((after.status, after.tears), (Status::Intact, tears), "{case}");

        let mut found = BTreeMap::new();
        let parse = |_, json: &[u8]| serde_json::from_slice::<String>(json).ok();
        let keep = |number, record| Ok::<_, Error>(drop(found.insert(number, record)));
        Reader::open(&paths(dir), &[2; 32], None).unwrap().read(parse, keep, |_| {}).unwrap();
        let pruned = after.pruned.map_or(0, |pruned| pruned.records);
        assert!(pruned <= self.may_be_pruned, "{case}");
        for (number, record) in self.receipts.range(pruned + 1..) {
            assert_eq!(found.get(number), Some(record), "{case}");
        }
    }
}

fn live(dir: &TempDir, disk: &Arc<Simulated>) -> Promises {
    let mut promises = Promises::default();
    if let Some(log) = promises.note(open(dir, disk.clone(), SEGMENT_SIZE)) {
        promises.commit(&log, 21);
        promises.note(log.close());
    }
    if let Some(log) = promises.note(open(dir, disk.clone(), SEGMENT_SIZE)) {
        let pruned = log.prune(SystemTime::now() + Duration::from_mins(1), |prunable| {
            wait(log.commit(&"pruning")).inspect(|_| promises.may_be_pruned = prunable.through())
        });
        promises.note(pruned);
        promises.commit(&log, 2);
        promises.note(log.close());
    }
    promises
}

fn fail_at_every_step(fault: Fault) {
    let fail_at = |step: usize| {
        let (dir, disk) = (tempfile::tempdir().unwrap(), Arc::new(Simulated::default()));
        disk.0.lock().fault = Some((step, fault));
        let (promises, mut rng) = (live(&dir, &disk), Rng::with_seed(step as u64));
        for kept in [0, 1, 2, 3] {
            let remains = tempfile::tempdir().unwrap();
            disk.remains(dir.path(), remains.path(), kept, &mut rng);
            promises.check(&remains, &format!("{fault:?} at step {step}, keeping {kept} in 4"));
        }
        let has_failed = disk.0.lock().steps >= step;
        assert_eq!(promises.failures > 0, has_failed, "step {step} went unreported");
        assert!(has_failed || promises.may_be_pruned >= 18, "the life has two rotations");
        has_failed
    };
    thread::scope(|scope| {
        for first in 1..=4 {
            scope.spawn(move || (first..).step_by(4).take_while(|&step| fail_at(step)).count());
        }
    });
}

#[test]
fn a_power_cut_at_any_step_loses_no_record_that_has_a_receipt() {
    fail_at_every_step(Fault::PowerCut);
}

#[test]
fn an_error_at_any_step_is_final_and_reopening_makes_no_false_success_of_it() {
    fail_at_every_step(Fault::Error);
}
