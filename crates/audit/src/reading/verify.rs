use serde::Serialize;

use super::scan::Scan;
use super::trust;
use super::walk::{Progress, walk};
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
    verify_with(paths, pinned_key, |_| {})
}

pub fn verify_with(
    paths: &Paths,
    pinned_key: Option<&str>,
    progress: impl FnMut(Progress),
) -> Result<Report, Error> {
    let (records, pruned, tears, problem, key) = Default::default();
    let mut report = Report { status: Status::Intact, records, pruned, tears, problem, key };
    (report.status, report.problem) = match check(paths, pinned_key, progress, &mut report) {
        Ok(None) => (Status::Intact, None),
        Ok(Some(tear)) => (Status::Torn, Some(tear)),
        Err(Error::Tampered(problem)) => (Status::Tampered, Some(problem)),
        Err(error @ (Error::Unanchored | Error::Missing(_))) => {
            (Status::Unanchored, Some(error.to_string()))
        }
        Err(error) => return Err(error),
    };
    Ok(report)
}

/// Describes the unfinished last frame, if there is one.
fn check(
    paths: &Paths,
    pinned: Option<&str>,
    mut progress: impl FnMut(Progress),
    report: &mut Report,
) -> Result<Option<String>, Error> {
    let key = match pinned {
        Some(text) => PublicKey::parse(text).ok_or(Error::InvalidPinnedKey)?,
        None => trust::key(paths)?,
    };
    report.key = Some(key.to_string());
    let scan = Scan::start(paths, key, &[])?;
    report.pruned = scan.pruning.map(|it| Pruned { records: it.end.records, time: it.time });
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
    anchored.then_some(end.tear).ok_or(Error::Unanchored)
}
