//! `esclusa._native`: the content crate, for Python. Results are tuples, which `_content.py` names.

mod reveal;
mod sanitize;
mod scan;
mod text;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;

pyo3::import_exception!(esclusa._errors, ContentError);

// Maturin sets this variable, and its `--release` would pick the profile that aborts.
const _: () = assert!(
    cfg!(panic = "unwind") || option_env!("PYO3_BUILD_EXTENSION_MODULE").is_none(),
    "a panic would end the interpreter: build the wheel without --release"
);

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        reveal::reveal,
        sanitize::{Stream, sanitize_markdown, sanitize_report},
        scan::scan,
    };
}

/// Lets other threads run. PyO3's own exception for a panic would get past `except Exception`.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| catch_unwind(AssertUnwindSafe(work))).map_err(|_| parser_failed())
}

fn parser_failed() -> PyErr {
    ContentError::new_err("its parser failed; treat it as damaged")
}
