//! The policy and the verdict: pure functions, with no I/O and no clock.

#![deny(clippy::indexing_slicing)]

/// Reads an enum that derives `Deserialize` with `remote = "Self"` in any letter case.
macro_rules! in_any_case {
    ($name:ty) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let word =
                    <String as serde::Deserialize>::deserialize(input)?.trim().to_lowercase();
                Self::deserialize(serde::de::IntoDeserializer::into_deserializer(word))
            }
        }
    };
}

mod address;
mod argument;
mod aws;
mod conversation;
mod cover;
mod fields;
mod forms;
mod git;
mod graphql;
mod hosts;
mod identity;
mod inference;
mod json;
mod ladder;
mod mcp;
mod meaning;
mod named;
mod passage;
mod path;
mod placeholder;
pub mod policy;
mod provenance;
mod route;
mod routing;
mod rpc;
mod scope;
mod shapes;
mod ssh;
mod task;
mod template;
mod uses;
mod values;

pub use address::{Reach, reach_of};
pub use aws::Signing;
pub use conversation::Conversation;
pub use fields::names_a_credential;
pub use forms::FormGuard;
pub use git::GitCall;
pub use graphql::Lesson;
pub use hosts::HostPattern;
pub use identity::login_target;
pub use json::has_too_many_parts;
pub use json::strict_json;
pub use ladder::{
    Carried, Decision, Grant, Handling, Objection, Question, Situation, Verdict, decide,
};
pub use mcp::McpUse;
pub use meaning::{Meaning, Traffic, UnlistedRoute, reads_whole_body};
pub use named::{Expanded, Named, NamedAction};
pub use passage::Passage;
pub use placeholder::{
    AWS_PLACEHOLDER_START, PLACEHOLDER_END, Placeholder, looks_like_placeholder,
};
pub use policy::{Policy, PolicyError};
pub use provenance::{Flow, Memory, Origin, Provenance, Source, readable};
pub use route::Writers;
pub use rpc::Message;
pub use scope::Scope;
pub use shapes::{LONGEST_SHAPE, Shaped, shaped};
pub use ssh::Speech;
pub use task::urls_in;
pub use uses::{JsonField, Place, Use};
