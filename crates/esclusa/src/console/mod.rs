//! `esclusa console`.

mod gateway;
pub mod terminal;
