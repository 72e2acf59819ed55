//! An action, parsed once: the verdict, the card, the record and the bytes sent all come from it.

use std::{
    fmt::{self, Write},
    sync::Arc,
};

use bytes::Bytes;
use http::{HeaderMap, Method, header, uri::PathAndQuery};
use serde::{Deserialize, Serialize};

use crate::{Authority, McpRequest, Plea, Push, SshRequest, memory::MemoryStep};

#[derive(Debug)]
pub enum Action {
    Http(HttpRequest),
    /// A byte stream that esclusa does not read.
    Tcp(Authority),
    Ssh(SshRequest),
    Sign(Signable),
    Mcp(McpRequest),
    Plea(Plea),
    Memory(MemoryStep),
}

/// A commit or a tag, for the vault's signing key.
#[derive(Debug)]
pub struct Signable {
    pub subject: String,
    pub body: Body,
}

#[derive(Debug)]
pub struct HttpRequest {
    pub method: Method,
    pub scheme: Scheme,
    pub authority: Authority,
    /// Byte for byte as the agent wrote it.
    pub path: PathAndQuery,
    /// End-to-end headers only.
    pub headers: HeaderMap,
    /// Asks to become a WebSocket, over which the agent can go on sending.
    pub websocket: bool,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Debug)]
pub enum Body {
    Held(Bytes),
    /// In a sealed spool file; `start` is what a card shows.
    Spooled {
        start: Bytes,
        length: u64,
        digest: Digest,
    },
    /// A Git push, read from the wire. Its bytes are in a sealed spool file.
    Push(Arc<Push>),
    /// Still with the agent, and passed on as it arrives.
    Unread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] pub [u8; 32]);

/// What an action acts on, as `service:name`. It never holds a `*`, so it is never a wildcard.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target(String);

impl Action {
    /// Covers every byte that would be sent. There is none while the body is unread.
    pub fn digest(&self) -> Option<Digest> {
        let mut hasher = blake3::Hasher::new_derive_key("esclusa action digest v1");
        let mut add = |part: &[u8]| {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        };
        add(self.verb().as_bytes());
        add(self.url().as_bytes());
        add(self.subject().as_bytes());
        // Two jump hosts may each have an account at the same address.
        add(self.ssh().map_or("", |request| &request.account.name).as_bytes());
        if let Some(body) = self.body() {
            add(&body.measure()?.1.0);
        }
        // The same objects may be packed to another length.
        let is_push = matches!(self.body(), Some(Body::Push(_)));
        let headers = self.http().into_iter().flat_map(|request| &request.headers);
        for (name, value) in headers.filter(|(name, _)| !is_push || *name != header::CONTENT_LENGTH)
        {
            add(name.as_ref());
            add(value.as_bytes());
        }
        Some(hasher.finalize().into())
    }

    pub fn verb(&self) -> &str {
        match self {
            Self::Http(request) if request.websocket => "WEBSOCKET",
            Self::Http(request) => request.method.as_str(),
            Self::Tcp(_) => "CONNECT",
            Self::Ssh(request) => request.verb(),
            Self::Sign(_) => "SIGN",
            Self::Mcp(_) => "MCP",
            Self::Memory(MemoryStep::Save(_)) => "SAVE",
            Self::Memory(MemoryStep::Recall(_)) => "RECALL",
            Self::Plea(Plea::Process(_)) => "AUTHORISE",
            Self::Plea(Plea::Secret(_)) => "REQUEST",
            Self::Plea(Plea::Show(_)) => "SHOW",
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Http(request) => request.url(),
            Self::Tcp(authority) => format!("tcp://{authority}"),
            Self::Ssh(request) => request.account.to_string(),
            Self::Sign(_) => "git:".to_owned(),
            Self::Memory(_) => "memory:".to_owned(),
            Self::Mcp(request) => format!("mcp://{}", request.server),
            Self::Plea(Plea::Process(process)) => {
                format!("process:{}", process.sha256.as_deref().unwrap_or("unreadable"))
            }
            Self::Plea(Plea::Secret(name)) => format!("secret:{name}"),
            Self::Plea(Plea::Show(_)) => "person:".to_owned(),
        }
    }

    /// What the URL does not say: a command, method, key, executable or a commit's first line.
    pub fn subject(&self) -> &str {
        match self {
            Self::Ssh(request) => request.subject(),
            Self::Sign(signable) => &signable.subject,
            Self::Mcp(request) => &request.method,
            Self::Plea(Plea::Process(process)) => &process.executable,
            Self::Plea(Plea::Show(text))
            | Self::Memory(MemoryStep::Save(text) | MemoryStep::Recall(text)) => text,
            Self::Http(_) | Self::Tcp(_) | Self::Plea(Plea::Secret(_)) => "",
        }
    }

    pub fn body(&self) -> Option<&Body> {
        match self {
            Self::Http(HttpRequest { body, .. })
            | Self::Ssh(SshRequest { body, .. })
            | Self::Mcp(McpRequest { body, .. })
            | Self::Sign(Signable { body, .. }) => Some(body),
            Self::Tcp(_) | Self::Plea(_) | Self::Memory(_) => None,
        }
    }

    pub fn set_body(&mut self, new: Body) {
        if let Self::Http(HttpRequest { body, .. }) | Self::Ssh(SshRequest { body, .. }) = self {
            *body = new;
        }
    }

    pub fn http(&self) -> Option<&HttpRequest> {
        if let Self::Http(request) = self { Some(request) } else { None }
    }

    pub fn ssh(&self) -> Option<&SshRequest> {
        if let Self::Ssh(request) = self { Some(request) } else { None }
    }
}

impl HttpRequest {
    pub fn url(&self) -> String {
        let mut url = String::with_capacity(64 + self.path.as_str().len());
        let _ = write!(url, "{}://{}{}", self.scheme.name(), self.site(), self.path);
        url
    }

    pub fn site(&self) -> &dyn fmt::Display {
        self.authority.site(self.scheme)
    }

    /// In lower case, without parameters.
    pub fn media_type(&self) -> Option<String> {
        let value = self.headers.get(header::CONTENT_TYPE)?.as_bytes();
        let name = value.split(|byte| b";, ".contains(byte)).next()?;
        Some(String::from_utf8_lossy(name).trim().to_ascii_lowercase())
    }
}

impl Scheme {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Https, Self::Http]
            .into_iter()
            .find(|scheme| scheme.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
        }
    }

    pub fn port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
        }
    }
}

impl Body {
    pub fn none() -> Self {
        Self::Held(Bytes::new())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Held(bytes) if bytes.is_empty())
    }

    /// The bytes that are in memory.
    pub fn start(&self) -> &[u8] {
        match self {
            Self::Held(start) | Self::Spooled { start, .. } => start,
            Self::Push(_) | Self::Unread => &[],
        }
    }

    pub fn start_shared(&self) -> Bytes {
        match self {
            Self::Held(start) | Self::Spooled { start, .. } => start.clone(),
            Self::Push(_) | Self::Unread => Bytes::new(),
        }
    }

    pub fn measure(&self) -> Option<(u64, Digest)> {
        match self {
            Self::Held(bytes) => Some((bytes.len() as u64, blake3::hash(bytes).into())),
            Self::Spooled { length, digest, .. } => Some((*length, *digest)),
            Self::Push(push) => Some((push.length, push.digest)),
            Self::Unread => None,
        }
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&hex::encode(self.0))
    }
}

impl Target {
    pub fn new(service: &str, name: &str) -> Self {
        let mut text = String::with_capacity(service.len() + name.len() + 1);
        text.push_str(service);
        text.push(':');
        for byte in name.bytes() {
            if byte.is_ascii_graphic() && byte != b'*' {
                text.push(byte.into());
            } else {
                let _ = write!(text, "%{byte:02X}");
            }
        }
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}
