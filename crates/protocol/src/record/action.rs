//! The parts of the records about one action.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Class, Code, Digest, Target, passkey::Proof};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent<'a> {
    pub id: Cow<'a, str>,
    pub session: Cow<'a, str>,
    pub class: Class,
    pub targets: Cow<'a, [Target]>,
    /// Recorded only if no target names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Cow<'a, str>>,
    pub credential: Option<Cow<'a, str>>,
    pub verdict: Verdict,
    /// The line of the gate's ladder.
    pub rule: Option<u8>,
    /// The card that a person answered for this action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cow<'a, str>>,
    /// The named action that this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named: Option<Cow<'a, str>>,
    pub request: Request<'a>,
    /// Why it would ask even in scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Cow<'a, str>>,
    /// Where its values came from, if that mattered to a person.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub origins: Cow<'a, [Origin]>,
    /// What let it pass, if its class needs scope.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub covers: Cow<'a, [Cover]>,
}

/// One entry of scope, as a person gave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cover {
    pub from: Given,
    pub entry: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Given {
    Policy,
    Launch,
    /// "Allow for this session", on a card.
    Grant,
    Task,
}

/// A card's text, as it was put before a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shown {
    pub text: String,
    /// Some field had more lines than are kept.
    pub cut: bool,
    /// Something that may be a login was shown, and is masked here.
    pub masked: bool,
}

/// Where an answer came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answerer {
    /// `run` for the card over the agent, `command` for `approve` and `deny`, or a console.
    pub surface: String,
    pub terminal: Option<String>,
    pub pid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passkey: Option<Box<Proof>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub kind: Carrying,
    pub value: String,
    pub source: String,
    /// The action that read it.
    pub action: String,
    /// How it was hidden from people there.
    pub hidden: Option<String>,
    /// The hidden text around it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passage: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Carrying {
    Link,
    Address,
    Target,
    Quotation,
    PrivateText,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flag {
    pub why: String,
    pub excerpt: String,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, value, source, action, hidden, .. } = self;
        let noun = match kind {
            Carrying::Link => "the link",
            Carrying::Address => "the address",
            Carrying::Target => "the target",
            Carrying::Quotation => "the text",
            Carrying::PrivateText => "the private text",
        };
        let hidden = hidden.iter().map(|how| format!("hidden text ({how}) in "));
        let (hidden, value) =
            (String::from_iter(hidden), Vec::from_iter(value.split_whitespace()).join(" "));
        write!(out, "{noun} \"{value}\" first appeared in {hidden}{source} (action {action})")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request<'a> {
    pub method: Cow<'a, str>,
    pub url: String,
    /// An SSH command, a host's key, or what was signed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub command: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<BodyView>,
}

/// What a command printed: all of it, or its start and its end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    pub text: String,
    pub length: u64,
    pub cut: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BodyView {
    pub length: u64,
    pub digest: Digest,
    pub start: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The whole reply was passed on. A command has its exit status, and a byte stream none.
    Done {
        status: Option<u16>,
    },
    Failed {
        why: String,
    },
    /// The caller left, or the session was cut, before the end.
    Abandoned {
        status: Option<u16>,
    },
}
