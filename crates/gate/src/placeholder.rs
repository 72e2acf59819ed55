//! What an agent holds in the place of a secret.

use crate::{
    policy::{Credential, Source},
    shaped,
};

/// How a placeholder ends. Claude Code remembers a yes to a key by its last twenty characters.
pub const PLACEHOLDER_END: &str = "EsclusaPlaceholder00";
/// An AWS access key id has no room for that ending.
pub const AWS_PLACEHOLDER_START: &str = "AKIAESCLUSA";

/// Whether some session may have been given this. A tool may have saved it there.
pub fn looks_like_placeholder(text: &str) -> bool {
    text.ends_with(PLACEHOLDER_END) || text.starts_with(AWS_PLACEHOLDER_START)
}

/// The least that is random in a placeholder.
const LEAST_RANDOM: usize = 8;
const USUAL_RANDOM: usize = 20;
const AWS_RANDOM: usize = 9;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Placeholder {
    pub credential: String,
    pub text: String,
}

impl Placeholder {
    /// `random` is hexadecimal. Of `secret`, only a well-known prefix and then its length show.
    pub fn new(credential: &Credential, secret: Option<&str>, random: &str) -> Self {
        let random = |count: usize| random.chars().cycle().take(count);
        let secret = secret.filter(|_| matches!(credential.source, Source::Token)).map(str::trim);
        let known = secret.and_then(|secret| {
            let shape =
                shaped(secret.as_bytes()).next().filter(|it| it.text == secret.as_bytes())?;
            Some((secret.get(..shape.prefix.len())?, secret.len()))
        });
        let usual = matches!(credential.source, Source::GithubApp(_)).then_some(("ghs_", 40));
        let (prefix, length) = match (credential.prefix.as_deref(), known.or(usual)) {
            (Some(prefix), Some((its, length))) if its == prefix => (prefix, Some(length)),
            (Some(prefix), _) => (prefix, None),
            (None, known) => (known.unwrap_or_default().0, known.map(|known| known.1)),
        };
        let room = credential.length.or(length).map(|length| length.saturating_sub(prefix.len()));
        let room = room.unwrap_or(USUAL_RANDOM + PLACEHOLDER_END.len());
        let text = match room.checked_sub(PLACEHOLDER_END.len()) {
            _ if matches!(credential.source, Source::Aws(_)) => {
                let letter = |digit: char| char::from(b'A' + digit.to_digit(16).unwrap_or(0) as u8);
                AWS_PLACEHOLDER_START.chars().chain(random(AWS_RANDOM).map(letter)).collect()
            }
            Some(count @ LEAST_RANDOM..) => {
                prefix.chars().chain(random(count)).chain(PLACEHOLDER_END.chars()).collect()
            }
            _ => prefix.chars().chain(random(room.max(LEAST_RANDOM))).collect(),
        };
        Self { credential: credential.name.clone(), text }
    }
}
