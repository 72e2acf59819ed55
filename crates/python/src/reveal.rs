//! What a person sees of a document, and what only a model would read.

use std::thread;

use esclusa_content::reveal::{self as content, Format};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyBytes, PyString},
};

use crate::{ContentError, parser_failed, text::utf8};

/// The parsers recurse, the caller's stack may be small, and an overflow cannot be caught.
const STACK_BYTES: usize = 32 << 20;

type Parts = (String, Vec<(String, String)>);

#[pyfunction]
pub fn reveal(document: &Bound<'_, PyAny>, media_type: Option<&str>) -> PyResult<Parts> {
    let media_type = media_type.unwrap_or_default();
    if !media_type.is_empty() && !media_type.contains('/') {
        let why = format!("{media_type:?} is not a media type; give one such as text/html");
        return Err(PyValueError::new_err(why));
    }
    if let Ok(bytes) = document.cast::<PyBytes>() {
        read(document.py(), bytes.as_bytes(), media_type)
    } else if let Ok(text) = document.cast::<PyString>() {
        // It has been decoded, whatever charset it or its type still names.
        let kind = media_type.split(';').next().unwrap_or_default();
        read(document.py(), utf8(text)?.as_bytes(), &format!("{kind}; charset=utf-8"))
    } else {
        let given = document.get_type().name()?;
        Err(PyTypeError::new_err(format!("a document is bytes or str, not {given}; read it first")))
    }
}

fn read(py: Python<'_>, bytes: &[u8], media_type: &str) -> PyResult<Parts> {
    let work = || content::reveal(bytes, Format::from_media_type(media_type));

    let parser = thread::Builder::new().stack_size(STACK_BYTES);
    let revealed = py
        .detach(|| thread::scope(|scope| parser.spawn_scoped(scope, work).map(|it| it.join())))?
        .map_err(|_| parser_failed())?
        .map_err(|why| ContentError::new_err(format!("cannot reveal the document: {why}")))?;
    Ok((revealed.visible, revealed.hidden.into_iter().map(|it| (it.text, it.how)).collect()))
}
