//! Where an action's values came from. This only ever tightens a verdict: a model can re-encode
//! anything, so matching text is evidence and scope is what keeps a session safe.

mod memory;
mod outgoing;
mod repositories;
mod rules;
mod search;
mod source;
mod text;

use esclusa_protocol::{Action, Class};
pub use memory::{Flow, Memory};
pub use search::Origin;

pub use source::Source;
pub use text::readable;

use crate::{Meaning, Traffic};

#[derive(Clone, Debug, Default)]
pub struct Provenance {
    pub origins: Vec<Origin>,
    /// How many others there are.
    pub more: usize,
    /// The other private repositories that the session has read; `*` stands for any.
    pub repositories: Vec<String>,
    /// The unreviewed claims that the session has recalled.
    pub claims: Vec<String>,
    /// What a yes settles for the rest of the session.
    pub flows: Vec<Flow>,
    /// Why a write asks even if its target is in scope.
    pub doubt: Option<&'static str>,
    /// The flow for which a plan's call asks.
    pub reported: Option<String>,
    /// Its class as a read, before it was found to carry private text.
    read_as: Option<Class>,
}

pub(crate) fn applies(action: &Action, meaning: &Meaning) -> bool {
    meaning.traffic == Traffic::Ordinary
        && matches!(action, Action::Http(_) | Action::Ssh(_) | Action::Mcp(_))
}

/// Whether a read has enough text in it to carry a phrase. Most have none, and cost nothing more.
pub(crate) fn may_carry(action: &Action) -> bool {
    let is_bare = |request: &esclusa_protocol::HttpRequest| {
        request.body.is_empty() && !request.path.as_str().contains(['%', '+'])
    };
    !action.http().is_some_and(is_bare)
}
