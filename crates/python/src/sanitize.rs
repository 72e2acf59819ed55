//! Safe Markdown, whole or as it arrives.

use std::borrow::Cow;

use esclusa_content::sanitize::{self, Kind, Sanitized, Sanitizer};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::PyString,
};

use crate::{ContentError, detached, text::utf8};

const LARGEST_INPUT: usize = 256 << 20;

type Report = (String, Vec<(&'static str, String)>);

/// Takes out of Markdown whatever would reach a place that is not allowed.
///
/// Each entry of `allow` is `host` or `*.host`, with any `:port` and `/path`.
#[pyfunction]
#[pyo3(signature = (text, allow = None))]
pub fn sanitize_markdown<'py>(
    text: &Bound<'py, PyString>,
    allow: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyString>> {
    let (sanitizer, source) = (sanitizer(allow)?, bounded(text)?);
    let clean = detached(text.py(), || sanitizer.markdown(&source).text)?;
    // Most text is harmless, and need not be decoded again.
    let is_same = matches!(source, Cow::Borrowed(source) if source == clean);
    Ok(if is_same && text.is_exact_instance_of::<PyString>() {
        text.clone()
    } else {
        PyString::new(text.py(), &clean)
    })
}

#[pyfunction]
pub fn sanitize_report(
    text: &Bound<'_, PyString>,
    allow: Option<&Bound<'_, PyAny>>,
) -> PyResult<Report> {
    let (sanitizer, source) = (sanitizer(allow)?, bounded(text)?);
    detached(text.py(), || report(sanitizer.markdown(&source)))
}

#[pyclass(module = "esclusa._native")]
pub struct Stream(Option<sanitize::Stream>);

#[pymethods]
impl Stream {
    #[new]
    fn new(allow: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        Ok(Self(Some(sanitizer(allow)?.stream())))
    }

    fn push(&mut self, piece: &Bound<'_, PyString>) -> PyResult<String> {
        // Out of its place meanwhile, so that one that has panicked is never used again.
        let (source, mut stream) = (bounded(piece)?, self.take()?);
        let out = detached(piece.py(), || stream.push(&source))?;
        self.0 = Some(stream);
        Ok(out)
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<Report> {
        let stream = self.take()?;
        detached(py, || report(stream.finish()))
    }
}

impl Stream {
    fn take(&mut self) -> PyResult<sanitize::Stream> {
        self.0.take().ok_or_else(|| PyValueError::new_err("this stream has ended; make a new one"))
    }
}

fn sanitizer(allow: Option<&Bound<'_, PyAny>>) -> PyResult<Sanitizer> {
    let mut sanitizer = Sanitizer::default();
    let Some(allow) = allow else { return Ok(sanitizer) };
    let not_a_list =
        || PyTypeError::new_err("allow takes a list of hosts, as in ['docs.example.com']");
    // Each of its letters would pass for a host.
    if allow.is_instance_of::<PyString>() {
        return Err(not_a_list());
    }
    for entry in allow.try_iter().map_err(|_| not_a_list())? {
        let entry = entry?.cast_into::<PyString>().map_err(|_| not_a_list())?;
        sanitizer.allow(entry.to_str()?).map_err(|why| PyValueError::new_err(why.to_string()))?;
    }
    Ok(sanitizer)
}

fn bounded<'a>(text: &'a Bound<'_, PyString>) -> PyResult<Cow<'a, str>> {
    Some(utf8(text)?).filter(|text| text.len() <= LARGEST_INPUT).ok_or_else(|| {
        ContentError::new_err("the text is over 256 MiB; give it to a SanitizeStream in pieces")
    })
}

fn report(clean: Sanitized) -> Report {
    let name = |kind| match kind {
        Kind::Image => "image",
        Kind::Link => "link",
        Kind::Html => "html",
        Kind::Diagram => "diagram",
        Kind::Markup => "markup",
    };
    (clean.text, clean.removed.into_iter().map(|it| (name(it.kind), it.what)).collect())
}
