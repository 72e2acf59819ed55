//! How a person is told that a card waits.

use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// A card that is answered sooner tells nobody.
    #[serde(with = "humantime_serde")]
    pub after: Duration,
    pub desktop: bool,
    pub command: Vec<String>,
    /// The vault entry that holds the URL, which is a credential.
    pub webhook: Option<String>,
    pub format: Format,
    /// Where the person reaches the web console.
    pub console: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Format {
    Json,
    Ntfy,
    Slack,
}

in_any_case!(Format);

impl Default for Notify {
    fn default() -> Self {
        let (after, console) = (Duration::from_secs(5), "http://localhost:7373".into());
        Self {
            after,
            desktop: true,
            command: Vec::new(),
            webhook: None,
            format: Format::Json,
            console,
        }
    }
}
