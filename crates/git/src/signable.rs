//! What a signing key may sign.

use gix_object::{CommitRef, TagRef};

use crate::{limits, object::Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signable {
    /// `commit` or `tag`.
    pub kind: &'static str,
    pub subject: String,
}

/// Only a well-formed commit or tag: Git signs push certificates in the same namespace.
pub fn signable(payload: &[u8]) -> Option<Signable> {
    if payload.len() > limits::STRUCTURE_BYTES || payload.contains(&0) {
        return None;
    }
    let kind = [gix_hash::Kind::Sha1, gix_hash::Kind::Sha256].into_iter().find_map(|hash| {
        if let Ok(commit) = CommitRef::from_bytes(payload, hash) {
            return (commit.author().is_ok() && commit.committer().is_ok()).then_some("commit");
        }
        TagRef::from_bytes(payload, hash).ok()?.tagger.map(|_| "tag")
    })?;
    Some(Signable { kind, subject: Text::new(payload).subject() })
}
