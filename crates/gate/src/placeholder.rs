//! What an agent holds in the place of a secret.

/// How a placeholder ends. Claude Code remembers a yes to a key by its last twenty characters.
pub const PLACEHOLDER_END: &str = "EsclusaPlaceholder00";
/// An AWS access key id has no room for that ending.
pub const AWS_PLACEHOLDER_START: &str = "AKIAESCLUSA";

/// Whether some session may have been given this. A tool may have saved it there.
pub fn looks_like_placeholder(text: &str) -> bool {
    text.ends_with(PLACEHOLDER_END) || text.starts_with(AWS_PLACEHOLDER_START)
}
