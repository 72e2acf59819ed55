#![cfg(test)]

mod compatibility;
mod crashes;
mod fuzz;
mod pruning;
mod reading;
mod support;
mod tampering;
mod witnesses;
mod writing;
