//! A credential: where its secret comes from, and where in a request it goes.

use std::{collections::BTreeMap, time::Duration};

use esclusa_protocol::Code;
use http::{HeaderName, Uri, header::AUTHORIZATION};
use serde::Deserialize;

use crate::Objection;

#[derive(Debug)]
pub struct Credential {
    pub name: String,
    /// The first is the usual one.
    pub slots: Vec<Slot>,
    pub source: Source,
    /// Takes the place of the vault entry.
    pub command: Option<SecretCommand>,
    pub env: Vec<String>,
    pub confirm: Confirm,
    /// How the provider's keys begin, and how long they are.
    pub prefix: Option<String>,
    pub length: Option<usize>,
    /// Comes from a pack, so the vault need not hold it.
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Bearer,
    Basic {
        user: String,
    },
    Header(HeaderName),
    Query(String),
    /// The text on each side of the secret, from the start of the path to the end of a segment.
    Path {
        before: String,
        after: String,
    },
    Form(String),
    /// A field of a WebSocket's first message.
    Message(String),
    Signature,
}

/// What the secret is.
#[derive(Debug)]
pub enum Source {
    /// The very thing that is sent.
    Token,
    Aws(Aws),
    OAuth(Box<OAuth>),
    GithubApp(GithubApp),
    SshKey,
}

#[derive(Debug)]
pub struct SecretCommand {
    pub program: String,
    pub arguments: Vec<String>,
    pub cache: Duration,
}

#[derive(Debug)]
pub struct Aws {
    pub services: Vec<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
}

#[derive(Debug)]
pub struct OAuth {
    pub flow: Flow,
    pub token_url: Uri,
    pub client_id: String,
    /// The vault entry that holds it.
    pub client_secret: Option<String>,
    pub client_auth: ClientAuth,
    pub scopes: Vec<String>,
    pub parameters: BTreeMap<String, String>,
    /// What the tokens are to be good for (RFC 8707).
    pub resource: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Flow {
    ClientCredentials,
    RefreshToken,
    Browser { authorize_url: Uri, port: u16, issuer: Option<Issuer> },
    Device { device_url: Uri },
}

/// Who must have sent the browser back (RFC 9207).
#[derive(Debug, PartialEq)]
pub struct Issuer {
    pub name: String,
    /// It always gives its name, so a return with none is someone else's.
    pub required: bool,
}

#[derive(Debug)]
pub struct GithubApp {
    pub app_id: String,
    pub token_url: Uri,
    pub repositories: Vec<String>,
    pub permissions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

in_any_case!(ClientAuth);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Confirm {
    #[default]
    ByClass,
    Always,
    Passkey,
}

in_any_case!(Confirm);

impl Credential {
    pub(super) fn ssh_key(name: &str) -> Self {
        let (slots, command, env, confirm, prefix, length, optional) = Default::default();
        let (name, source) = (name.to_owned(), Source::SshKey);
        Self { name, slots, source, command, env, confirm, prefix, length, optional }
    }

    pub fn token_url(&self) -> Option<&Uri> {
        match &self.source {
            Source::OAuth(oauth) => Some(&oauth.token_url),
            Source::GithubApp(app) => Some(&app.token_url),
            Source::Token | Source::Aws(_) | Source::SshKey => None,
        }
    }

    /// Whether a person gets its secret by `esclusa login`.
    pub fn signs(&self) -> bool {
        self.slots.contains(&Slot::Signature)
    }

    pub fn needs_login(&self) -> bool {
        let Source::OAuth(oauth) = &self.source else { return false };
        matches!(oauth.flow, Flow::Browser { .. } | Flow::Device { .. })
    }

    pub fn lacks_secret(&self) -> Objection {
        let code = if self.needs_login() { Code::LoginRequired } else { Code::MissingSecret };
        Objection::new(
            code,
            format!(
                "the vault has no secret named {}; a person can run {}",
                self.name,
                self.remedy()
            ),
        )
    }

    /// The command that gives it a secret.
    pub fn remedy(&self) -> String {
        format!(
            "`esclusa {} {}`",
            if self.needs_login() { "login" } else { "secret add" },
            self.name
        )
    }
}

impl Slot {
    pub fn header(&self) -> Option<&HeaderName> {
        static STANDARD: HeaderName = AUTHORIZATION;
        match self {
            Self::Bearer | Self::Basic { .. } | Self::Signature => Some(&STANDARD),
            Self::Header(name) => Some(name),
            Self::Query(_) | Self::Path { .. } | Self::Form(_) | Self::Message(_) => None,
        }
    }
}
