//! The commands that work on text alone. They need no vault, and work inside a sandbox too.

pub mod reveal;
pub mod sanitize;
pub mod scan;
