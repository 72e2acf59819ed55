#![cfg(test)]

mod compatibility;
mod crashes;
mod reading;
mod support;
mod tampering;
mod writing;
