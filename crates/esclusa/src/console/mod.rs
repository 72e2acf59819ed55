//! `esclusa console`.

mod gateway;
