//! `esclusa console`.

mod gateway;
pub mod terminal;
pub mod web;
