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
mod style;
mod token;
mod variables;

pub use cascade::Cascade;
pub use length::{Length, SCREEN};
pub use property::{Property, Value};
pub use style::Style;
