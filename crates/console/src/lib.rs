//! What a person sees of esclusa: approval cards, drawn over a running agent.

mod gateway;
mod terminal;

pub use gateway::{Gateway, Link, Person};
pub use terminal::{Remote, Terminal};

#[cfg(test)]
#[path = "../tests/terminal/emulator.rs"]
mod emulator;
