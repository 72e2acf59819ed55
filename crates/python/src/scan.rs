//! Likely injections, at offsets that Python can slice by.

use esclusa_content::scan::{self as content, Finding};
use pyo3::{prelude::*, types::PyString};

use crate::{detached, text::utf8};

type Found = (usize, usize, usize, f32, String, String);

#[pyfunction]
pub fn scan(text: &Bound<'_, PyString>) -> PyResult<(bool, f32, Vec<Found>)> {
    let source = utf8(text)?;
    detached(text.py(), || {
        let report = content::scan(&source);
        let found = |Finding { range, line, score, why, excerpt }| {
            let start = source[..range.start].chars().count();
            (start, start + source[range].chars().count(), line, score, why, excerpt)
        };
        (report.flagged, report.score, report.findings.into_iter().map(found).collect())
    })
}
