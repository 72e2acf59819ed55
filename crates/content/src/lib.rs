//! Three defences that need no daemon. None of them ever allows anything.

pub mod reveal;
pub mod sanitize;
pub mod scan;
