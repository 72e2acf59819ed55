//! Python's strings as Rust's.

use std::borrow::Cow;

use pyo3::{
    prelude::*,
    types::{PyBytes, PyString},
};

/// JSON can spell half of a surrogate pair. Each becomes one U+FFFD, so that offsets stay true.
pub fn utf8<'a>(text: &'a Bound<'_, PyString>) -> PyResult<Cow<'a, str>> {
    text.to_cow().or_else(|_| {
        let wide = text.call_method1("encode", ("utf-32-le", "surrogatepass"))?;
        let (units, _) = wide.cast::<PyBytes>()?.as_bytes().as_chunks();
        let letter = |unit: &[u8; 4]| char::from_u32(u32::from_le_bytes(*unit));
        Ok(units.iter().map(|unit| letter(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    })
}
