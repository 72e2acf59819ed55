//! The one card model that every surface shows.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Class, Visible};

/// A question for a person. Text that an agent supplied is already [`Visible`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub id: String,
    pub session: String,
    pub class: Class,
    pub targets: Vec<String>,
    pub credential: Option<String>,
    /// Who asks and why, then the real parameters.
    pub fields: Vec<Field>,
    pub choices: Vec<Choice>,
    /// The answers that need a passkey. Only the web console offers them.
    #[serde(default)]
    pub with_passkey: Vec<Choice>,
    /// Values in its fields that first appeared in untrusted content.
    #[serde(default)]
    pub untrusted: Vec<Visible>,
    /// The secret that the agent asks for. Adding it answers the card.
    #[serde(default)]
    pub asks_for: Option<String>,
    /// When silence becomes a no, in milliseconds since 1970.
    #[serde(default)]
    pub expires: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub label: String,
    pub lines: Vec<Visible>,
}

/// An answer on offer, with exactly what it would grant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    pub answer: Answer,
    pub label: Visible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Once,
    Session,
    Always,
    /// Approves an `unknown` action and gives its route this class in the policy.
    Classify(Class),
    Deny,
    /// Denies, and ends the agent's whole process tree.
    Stop,
}

impl Answer {
    pub fn approves(self) -> bool {
        !matches!(self, Self::Deny | Self::Stop)
    }
}

impl fmt::Display for Card {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "Card {}", self.id)?;
        for field in &self.fields {
            for (index, line) in field.lines.iter().enumerate() {
                let label = if index == 0 { field.label.as_str() } else { "" };
                writeln!(out, "  {label:>10} | {line}")?;
            }
        }
        writeln!(out, "Answers")?;
        for choice in &self.with_passkey {
            writeln!(out, "  - With a passkey: {}", choice.label)?;
        }
        self.choices.iter().try_for_each(|choice| writeln!(out, "  - {}", choice.label))
    }
}
