//! What commands print. Text from anywhere else is made visible first.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write},
};

use anyhow::Result;
use esclusa_protocol::Visible;
use serde::Serialize;

/// Esclusa's own words go to standard error, so that they never mix with a command's output.
pub fn say(message: impl Display) {
    let mut text = String::new();
    for (index, line) in message.to_string().lines().enumerate() {
        let _ =
            writeln!(text, "{}{}", if index == 0 { "esclusa: " } else { "" }, Visible::new(line));
    }
    // With nowhere to write, there is nobody to tell.
    let _ = io::stderr().write_all(text.as_bytes());
}

#[derive(Clone, Copy)]
pub struct Report {
    pub json: bool,
}

impl Report {
    /// One line of JSON, or the lines for a person.
    pub fn print<L: Display>(
        self,
        value: &impl Serialize,
        lines: impl IntoIterator<Item = L>,
    ) -> Result<()> {
        self.write(&mut io::stdout().lock(), value, lines).map_err(Into::into)
    }

    pub fn write<L: Display>(
        self,
        out: &mut impl Write,
        value: &impl Serialize,
        lines: impl IntoIterator<Item = L>,
    ) -> io::Result<()> {
        if self.json {
            return writeln!(out, "{}", visible_json(&serde_json::to_string(value)?));
        }
        lines.into_iter().try_for_each(|line| writeln!(out, "{}", Visible::new(&line.to_string())))
    }
}

/// JSON escapes only the ASCII controls; a terminal acts on others too.
fn visible_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter.is_ascii() && !letter.is_ascii_control() || letter.escape_debug().len() == 1 {
            out.push(letter);
        } else {
            out.extend(
                letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    out
}
