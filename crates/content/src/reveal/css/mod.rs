//! As much of CSS as decides whether text can be seen.

mod cascade;
mod condition;
mod effect;
mod element;
mod length;
mod paint;
mod property;
mod selector;
mod sheet;
mod shorthand;
mod token;
mod variables;

pub use cascade::{Cascade, Style};
pub use length::{Length, SCREEN};
pub use property::{Property, Value};
