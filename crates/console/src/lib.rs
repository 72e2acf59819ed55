//! What a person sees of esclusa: cards drawn over a running agent, and the consoles.

mod board;
mod gateway;
mod lines;
mod terminal;
mod web;

pub use board::show as show_board;
pub use gateway::{Gateway, Link, Person, Users};
pub use terminal::{Remote, Terminal};
pub use web::Site;

#[cfg(test)]
#[path = "../tests/terminal/emulator.rs"]
mod emulator;
