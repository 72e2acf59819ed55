//! The card on screen: how it looks, and when it takes an answer.

mod prompt;
mod view;

use esclusa_protocol::Answer;
pub use prompt::Prompt;
pub use view::Context;

use crate::lines::{self, key_for};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    /// Keys are off.
    Waiting,
    Armed,
    /// A choice's key came a moment ago, and may yet prove to be the start of more input.
    Pressed(Answer),
    Selected(Answer),
}
