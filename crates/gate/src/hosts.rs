//! Patterns over hosts and ports.

use std::{fmt, str::FromStr};

use esclusa_protocol::{Authority, BadHost, Host, Scheme, split_port};
use serde::Deserialize;

/// `host` or `*.host`, with or without `:port`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern {
    pub host: Host,
    pub port: Option<u16>,
    /// Covers the names below `host`, and not `host` itself.
    pub below: bool,
}

impl HostPattern {
    /// With no port of its own, the pattern covers every port.
    pub fn covers(&self, authority: &Authority) -> bool {
        self.port.is_none_or(|port| port == authority.port) && self.covers_host(&authority.host)
    }

    /// With no port of its own, the pattern binds only the web's two.
    pub(crate) fn binds(&self, authority: &Authority) -> bool {
        let usual =
            [Scheme::Https, Scheme::Http].iter().any(|scheme| scheme.port() == authority.port);
        (self.port.is_some() || usual) && self.covers(authority)
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let port = |pattern: &Self| pattern.port.unwrap_or(Scheme::Https.port());
        (&self.host, self.below, port(self)) == (&other.host, other.below, port(other))
    }

    /// Of two patterns that cover a host, the one with the greater value decides.
    pub(crate) fn precision(&self) -> (bool, usize, bool) {
        let length = if let Host::Name(name) = &self.host { name.len() } else { 0 };
        (!self.below, length, self.port.is_some())
    }

    pub(crate) fn covers_host(&self, host: &Host) -> bool {
        match (&self.host, host) {
            (Host::Name(parent), Host::Name(name)) if self.below => {
                name.strip_suffix(parent.as_str()).is_some_and(|rest| rest.ends_with('.'))
            }
            (own, _) => own == host && !self.below,
        }
    }
}

impl FromStr for HostPattern {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let text = text.trim();
        let parent = text.strip_prefix("*.");
        let (host, port) = split_port(parent.unwrap_or(text))?;
        Ok(Self { host, port, below: parent.is_some() })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = BadHost;

    fn try_from(text: String) -> Result<Self, BadHost> {
        text.parse()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.below { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}
