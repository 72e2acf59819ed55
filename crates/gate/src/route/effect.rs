//! What a route says of the requests that it names.

use std::fmt;

use esclusa_protocol::Class;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A call to a model, whose provider is a trusted recipient.
    Inference,
    /// An agent gets or renews its own subscription login.
    Login,
    /// A read if the body holds only queries, and otherwise what its mutations are.
    Graphql,
    Class(Class),
    /// Refused with no card, since the agent carries on without it.
    Ignore,
    Mint,
    Deny,
}

/// Who can write what a route replies with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Writers {
    Owner,
    #[default]
    Anyone,
}

in_any_case!(Writers);

impl Effect {
    const NAMED: [(&str, Self); 6] = [
        ("graphql", Self::Graphql),
        ("inference", Self::Inference),
        ("login", Self::Login),
        ("ignore", Self::Ignore),
        ("mint", Self::Mint),
        ("deny", Self::Deny),
    ];

    /// For a command or a tool, which has no body to read.
    pub fn of_a_call(name: &str) -> Result<Self, String> {
        match Self::parse(&name.trim().to_ascii_lowercase())? {
            effect @ (Self::Class(_) | Self::Deny | Self::Mint) => Ok(effect),
            _ => Err("this takes a class of the ladder, `deny` or `mint`".into()),
        }
    }

    pub fn parse(name: &str) -> Result<Self, String> {
        let named = Self::NAMED.iter().find(|(known, _)| *known == name).map(|(_, effect)| *effect);
        named
            .map_or_else(|| name.parse().map(Self::Class), Ok)
            .map_err(|error| format!("{error}, or `deny`"))
    }

    /// A route whose body is inspected is stricter than a plain read, and a refusal than any class.
    pub fn strictness(self) -> (Class, u8) {
        let within_class = match self {
            Self::Class(_) => 0,
            Self::Inference | Self::Graphql | Self::Ignore => 1,
            Self::Login | Self::Mint => 2,
            Self::Deny => 3,
        };
        (self.class(), within_class)
    }

    pub fn refuses(self) -> bool {
        matches!(self, Self::Ignore | Self::Mint | Self::Deny)
    }

    pub fn class(self) -> Class {
        match self {
            Self::Class(class) => class,
            Self::Inference | Self::Login | Self::Graphql => Class::PrivateRead,
            Self::Ignore | Self::Mint | Self::Deny => Class::Unknown,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().find(|(_, effect)| effect == self) {
            Some((name, _)) => out.write_str(name),
            None => self.class().fmt(out),
        }
    }
}
