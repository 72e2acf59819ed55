use serde::Serialize;

use super::scan::Scan;
use super::trust;
use super::walk::{Progress, walk};
use super::witnessed::Witnessed;
use crate::format::chain::Position;
use crate::format::key::PublicKey;
use crate::{Error, Paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Valid, and reaches its checkpoint.
    Intact,
    /// The same, with an unfinished frame after it.
    Torn,
    /// There is no checkpoint, so a cut would not show.
    Unanchored,
    Tampered,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub status: Status,
    /// How many records precede the first problem.
    pub records: u64,
    pub first_bad_record: Option<u64>,
    /// How many records a witness vouches for, in a log that is not tampered.
    pub witnessed: Option<u64>,
    pub pruned: Option<Pruned>,
    /// How many unfinished frames a writer found after crashes, and kept in the chain.
    pub tears: u64,
    /// The first bad frame, and why.
    pub problem: Option<String>,
    /// The public key that was used, in the form that `pinned_key` takes.
    pub key: Option<String>,
}

/// The oldest records, which the writer removed and signed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Pruned {
    pub records: u64,
    /// Of the last pruning, in seconds since 1970.
    pub time: u64,
}

/// Checks the whole log. An error means that it could not be judged, not that it is bad.
pub fn verify(paths: &Paths, pinned_key: Option<&str>) -> Result<Report, Error> {
    verify_with(paths, pinned_key, &Witnessed::default(), |_| {})
}

/// The chain must also pass through every checkpoint that is `witnessed`.
pub fn verify_with(
    paths: &Paths,
    pinned_key: Option<&str>,
    witnessed: &Witnessed,
    progress: impl FnMut(Progress),
) -> Result<Report, Error> {
    let mut report = Report {
        status: Status::Intact,
        records: 0,
        first_bad_record: None,
        witnessed: None,
        pruned: None,
        tears: 0,
        problem: None,
        key: None,
    };
    (report.status, report.problem) = match check(
        paths,
        pinned_key,
        witnessed,
        progress,
        &mut report,
    ) {
        Ok(_) if !witnessed.is_empty() && report.witnessed.is_none() => {
            let problem = "the witness holds only checkpoints of pruned records, and vouches for none that is kept";
            (Status::Unanchored, Some(problem.into()))
        }
        Ok(None) => (Status::Intact, None),
        Ok(Some(tear)) => (Status::Torn, Some(tear)),
        Err(Error::Tampered(problem)) => (Status::Tampered, Some(problem)),
        Err(Error::Missing(_)) if !witnessed.is_empty() => {
            (Status::Tampered, Some("the log that a witness saw is gone".into()))
        }
        Err(error @ (Error::Unanchored | Error::Missing(_))) => {
            (Status::Unanchored, Some(error.to_string()))
        }
        Err(error) => return Err(error),
    };
    report.first_bad_record =
        (report.status == Status::Tampered).then(|| report.records.saturating_add(1));
    Ok(report)
}

/// Describes the unfinished last frame, if there is one.
fn check(
    paths: &Paths,
    pinned: Option<&str>,
    witnessed: &Witnessed,
    mut progress: impl FnMut(Progress),
    report: &mut Report,
) -> Result<Option<String>, Error> {
    let key = match pinned {
        Some(text) => PublicKey::parse(text).ok_or(Error::InvalidPinnedKey)?,
        None => trust::key(paths)?,
    };
    report.key = Some(key.to_string());
    let ends = witnessed.ends(&key)?;
    let scan = Scan::start(paths, key, &ends)?;
    report.pruned = scan.pruning.map(|it| Pruned { records: it.end.records, time: it.time });
    let pruned = scan.pruning.map(|pruning| pruning.end).unwrap_or_default();
    // A forged note of pruning could otherwise claim whatever segments the witness saw.
    let is_past_pruning =
        |end: &&Position| end.has_reached(&pruned) || end.records > pruned.records;
    let comparable = || ends.iter().filter(is_past_pruning);
    if comparable().any(|end| end.segment <= pruned.segment && *end != pruned) {
        return Err(Error::Tampered("what was pruned is not the log that a witness saw".into()));
    }
    let anchored = scan.checkpoint.is_some();
    let end = walk::<_, (), Error>(
        scan,
        (),
        |_, _, _, _| Ok(()),
        |stretch, so_far| {
            (report.records, report.tears) = (stretch.sound, report.tears + stretch.tears);
            progress(so_far);
            Ok(())
        },
    )?;
    report.witnessed = comparable().map(|end| end.records).max();
    anchored.then_some(end.tear).ok_or(Error::Unanchored)
}
